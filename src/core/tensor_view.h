#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dims.h"
#include "core/dtype.h"
#include "core/export.h"

namespace foothill {

// Typed, strided memory that someone else owns.
struct FOOTHILL_PRIVATE TensorView {
  std::byte* data = nullptr;  // element [0, ..., 0]
  DType type = DType::kUndefined;
  Dims shape;
  Dims strides;  // in elements; may be zero or negative

  static TensorView Contiguous(void* data, DType type, Dims shape);
  static TensorView Bytes(const void* data, size_t count);

  int64_t rank() const { return std::ssize(shape); }
  bool empty() const;
  bool contiguous() const;

  // These two hold for a view that CheckAddressable has passed.
  int64_t elements() const;
  std::span<std::byte> extent() const;  // from the lowest byte of any element to the highest
};

// No tensor may have more elements, or span more bytes. Products of a few such numbers' factors cannot overflow.
inline constexpr int64_t kLargestTensor = int64_t{1} << 48;

// Refuses negative dims, and views past kLargestTensor.
FOOTHILL_PRIVATE void CheckAddressable(const TensorView& view, std::string_view name);

// Refuses an output in which two indices are seen to name one element.
FOOTHILL_PRIVATE void CheckWritable(const TensorView& view, std::string_view name);

// Refuses a view of another type or shape. `rule` says where the expected shape comes from.
FOOTHILL_PRIVATE void CheckType(const TensorView& view, std::string_view name, DType expected);
FOOTHILL_PRIVATE void CheckTypeAmong(const TensorView& view, std::string_view name, std::span<const DType> expected);
FOOTHILL_PRIVATE void CheckShape(const TensorView& view, std::string_view name, const Dims& expected,
                                 std::string_view rule);

// "[1,4,8]"
FOOTHILL_PRIVATE std::string ToString(std::span<const int64_t> dims);

}  // namespace foothill
