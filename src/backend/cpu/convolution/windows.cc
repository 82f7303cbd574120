// Unfolding and folding, a line along the width at a time. Both are small beside the product that they serve.
#include <algorithm>
#include <cstring>

#include "aclnn/opdev/float_bits.h"
#include "backend/cpu/host_memory.h"
#include "backend/cpu/prepare.h"
#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

// The windows along an axis whose tap lies inside the image, and where in it the first one's does.
struct TapsInside {
  TapsInside(const SlidingWindows& problem, int axis, int64_t tap) {
    const auto [stride, dilation, padding] = problem.sliding[axis];
    const int64_t count = problem.windows.shape[SlidingWindows::kFirstWindowAxis + axis];
    const int64_t start = tap * dilation - padding;
    const auto first_from = [&, step = stride](int64_t place) {
      return std::min(CeilDiv(std::max<int64_t>(place - start, 0), step), count);
    };
    first = first_from(0);
    end = first_from(problem.image.shape[SlidingWindows::kFirstAxis + axis]);
    first_place = start + first * stride;
  }

  int64_t first;
  int64_t end;
  int64_t first_place;
};

// Calls visit(index along each of the view's first kRank axes, the offset of that element), with enough of them in each
// of the threads' items to be worth it, if each costs `work` elements.
template <size_t kRank, class Visit>
void ForEachLeadingIndex(const TensorView& view, int64_t work, const Workers& workers, const Visit& visit) {
  constexpr int64_t kItemElements = 32 << 10;
  int64_t count = 1;
  for (size_t axis = 0; axis < kRank; ++axis) count *= view.shape[axis];
  const int64_t per_item = CeilDiv(kItemElements, work);
  workers.ParallelFor(CeilDiv(count, per_item), [&](int64_t item) {
    for (int64_t next = item * per_item; next < std::min((item + 1) * per_item, count); ++next) {
      std::array<int64_t, kRank> index{};
      int64_t offset = 0;
      int64_t rest = next;
      for (size_t axis = kRank; axis-- > 0; rest /= view.shape[axis]) {
        index[axis] = rest % view.shape[axis];
        offset += index[axis] * view.strides[axis];
      }
      visit(index, offset);
    }
  });
}

template <class Bits>
void UnfoldWindows(const UnfoldProblem& problem, const Workers& workers) {
  const Dims& shape = problem.windows.shape;
  const Dims& strides = problem.windows.strides;
  const Dims& image_strides = problem.image.strides;
  const auto unfold_tap = [&](const std::array<int64_t, 5>& index, int64_t offset) {
    const std::array inside = {TapsInside(problem, 0, index[2]), TapsInside(problem, 1, index[3]),
                               TapsInside(problem, 2, index[4])};
    const auto in_image = [&](int axis, int64_t window) {
      return (inside[axis].first_place + (window - inside[axis].first) * problem.sliding[axis].stride) *
             image_strides[2 + axis];
    };
    const int64_t width = shape[7];
    const int64_t step = strides[7];
    for (int64_t line = 0; line < shape[5] * shape[6]; ++line) {
      const int64_t d = line / shape[6];
      const int64_t h = line % shape[6];
      Bits* const to = reinterpret_cast<Bits*>(problem.windows.data) + offset + d * strides[5] + h * strides[6];
      const bool seen = d >= inside[0].first && d < inside[0].end && h >= inside[1].first && h < inside[1].end;
      const int64_t first = seen ? inside[2].first : width;
      const int64_t end = seen ? inside[2].end : width;
      for (int64_t w = 0; w < first; ++w) to[w * step] = 0;
      for (int64_t w = end; w < width; ++w) to[w * step] = 0;
      if (first == end) continue;
      const Bits* const from = reinterpret_cast<const Bits*>(problem.image.data) + index[0] * image_strides[0] +
                               index[1] * image_strides[1] + in_image(0, d) + in_image(1, h) + in_image(2, first);
      const int64_t from_step = end - first > 1 ? problem.sliding[2].stride * image_strides[4] : 0;
      if (step == 1 && from_step == 1) {
        std::memcpy(to + first, from, (end - first) * sizeof(Bits));
      } else {
        for (int64_t w = first; w < end; ++w) to[w * step] = from[(w - first) * from_step];
      }
    }
  };
  ForEachLeadingIndex<5>(problem.windows, shape[5] * shape[6] * shape[7], workers, unfold_tap);
}

