// Each thread writes a run along the width, and gathers what belongs in it.
#include "backend/cuda/convolution/windows.h"

#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {
namespace {

template <size_t kRank>
struct PlaceOfRun {
  FOOTHILL_DEVICE PlaceOfRun(const WindowsTensor<kRank>& tensor, int64_t line, int64_t first)
      : offset(first * tensor.strides[kRank - 1]), count(tensor.shape[kRank - 1] - first) {
    FOOTHILL_UNROLLED
    for (int axis = kRank - 2; axis >= 0; --axis) {
      index[axis] = line % tensor.shape[axis];
      line /= tensor.shape[axis];
      offset += index[axis] * tensor.strides[axis];
    }
  }

  std::array<int64_t, kRank - 1> index{};
  int64_t offset;
  int64_t count;
};

template <class Bits>
__global__ void UnfoldRuns(const __grid_constant__ WindowsMove move) {
  const auto& image = move.image;
  ForEachRun<8>(move.windows.lines, move.windows.shape[7], [&](int64_t line, int64_t first) {
    const PlaceOfRun<8> run(move.windows, line, first);
    // -1 outside the image.
    const auto place_of = [&](int axis, int64_t window) {
      const Sliding& sliding = move.sliding[axis];
      const int64_t place = window * sliding.stride + run.index[2 + axis] * sliding.dilation - sliding.padding;
      return place >= 0 && place < image.shape[2 + axis] ? place : -1;
    };
    const int64_t d = place_of(0, run.index[5]);
    const int64_t h = place_of(1, run.index[6]);
    const int64_t start =
        run.index[0] * image.strides[0] + run.index[1] * image.strides[1] + d * image.strides[2] + h * image.strides[3];
    Run<Bits, 8> taps;
    FOOTHILL_UNROLLED
    for (int index = 0; index < 8; ++index) {
      const int64_t w = place_of(2, first + index);
      taps.elements[index] =
          (d | h | w) < 0 ? 0 : reinterpret_cast<const Bits*>(image.data)[start + w * image.strides[4]];
    }
    taps.Store(reinterpret_cast<Bits*>(move.windows.data) + run.offset, run.count, move.windows.strides[7]);
  });
}

__global__ void FoldRuns(const __grid_constant__ WindowsMove move) {
  const auto& shape = move.windows.shape;
  const auto& strides = move.windows.strides;
  // Calls visit(offset) for each tap along the axis that lies at this place.
  const auto for_each_tap = [&](int axis, int64_t place, const auto& visit) {
    const Sliding& sliding = move.sliding[axis];
    for (int64_t tap = 0, start = place + sliding.padding; tap < shape[2 + axis] && start >= 0;
         ++tap, start -= sliding.dilation) {
      const int64_t window = start / sliding.stride;
      if (window * sliding.stride == start && window < shape[5 + axis])
        visit(tap * strides[2 + axis] + window * strides[5 + axis]);
    }
  };
  ForEachRun<1>(move.image.lines, move.image.shape[4], [&](int64_t line, int64_t w) {
    const PlaceOfRun<5> run(move.image, line, w);
    const float* const taps =
        reinterpret_cast<const float*>(move.windows.data) + run.index[0] * strides[0] + run.index[1] * strides[1];
    Floats sum{};
    AddBias(sum, move.bias, run.index[1], 0, 1);
    for_each_tap(0, run.index[2], [&](int64_t deep) {
      for_each_tap(1, run.index[3], [&](int64_t down) {
        for_each_tap(2, w, [&](int64_t across) { sum.elements[0] += taps[deep + down + across]; });
      });
    });
    StoreFloats(sum, move.image.data, run.offset, move.image.type, 1);
  });
}

}  // namespace

cudaError_t LaunchUnfold(const WindowsMove& move, cudaStream_t stream) {
  return Launch(IsHalf(move.image.type) ? UnfoldRuns<uint16_t> : UnfoldRuns<uint32_t>,
                GridForRuns<8>(move.windows.lines, move.windows.shape[7]), stream, move);
}

cudaError_t LaunchFold(const WindowsMove& move, cudaStream_t stream) {
  return Launch(FoldRuns, GridForRuns<1>(move.image.lines, move.image.shape[4]), stream, move);
}

}  // namespace foothill::cuda
