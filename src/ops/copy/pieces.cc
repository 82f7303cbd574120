#include <algorithm>
#include <utility>

#include "core/dtype_lists.h"
#include "core/error.h"
#include "ops/copy/copy.h"
#include "ops/copy/parts.h"
#include "ops/elementwise/promotion.h"
#include "ops/elementwise/scalars.h"

namespace foothill {
namespace {

// Rolls the first `axes` axes, each in two pieces. With `carries` the shifts are the digits of one number, so the piece
// that comes round also moves one place further along the next axis out.
void AddRolledPieces(const TensorView& to, const TensorView& from, const Dims& shifts, size_t axes, bool carries,
                     int64_t carry, PlanBuilder& builder) {
  if (to.empty()) return;
  if (axes == 0) return AddCopy(to, from, builder);
  const size_t axis = axes - 1;
  const int64_t shift = shifts[axis] + carry;
  const int64_t rest = to.shape[axis] - shift;
  AddRolledPieces(Narrowed(to, axis, shift, rest), Narrowed(from, axis, 0, rest), shifts, axis, carries, 0, builder);
  AddRolledPieces(Narrowed(to, axis, 0, shift), Narrowed(from, axis, rest, shift), shifts, axis, carries,
                  carries ? 1 : 0, builder);
}

int64_t FloorModulo(int64_t number, int64_t divisor) { return (number % divisor + divisor) % divisor; }

int64_t PaddedDim(int64_t dim, int64_t before, int64_t after, std::string_view name, const Dims& pad) {
  const auto sane = [](int64_t count) { return count >= -kLargestTensor && count <= kLargestTensor; };
  if (!sane(before) || !sane(after) || dim + before + after < 0) {
    Refuse("{} is {}, which takes a dim of {} below 0 or past 2^48", name, ToString(pad), dim);
  }
  return dim + before + after;
}

}  // namespace

void PlanCat(std::span<const TensorView> tensors, int64_t dim, const TensorView& out, PlanBuilder& builder) {
  if (tensors.empty()) Refuse("tensors is empty, expected at least one");
  CheckTypeAndRank(out, "out", kMovedTypes);
  CheckWritable(out, "out");
  const size_t axis = AxisNamedBy(dim, "dim", out);
  int64_t length = 0;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const TensorView& tensor = tensors[index];
    if (tensor.rank() == 1 && tensor.empty()) continue;  // PyTorch's "no tensor", which goes with any shape
    const std::string name = fmt::format("tensors[{}]", index);
    if (tensor.type != out.type) {
      CheckTypeAmong(tensor, name, kConvertedTypes);
      CheckTypeAmong(out, "out", kConvertedTypes);
      if (!CanConvert(tensor.type, out.type)) {
        Refuse("{} is {} and out is {}: a float cannot be converted to an integer, nor either to BOOL", name,
               NameOf(tensor.type), NameOf(out.type));
      }
    }
    Dims shape = out.shape;
    if (tensor.rank() == out.rank()) shape[axis] = tensor.shape[axis];
    CheckShape(tensor, name, shape, "out's shape in every dim but dim");
    if (length + shape[axis] <= out.shape[axis]) AddCopy(Narrowed(out, axis, length, shape[axis]), tensor, builder);
    length += shape[axis];
  }
  if (length != out.shape[axis]) {
    Refuse("out is {}, expected {} in dim {}, the sum of the tensors' lengths", ToString(out.shape), length, axis);
  }
}

void PlanRoll(const TensorView& x, const Dims& shifts, const Dims& dims, const TensorView& out, PlanBuilder& builder) {
  CheckTypeAndRank(x, "x", kMovedTypes);
  CheckCopyOutput(out, "out", x.type, x.shape, "the shape of x");
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) {
    Refuse("shifts is {} and dims is {}: expected a shift for each dim, or one shift and no dims", ToString(shifts),
           ToString(dims));
  }
  const TensorView from = WithSomeDim(x);
  Dims by_axis(from.shape.size());
  for (size_t index = 0; index < dims.size(); ++index) {
    const size_t axis = AxisNamedBy(dims[index], "an entry of dims", from);
    const int64_t size = std::max<int64_t>(from.shape[axis], 1);
    by_axis[axis] = (by_axis[axis] + FloorModulo(shifts[index], size)) % size;
  }
  if (out.empty()) return;
  if (dims.empty()) {
    int64_t rest = FloorModulo(shifts[0], from.elements());
    for (size_t axis = by_axis.size(); axis-- > 0; rest /= from.shape[axis]) by_axis[axis] = rest % from.shape[axis];
  }
  AddRolledPieces(WithSomeDim(out), from, by_axis, by_axis.size(), dims.empty(), 0, builder);
}

void PlanConstantPad(const TensorView& self, const Dims& pad, const ScalarValue& value, const TensorView& out,
                     PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kConvertedTypes);
  if (pad.size() % 2 != 0 || pad.size() / 2 > self.shape.size()) {
    Refuse("pad is {}, expected at most {} pairs", ToString(pad), self.rank());
  }
  const ScalarValue filler = ScalarHeldBy(self.type, value, "value");
  const size_t first_axis = self.shape.size() - pad.size() / 2;
  const auto pair_of = [&](size_t axis) { return &pad[2 * (self.shape.size() - 1 - axis)]; };
  Dims shape = self.shape;
  for (size_t axis = first_axis; axis < shape.size(); ++axis) {
    shape[axis] = PaddedDim(shape[axis], pair_of(axis)[0], pair_of(axis)[1], "pad", pad);
  }
  CheckCopyOutput(out, "out", self.type, shape, "self's shape with pad added");

  TensorView to = out;
  TensorView from = self;
  for (size_t axis = first_axis; axis < shape.size(); ++axis) {
    const int64_t before = pair_of(axis)[0];
    const int64_t first = std::clamp<int64_t>(before, 0, shape[axis]);
    const int64_t end = std::clamp<int64_t>(before + self.shape[axis], first, shape[axis]);
    AddFill(Narrowed(to, axis, 0, first), filler, builder);
    AddFill(Narrowed(to, axis, end, shape[axis] - end), filler, builder);
    to = Narrowed(std::move(to), axis, first, end - first);
    from = Narrowed(std::move(from), axis, first - before, end - first);
  }
  AddCopy(std::move(to), std::move(from), builder);
}

void PlanReflectionPad(const TensorView& self, const Dims& padding, const TensorView& out, PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  if (self.rank() == 0) Refuse("self is [], expected at least 1 dim");
  const size_t axis = self.shape.size() - 1;
  const int64_t size = self.shape[axis];
  if (padding.size() != 2 || std::max(padding[0], padding[1]) >= size) {
    Refuse("padding is {}, expected two counts below {}, the last dim of self", ToString(padding), size);
  }
  const int64_t left = padding[0];
  Dims shape = self.shape;
  shape[axis] = PaddedDim(size, left, padding[1], "padding", padding);
  CheckCopyOutput(out, "out", self.type, shape, "self's shape with padding added");

  // Place p, counted from self's first element, is element origin + step * p.
  const auto add = [&](int64_t first, int64_t end, int64_t origin, int64_t step) {
    first = std::max(first, -left);
    const int64_t count = std::max<int64_t>(std::min(end, shape[axis] - left) - first, 0);
    AddCopy(Narrowed(out, axis, first + left, count), Narrowed(self, axis, origin + step * first, count, step),
            builder);
  };
  add(-size, 0, 0, -1);
  add(0, size, 0, 1);
  add(size, 2 * size, 2 * (size - 1), -1);
}

}  // namespace foothill
