#include "call.h"
#include "ops/strided_slice/strided_slice.h"

namespace foothill::python {
namespace {

// The fields of SliceIndex.
using IndexFields = std::tuple<Dims, Dims, Dims, int64_t, int64_t, int64_t, int64_t, int64_t>;

Dims SlicedShape(const Dims& shape, const IndexFields& fields) {
  const auto index = std::make_from_tuple<SliceIndex>(fields);
  CheckSliceIndex(index);
  return SliceOf({nullptr, DType::kUint8, shape, Dims(shape.size())}, index).shape;
}

void StridedSlice(const Place& place, const Array& self, const Array& out, const IndexFields& fields) {
  const Call call("strided_slice", place, false);
  call.Run(PlanStridedSlice(call.View(self, "self"), std::make_from_tuple<SliceIndex>(fields), call.View(out, "out"),
                            call.policy()));
}

}  // namespace

void BindSlice(nb::module_& module) {
  module.def("sliced_shape", SlicedShape);
  module.def("strided_slice", StridedSlice);
}

}  // namespace foothill::python
