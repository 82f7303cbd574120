#include "ops/strided_slice/slice.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/vocabulary.h"

namespace foothill {
namespace {

bool MaskHas(int64_t mask, size_t entry) { return entry < 64 && (static_cast<uint64_t>(mask) >> entry & 1) != 0; }

struct SliceRange {
  int64_t first;
  int64_t count;
};

SliceRange RangeOfEntry(const SliceIndex& index, size_t entry, int64_t size) {
  const int64_t step = index.strides[entry];
  // Where a walk in this direction starts and stops when nothing bounds it.
  const int64_t start = step > 0 ? 0 : size - 1;
  const int64_t stop = step > 0 ? size : -1;
  const auto place = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, std::min(start, stop), std::max(start, stop));
  };
  const int64_t first = MaskHas(index.begin_mask, entry) ? start : place(index.begin[entry]);
  const int64_t last = MaskHas(index.end_mask, entry) ? stop : place(index.end[entry]);
  const int64_t distance = step > 0 ? last - first : first - last;
  // The quotient is negated, and not the step, which may be INT64_MIN.
  return {first, distance > 0 ? std::abs((distance - 1) / step) + 1 : 0};
}

int64_t CountAxesNamed(const SliceIndex& index) {
  int64_t count = 0;
  for (size_t entry = 0; entry < index.begin.size(); ++entry) {
    if (!MaskHas(index.ellipsis_mask | index.new_axis_mask, entry)) ++count;
  }
  return count;
}

}  // namespace

void CheckSliceIndex(const SliceIndex& index) {
  if (index.begin.size() != index.end.size() || index.begin.size() != index.strides.size()) {
    Refuse("begin, end and strides have {}, {} and {} entries, expected equal numbers", index.begin.size(),
           index.end.size(), index.strides.size());
  }
  if (const auto* const zero = std::ranges::find(index.strides, 0); zero != index.strides.end()) {
    Refuse("strides[{}] is 0, expected any other number", zero - index.strides.begin());
  }
  if (std::popcount(static_cast<uint64_t>(index.ellipsis_mask)) > 1) {
    Refuse("{} is {}, expected at most one bit set", Named("ellipsisMask"), index.ellipsis_mask);
  }
  for (size_t entry = 0; entry < index.strides.size(); ++entry) {
    if (MaskHas(index.shrink_mask, entry) && index.strides[entry] < 0) {
      Refuse("strides[{}] is {}, expected a positive number under {}", entry, index.strides[entry],
             Named("shrinkAxisMask"));
    }
  }
}

Slice SliceOf(const TensorView& self, const SliceIndex& index) {
  const int64_t named = CountAxesNamed(index);
  if (named > self.rank()) {
    Refuse("begin, end and strides index {} axes, but {} is {}", named, Named("self"), ToString(self.shape));
  }

  Slice slice;
  for (Dims* dims : {&slice.shape, &slice.strides, &slice.unshrunk_shape}) dims->reserve(self.shape.size());
  const auto add_axis = [&](int64_t size, int64_t stride) {
    slice.shape.push_back(size);
    slice.strides.push_back(stride);
    slice.unshrunk_shape.push_back(size);
  };
  int64_t axis = 0;
  const auto keep_whole = [&](int64_t count) {
    for (; count > 0; --count, ++axis) add_axis(self.shape[axis], self.strides[axis]);
  };

  for (size_t entry = 0; entry < index.begin.size(); ++entry) {
    if (MaskHas(index.ellipsis_mask, entry)) {
      keep_whole(self.rank() - named);
    } else if (MaskHas(index.new_axis_mask, entry)) {
      add_axis(1, 0);
    } else if (MaskHas(index.shrink_mask, entry)) {
      const int64_t size = self.shape[axis];
      const int64_t place = index.begin[entry];
      if (place < -size || place >= size) {
        Refuse("begin[{}] is {}, which {} makes an index, but axis {} of {} {} has {} elements", entry, place,
               Named("shrinkAxisMask"), axis, Named("self"), ToString(self.shape), size);
      }
      slice.offset += (place < 0 ? place + size : place) * self.strides[axis++];
      slice.unshrunk_shape.push_back(1);
    } else {
      const auto [first, count] = RangeOfEntry(index, entry, self.shape[axis]);
      // A step that is taken at least once is shorter than the axis, so the product is in range.
      add_axis(count, count > 1 ? index.strides[entry] * self.strides[axis] : 0);
      if (count > 0) slice.offset += first * self.strides[axis];
      ++axis;
    }
  }
  keep_whole(self.rank() - axis);
  return slice;
}

}  // namespace foothill
