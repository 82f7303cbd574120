#include "runtime/check/footprint.h"

#include <algorithm>
#include <cstdlib>

namespace foothill::check {
namespace {

uintptr_t WidthUnder(const Footprint& footprint, uintptr_t pitch) {
  return footprint.pitch == pitch ? footprint.width : footprint.end - footprint.begin;
}

}  // namespace

// Of the view's strides, the one that leaves the largest share of gaps.
Footprint Footprint::Of(const TensorView& view) {
  const auto extent = view.extent();
  const auto first = reinterpret_cast<uintptr_t>(extent.data());
  Footprint best{first, first + extent.size()};
  double least_share = 1;
  for (int64_t outer = 0; outer < view.rank(); ++outer) {
    const int64_t step = view.shape[outer] > 1 ? std::abs(view.strides[outer]) : 0;
    if (step == 0) continue;
    int64_t span = 1;
    for (int64_t axis = 0; axis < view.rank(); ++axis) {
      if (view.shape[axis] > 1 && view.strides[axis] % step != 0) {
        span += std::abs(view.strides[axis]) * (view.shape[axis] - 1);
      }
    }
    if (const double share = static_cast<double>(span) / static_cast<double>(step); share < least_share) {
      least_share = share;
      best.pitch = step * SizeOf(view.type);
      best.width = span * SizeOf(view.type);
    }
  }
  return best;
}

void Footprint::Cover(const Footprint& other) {
  const auto [low, high] = std::minmax(*this, other, [](const auto& a, const auto& b) { return a.begin < b.begin; });
  Footprint both{low.begin, std::max(low.end, high.end), std::max(pitch, other.pitch)};
  if (both.pitch != 0) {
    const uintptr_t offset = (high.begin - low.begin) % both.pitch;
    both.width = std::max(WidthUnder(low, both.pitch), offset + WidthUnder(high, both.pitch));
    if (both.width >= both.pitch) both.pitch = 0;
  }
  *this = both;
}

bool Footprint::Meets(const Footprint& other) const {
  if (other.begin < begin) return other.Meets(*this);
  if (other.begin >= end) return false;
  const auto apart_under = [&](uintptr_t some_pitch) {
    if (some_pitch == 0) return false;
    const uintptr_t offset = (other.begin - begin) % some_pitch;
    return offset >= WidthUnder(*this, some_pitch) && offset + WidthUnder(other, some_pitch) <= some_pitch;
  };
  return !apart_under(pitch) && !apart_under(other.pitch);
}

}  // namespace foothill::check
