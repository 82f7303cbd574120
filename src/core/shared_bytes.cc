#include "core/shared_bytes.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/arithmetic.h"
#include "core/strided_copy.h"

namespace foothill {
namespace {

// Looks for counts x, each from 0 to its term's `most`, whose sum of x * step is a given total.
class StepSearch {
 public:
  void Add(const TensorView& view) {
    const int64_t size = SizeOf(view.type);
    terms_.push_back({1, size - 1});
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      if (view.shape[axis] > 1 && view.strides[axis] != 0) {
        terms_.push_back({std::abs(view.strides[axis]) * size, view.shape[axis] - 1});
      }
    }
  }

  bool Reaches(int64_t total) {
    std::ranges::sort(terms_, {}, &Term::step);
    // A term whose steps a finer one can fill in only lengthens that one.
    size_t kept = 0;
    for (size_t index = 1; index < terms_.size(); ++index) {
      const Term coarse = terms_[index];
      Term& fine = terms_[kept];
      if (coarse.step % fine.step == 0 && coarse.step / fine.step <= fine.most + 1) {
        fine.most += coarse.step / fine.step * coarse.most;
      } else {
        terms_[++kept] = {coarse.step, coarse.most, fine.finer_reach + fine.step * fine.most};
      }
    }
    return Reaches(total, kept);
  }

 private:
  struct Term {
    int64_t step;
    int64_t most;
    int64_t finer_reach = 0;  // the largest sum of the terms before this one
  };

  bool Reaches(int64_t total, size_t coarsest) {
    const auto [step, most, finer_reach] = terms_[coarsest];
    const int64_t highest = std::min(most, total / step);
    for (int64_t count = CeilDiv(std::max<int64_t>(total - finer_reach, 0), step); count <= highest; ++count) {
      if (--steps_left_ < 0) return false;
      if (coarsest == 0 || Reaches(total - count * step, coarsest - 1)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  int64_t steps_left_ = 1 << 16;
};

}  // namespace

bool ShareBytes(const TensorView& first, const TensorView& second) {
  if (!ExtentsOverlap(first, second) || first.empty() || second.empty()) return false;
  // Counting up from the lowest byte of one and down from the highest of the other, a common byte closes the distance.
  StepSearch search;
  search.Add(first);
  search.Add(second);
  return search.Reaches(&second.extent().back() - first.extent().data());
}

}  // namespace foothill
