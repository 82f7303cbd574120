#include "call.h"
#include "core/error.h"
#include "ops/strided_slice/strided_slice.h"

namespace foothill::python {
namespace {

// The fields of SliceIndex.
using IndexFields = std::tuple<Dims, Dims, Dims, int64_t, int64_t, int64_t, int64_t, int64_t>;

Dims SlicedShape(const Dims& shape, const IndexFields& fields) {
  const auto index = std::make_from_tuple<SliceIndex>(fields);
  CheckSliceIndex(index);
  const Vocabulary names(kPythonNames);
  return SliceOf({nullptr, DType::kUint8, shape, Dims(shape.size())}, index).shape;
}

void StridedSlice(const Place& place, const Array& self, const Array& out, const IndexFields& fields) {
  Call call("strided_slice", place, false);
  const TensorView input = call.Tensor(self, "self");
  PlanStridedSlice(input, std::make_from_tuple<SliceIndex>(fields), call.Tensor(out, "out", Usage::kWrite), call);
  call.Run(kWorkPerElement * static_cast<double>(out.size()));
}

// Writes `part` to its place in `whole`.
void FillSlice(const Place& place, const Array& part, const Array& whole, const IndexFields& fields) {
  Call call("strided_slice_backward", place, false);
  const auto index = std::make_from_tuple<SliceIndex>(fields);
  CheckSliceIndex(index);
  const TensorView from = call.Tensor(part, "grad");
  const TensorView all = call.Tensor(whole, "dx", Usage::kUpdate);
  const Slice slice = SliceOf(all, index);
  if (from.shape != slice.shape || from.type != all.type) Refuse("grad does not have the slice's shape and type");
  if (from.empty()) return;
  const TensorView to{all.data + slice.offset * SizeOf(all.type), all.type, slice.shape, slice.strides};
  call.Add(CopyProblem{to, from});
  call.Run(kWorkPerElement * static_cast<double>(part.size()));
}

}  // namespace

void BindSlice(nb::module_& module) {
  module.def("sliced_shape", SlicedShape);
  module.def("strided_slice", StridedSlice);
  module.def("fill_slice", FillSlice);
}

}  // namespace foothill::python
