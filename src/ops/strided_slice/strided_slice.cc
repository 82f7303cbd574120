#include "ops/strided_slice/strided_slice.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"
#include "core/vocabulary.h"

namespace foothill {
namespace {

constexpr int64_t kHighestSlicedRank = 8;

void CheckSlicedType(const TensorView& self) {
  using enum DType;
  constexpr std::array kTypes = {kInt8,      kUint8,     kInt16,    kUint16,     kInt32,     kUint32,
                                 kInt64,     kUint64,    kFloat32,  kFloat16,    kBfloat16,  kBool,
                                 kComplex32, kComplex64, kHifloat8, kFloat8E5M2, kFloat8E4M3};
  CheckTypeAmong(self, "self", kTypes);
}

bool HoldsOneElement(const Dims& shape) { return std::ranges::count(shape, 1) == std::ssize(shape); }

// Every shape that passes differs from the slice's only by axes of size 1.
void CheckSliceOutput(const TensorView& self, const Slice& slice, const TensorView& out, const Policy& policy) {
  if (out.shape == slice.shape) return;
  if (out.shape == slice.unshrunk_shape) {
    policy.Unportable("out keeps a shrunk axis as size 1, where Ascend expects it removed");
  } else if (HoldsOneElement(out.shape) && HoldsOneElement(slice.shape)) {
    policy.Unportable("out holds the slice's one element, but has another rank");
  } else {
    CheckShape(out, "out", slice.shape, fmt::format("the shape of this slice of self {}", ToString(self.shape)));
  }
}

// Ascend returns early for an empty input, without the checks that its manual promises.
void CheckSliceOfEmpty(const TensorView& self, const SliceIndex& index, const TensorView& out, const Policy& policy) {
  try {
    CheckSliceOutput(self, SliceOf(self, index), out, policy);
  } catch (const Error&) {
    if (policy.portability == Policy::Portability::kRefuse) throw;
    policy.Unportable("self is empty and out is not its slice, so nothing is written");
  }
}

// The slice as a view of `shape`, which has more or fewer axes of size 1.
TensorView WithUnitAxesOf(const Dims& shape, const Slice& slice, DType type) {
  TensorView view{nullptr, type, shape, Dims(shape.size())};
  size_t source = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (slice.shape[source] == 1) ++source;
    view.strides[axis] = slice.strides[source++];
  }
  return view;
}

}  // namespace

void PlanStridedSlice(const TensorView& self, const SliceIndex& index, const TensorView& out, PlanBuilder& builder) {
  const Policy& policy = builder.policy();
  CheckSlicedType(self);
  CheckType(out, "out", self.type);
  if (self.rank() > kHighestSlicedRank) {
    Refuse("{} is {}, expected at most {} dims", Named("self"), ToString(self.shape), kHighestSlicedRank);
  }
  CheckSliceIndex(index);
  if (out.rank() > kHighestSlicedRank) policy.Unportable("out has more than 8 dims, which Ascend may refuse");

  if (self.empty()) return CheckSliceOfEmpty(self, index, out, policy);
  const Slice slice = SliceOf(self, index);
  CheckSliceOutput(self, slice, out, policy);
  CheckWritable(out, "out");
  if (out.empty()) return;

  TensorView part = WithUnitAxesOf(out.shape, slice, self.type);
  part.data = self.data + slice.offset * SizeOf(self.type);
  builder.UsesOnly(part);
  builder.Add(CopyProblem{out, std::move(part)});
}

}  // namespace foothill
