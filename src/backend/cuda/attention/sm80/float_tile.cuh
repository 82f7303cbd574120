// Rows of float32 features in shared memory.
#pragma once

#include "backend/cuda/attention/arguments.h"
#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {

template <int kRows, int kFeatures, int kThreads>
class FloatTile {
 public:
  template <int kLength>
  FOOTHILL_DEVICE Run<float, kLength> At(int row, int feature) const {
    return *reinterpret_cast<const Run<float, kLength>*>(&rows_[row][feature]);
  }

  // As SharedTile::Load.
  template <bool kGeneral, class OffsetOf>
  FOOTHILL_DEVICE void Load(const Operand& from, DType /*type*/, int rows, int features, const OffsetOf& offset_of) {
    const auto* const data = reinterpret_cast<const float*>(from.view.data);
    const int feature = Thread() % kRowRuns * 4;
    FOOTHILL_ROLLED
    for (int row = Thread() / kRowRuns; row < kRows; row += kThreads / kRowRuns) {
      const int count = row < rows ? features - feature : 0;
      const int64_t offset = offset_of(row) + feature * from.view.feature_stride;
      if (from.chunked) {
        ptx::CopyAsync(&rows_[row][feature], data + offset, count > 0);
        continue;
      }
      FOOTHILL_UNROLLED
      for (int index = 0; index < 4; ++index) {
        rows_[row][feature + index] = index < count ? data[offset + index * from.view.feature_stride] : 0;
      }
    }
  }

 private:
  static constexpr int kRowRuns = kFeatures / 4;

  // The pitch spreads eight rows over the banks.
  alignas(16) std::array<std::array<float, kFeatures + 4>, kRows> rows_;
};

}  // namespace foothill::cuda
