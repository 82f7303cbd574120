#include "backend/cpu/attention/page_table.h"

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/vocabulary.h"

namespace foothill::cpu {

WithCheckedPages::WithCheckedPages(const AttentionProblem& problem) : problem_(problem) {
  const Pages& pages = problem.pages;
  const int64_t width = CeilDiv(LongestOf(problem.sequences).keys, pages.size);
  ids_.resize(problem.sequences.size() * width);
  for (int64_t sequence = 0; sequence < std::ssize(problem.sequences); ++sequence) {
    const int64_t entries = CeilDiv(problem.sequences[sequence].keys, pages.size);
    for (int64_t entry = 0; entry < entries; ++entry) {
      const int64_t id = pages.Id(sequence, entry);
      if (id < 0 || id >= pages.count) {
        Fail(Fault::kKernelFailed, "{}[{},{}] is {}, expected the index of one of the {} pages of {}",
             Named("blockTable"), sequence, entry, id, pages.count, Named("key"));
      }
      ids_[sequence * width + entry] = static_cast<int32_t>(id);
    }
  }
  problem_.pages = {pages.size, pages.count, reinterpret_cast<const std::byte*>(ids_.data()), width, 1};
}

}  // namespace foothill::cpu
