#include "ops/copy/copy.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/dtype_lists.h"
#include "core/error.h"
#include "ops/copy/parts.h"
#include "ops/elementwise/broadcast.h"

namespace foothill {
namespace {

// Complex and 8-bit floats are only ever moved.
void CheckConvertible(const TensorView& to, std::string_view to_name, const TensorView& from,
                      std::string_view from_name) {
  const auto types = to.type == from.type ? std::span<const DType>(kMovedTypes) : kConvertedTypes;
  CheckTypeAndRank(from, from_name, types);
  CheckTypeAndRank(to, to_name, types);
  CheckWritable(to, to_name);
}

// Makes two axes of one, of which the second has `inner` elements.
TensorView WithAxisSplit(TensorView view, size_t axis, int64_t inner) {
  const int64_t stride = view.strides[axis];
  view.shape[axis] /= inner;
  view.strides[axis] *= inner;
  return WithAxis(std::move(view), axis + 1, inner, stride);
}

}  // namespace

void PlanCast(const TensorView& self, DType dtype, const TensorView& out, PlanBuilder& builder) {
  if (out.type != dtype) Refuse("out is {}, expected dtype, which is {}", NameOf(out.type), NameOf(dtype));
  CheckConvertible(out, "out", self, "self");
  CheckShape(out, "out", self.shape, "the shape of self");
  builder.plan().rules = Rules::kElementwiseOperator;
  AddCopy(out, self, builder);
}

void PlanInplaceCopy(const TensorView& self, TensorView src, PlanBuilder& builder) {
  CheckConvertible(self, "selfRef", src, "src");
  Dims shape = self.shape;
  BroadcastWith(src, "src", shape);
  CheckShape(self, "selfRef", shape, "the shape that it and src broadcast to");
  ExpandTo(shape, src);
  builder.plan().rules = Rules::kElementwiseOperator;
  AddCopy(self, std::move(src), builder);
}

void PlanPermute(const TensorView& self, const Dims& dims, const TensorView& out, PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  if (dims.size() != self.shape.size()) Refuse("dims is {}, expected {} entries", ToString(dims), self.rank());
  TensorView permuted = self;
  unsigned taken = 0;
  for (size_t place = 0; place < dims.size(); ++place) {
    const size_t axis = AxisNamedBy(dims[place], "an entry of dims", self);
    if ((taken >> axis & 1) != 0) Refuse("dims is {}, which names dim {} twice", ToString(dims), axis);
    taken |= 1U << axis;
    permuted.shape[place] = self.shape[axis];
    permuted.strides[place] = self.strides[axis];
  }
  CheckCopyOutput(out, "out", self.type, permuted.shape, "self's dims in the order of dims");
  AddCopy(out, std::move(permuted), builder);
}

void PlanSlice(const TensorView& self, int64_t dim, int64_t start, int64_t end, int64_t step, const TensorView& out,
               PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  const size_t axis = AxisNamedBy(dim, "dim", self);
  if (step <= 0) Refuse("step is {}, expected at least 1", step);
  const int64_t size = self.shape[axis];
  const auto within = [&](int64_t bound) { return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size); };
  const int64_t count = CeilDiv(std::max<int64_t>(within(end) - within(start), 0), step);
  TensorView part = Narrowed(self, axis, within(start), count, step);
  CheckCopyOutput(out, "out", self.type, part.shape, "the shape of this slice of self");
  if (!part.empty()) builder.UsesOnly(part);
  AddCopy(out, std::move(part), builder);
}

void PlanRepeat(const TensorView& self, const Dims& repeats, const TensorView& out, PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  if (repeats.size() < self.shape.size() || std::ssize(repeats) > kMostCopiedDims) {
    Refuse("repeats is {}, expected {} to {} entries", ToString(repeats), self.rank(), kMostCopiedDims);
  }
  TensorView from = self;
  while (from.shape.size() < repeats.size()) from = WithAxis(std::move(from), 0, 1, 0);
  Dims shape = from.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = RepeatedDim(shape[axis], repeats[axis], "an entry of repeats");
  }
  CheckCopyOutput(out, "out", self.type, shape, "self's dims times repeats");
  if (out.empty()) return;
  TensorView to = out;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (repeats[axis] == 1) continue;
    to = WithAxisSplit(std::move(to), axis, from.shape[axis]);
    from = WithAxis(std::move(from), axis, repeats[axis], 0);
  }
  AddCopy(std::move(to), std::move(from), builder);
}

void PlanRepeatEach(const TensorView& self, int64_t repeats, std::optional<int64_t> dim, int64_t output_size,
                    const TensorView& out, PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  const TensorView from = WithSomeDim(self);
  const size_t axis = AxisNamedBy(dim.value_or(-1), "dim", from);
  Dims shape = dim ? from.shape : Dims{from.elements()};
  int64_t& length = shape[dim ? axis : 0];
  length = RepeatedDim(length, repeats, "repeats");
  if (output_size != length) Refuse("outputSize is {}, expected {}, the length of the result", output_size, length);
  CheckCopyOutput(out, "out", self.type, shape, "self's shape with outputSize in the repeated dim");
  if (out.empty()) return;
  TensorView to = WithAxisSplit(out, dim ? axis : 0, repeats);
  for (size_t inner = axis; !dim && inner > 0; --inner) to = WithAxisSplit(std::move(to), 0, from.shape[inner]);
  AddCopy(std::move(to), WithAxis(from, axis + 1, repeats, 0), builder);
}

}  // namespace foothill
