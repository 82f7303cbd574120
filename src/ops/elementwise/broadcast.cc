#include "ops/elementwise/broadcast.h"

#include <utility>

#include "core/error.h"

namespace foothill {

void BroadcastWith(const TensorView& tensor, std::string_view name, Dims& shape) {
  if (tensor.shape == shape) return;
  Dims both = shape;
  if (tensor.shape.size() > both.size()) both.insert(both.begin(), tensor.shape.size() - both.size(), 1);
  size_t axis = both.size() - tensor.shape.size();
  for (const int64_t own : tensor.shape) {
    int64_t& dim = both[axis++];
    if (own != 1 && dim != 1 && own != dim) {
      Refuse("{} is {}, which does not broadcast with {}: counted from the last, dims must be equal or 1", name,
             ToString(tensor.shape), ToString(shape));
    }
    if (own != 1) dim = own;
  }
  shape = std::move(both);
}

void ExpandTo(const Dims& shape, TensorView& tensor) {
  if (tensor.shape == shape) return;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 1) tensor.strides[axis] = 0;
  }
  tensor.strides.insert(tensor.strides.begin(), shape.size() - tensor.shape.size(), 0);
  tensor.shape = shape;
}

}  // namespace foothill