float FloatElementOf(const TensorView& view, int64_t offset) {
  if (view.type == DType::kFloat32) return reinterpret_cast<const float*>(view.data)[offset];
  const uint16_t bits = reinterpret_cast<const uint16_t*>(view.data)[offset];
  return view.type == DType::kFloat16 ? op::detail::FromHalfBits(bits) : op::detail::FromBfloatBits(bits);
}

void StoreFoldedLine(const float* sums, const TensorView& image, int64_t offset) {
  for (int64_t w = 0; w < image.shape[4]; ++w, offset += image.strides[4]) {
    if (image.type == DType::kFloat32) {
      reinterpret_cast<float*>(image.data)[offset] = sums[w];
    } else {
      reinterpret_cast<uint16_t*>(image.data)[offset] =
          image.type == DType::kFloat16 ? op::detail::ToHalfBits(sums[w]) : op::detail::ToBfloatBits(sums[w]);
    }
  }
}

void FoldWindows(const FoldProblem& problem, const Workers& workers) {
  const Dims& shape = problem.windows.shape;
  const Dims& strides = problem.windows.strides;
  const int64_t width = problem.image.shape[4];
  // The window whose tap lies at this place, or -1.
  const auto window_of = [&](int axis, int64_t tap, int64_t place) {
    const auto [stride, dilation, padding] = problem.sliding[axis];
    const int64_t start = place + padding - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < shape[5 + axis] ? start / stride : -1;
  };
  const auto fold_line = [&](const std::array<int64_t, 4>& index, int64_t offset) {
    auto* const sums = reinterpret_cast<float*>(ThreadScratch(width * sizeof(float)));
    std::fill_n(sums, width, problem.bias ? FloatElementOf(*problem.bias, index[1] * problem.bias->strides[0]) : 0);
    for (int64_t tap = 0; tap < shape[2] * shape[3]; ++tap) {
      const int64_t d = window_of(0, tap / shape[3], index[2]);
      const int64_t h = window_of(1, tap % shape[3], index[3]);
      if (d < 0 || h < 0) continue;
      const float* const taps = reinterpret_cast<const float*>(problem.windows.data) + index[0] * strides[0] +
                                index[1] * strides[1] + tap / shape[3] * strides[2] + tap % shape[3] * strides[3] +
                                d * strides[5] + h * strides[6];
      for (int64_t last_tap = 0; last_tap < shape[4]; ++last_tap) {
        const TapsInside inside(problem, 2, last_tap);
        for (int64_t w = inside.first, place = inside.first_place; w < inside.end;
             ++w, place += problem.sliding[2].stride) {
          sums[place] += taps[last_tap * strides[4] + w * strides[7]];
        }
      }
    }
    StoreFoldedLine(sums, problem.image, offset);
  };
  ForEachLeadingIndex<4>(problem.image, width + shape[4] * shape[7], workers, fold_line);
}

}  // namespace

Prepared Prepare(UnfoldProblem problem) {
  const auto unfold = IsHalf(problem.image.type) ? UnfoldWindows<uint16_t> : UnfoldWindows<uint32_t>;
  return MakeKernel<Workers>(std::move(problem), "unfold", 0, unfold);
}

Prepared Prepare(FoldProblem problem) { return MakeKernel<Workers>(std::move(problem), "fold", 0, FoldWindows); }

}  // namespace foothill::cpu
