#include "core/tensor_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/vocabulary.h"

namespace foothill {

TensorView TensorView::Contiguous(void* data, DType type, Dims shape) {
  Dims strides(shape.size());
  uint64_t stride = 1;  // wraps only for shapes that CheckAddressable refuses
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(shape[axis]);
  }
  return {static_cast<std::byte*>(data), type, std::move(shape), std::move(strides)};
}

TensorView TensorView::Bytes(const void* data, size_t count) {
  return Contiguous(const_cast<void*>(data), DType::kUint8, {static_cast<int64_t>(count)});
}

bool TensorView::empty() const { return std::ranges::find(shape, 0) != shape.end(); }

bool TensorView::contiguous() const {
  if (empty()) return true;
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

int64_t TensorView::elements() const {
  int64_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

std::span<std::byte> TensorView::extent() const {
  if (data == nullptr || empty()) return {};
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * strides[axis];
  }
  return {data + lowest * SizeOf(type), static_cast<size_t>((highest - lowest + 1) * SizeOf(type))};
}

void CheckAddressable(const TensorView& view, std::string_view name) {
  // Doubles cannot wrap, and are exact below the limit. Empty axes count as 1, so that the other dims stay bounded.
  double elements = 1;
  double reach = 1;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] < 0) Refuse("{} is {}: dims must not be negative", Named(name), ToString(view.shape));
    const auto dim = static_cast<double>(std::max<int64_t>(view.shape[axis], 1));
    elements *= dim;
    reach += (dim - 1) * std::abs(static_cast<double>(view.strides[axis]));
  }
  if (std::max(elements, reach * static_cast<double>(SizeOf(view.type))) > static_cast<double>(kLargestTensor)) {
    Refuse("{} is {} with strides {}: a tensor may hold at most 2^48 elements and span at most 2^48 bytes", Named(name),
           ToString(view.shape), ToString(view.strides));
  }
}

void CheckWritable(const TensorView& view, std::string_view name) {
  if (view.empty()) return;
  // Deciding overlap exactly is a knapsack problem. This counts instead: the axes with the smallest strides cannot
  // hold more elements than the range that they span.
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] > 1) axes.emplace_back(std::abs(view.strides[axis]), view.shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t elements = 1;
  int64_t reach = 1;
  for (const auto& [stride, dim] : axes) {
    elements *= dim;
    reach += (dim - 1) * stride;
    if (elements > reach) {
      Refuse("{} is {} with strides {}: an output's elements must not overlap", Named(name), ToString(view.shape),
             ToString(view.strides));
    }
  }
}

void CheckType(const TensorView& view, std::string_view name, DType expected) {
  if (view.type != expected) Refuse("{} is {}, expected {}", Named(name), NameOf(view.type), NameOf(expected));
}

void CheckTypeAmong(const TensorView& view, std::string_view name, std::span<const DType> expected) {
  if (std::ranges::find(expected, view.type) != expected.end()) return;
  std::string names;
  for (const DType each : expected) names += fmt::format("{}{}", names.empty() ? "" : ", ", NameOf(each));
  Refuse("{} is {}, expected one of {}", Named(name), NameOf(view.type), names);
}

void CheckShape(const TensorView& view, std::string_view name, const Dims& expected, std::string_view rule) {
  if (view.shape != expected) {
    Refuse("{} is {}, expected {} = {}", Named(name), ToString(view.shape), ToString(expected), rule);
  }
}

std::string ToString(std::span<const int64_t> dims) {
  constexpr size_t kLongest = 32;
  return fmt::format("[{}{}]", fmt::join(dims.first(std::min(dims.size(), kLongest)), ","),
                     dims.size() > kLongest ? ",..." : "");
}

}  // namespace foothill
