#include "backend/cpu/attention/kernels.h"
#include "backend/cpu/attention/task_rows.h"
#include "backend/cpu/tile/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {

void MergeParts(const AttentionProblem& problem, const SplitGroup& split) {
  [[maybe_unused]] const FloatModeScope float_mode;
  TaskRows rows(problem, split.group, kMostTaskRows);
  const int64_t size = problem.value_size;
  const int64_t pitch = PackedWidth(size);
  float* totals = ScratchBuffers<1>({split.group.rows() * pitch})[0];
  std::fill_n(totals, split.group.rows() * pitch, 0);
  for (int64_t row = 0; row < split.group.rows(); ++row) {
    const auto part_at = [&](int64_t part) { return split.first + part * split.stride + row * PartialPitch(problem); };
    float& maximum = rows.maximum[row];
    for (int64_t part = 0; part < split.parts; ++part) maximum = std::max(maximum, part_at(part)[size]);
    for (int64_t part = 0; part < split.parts; ++part) {
      const float* partial = part_at(part);
      const float weight = maximum == -kInfinity ? 0 : std::exp2(partial[size] - maximum);
      rows.sum[row] += weight * partial[size + 1];
      for (int64_t feature = 0; feature < size; ++feature) totals[row * pitch + feature] += weight * partial[feature];
    }
  }
  rows.Finish(totals, pitch, nullptr);
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
