// The operators that move or convert elements between places that the host knows. Each cuts views for copies and fills.
#pragma once

#include <optional>
#include <span>

#include "core/scalar_value.h"
#include "ops/plan_builder.h"

namespace foothill {

// copy.cc: one copy.
void PlanCast(const TensorView& self, DType dtype, const TensorView& out, PlanBuilder& builder);
void PlanInplaceCopy(const TensorView& self, TensorView src, PlanBuilder& builder);
void PlanPermute(const TensorView& self, const Dims& dims, const TensorView& out, PlanBuilder& builder);
void PlanSlice(const TensorView& self, int64_t dim, int64_t start, int64_t end, int64_t step, const TensorView& out,
               PlanBuilder& builder);
void PlanRepeat(const TensorView& self, const Dims& repeats, const TensorView& out, PlanBuilder& builder);
// With no dim, `self` counts as one row.
void PlanRepeatEach(const TensorView& self, int64_t repeats, std::optional<int64_t> dim, int64_t output_size,
                    const TensorView& out, PlanBuilder& builder);

// pieces.cc: an output made of several.
void PlanCat(std::span<const TensorView> tensors, int64_t dim, const TensorView& out, PlanBuilder& builder);
void PlanRoll(const TensorView& x, const Dims& shifts, const Dims& dims, const TensorView& out, PlanBuilder& builder);
void PlanConstantPad(const TensorView& self, const Dims& pad, const ScalarValue& value, const TensorView& out,
                     PlanBuilder& builder);
void PlanReflectionPad(const TensorView& self, const Dims& padding, const TensorView& out, PlanBuilder& builder);

// fill.cc: values that depend on an element's place alone. Where there is no `out`, `self` is changed in place.
enum class Triangle : uint8_t { kLower, kUpper };

void PlanFill(const TensorView& self, const ScalarValue& value, PlanBuilder& builder);
void PlanArange(const ScalarValue& start, const ScalarValue& end, const ScalarValue& step, const TensorView& out,
                PlanBuilder& builder);
void PlanTriangle(Triangle kept, const TensorView& self, int64_t diagonal, const std::optional<TensorView>& out,
                  PlanBuilder& builder);
void PlanIndexFill(const TensorView& self, int64_t dim, Dims index, const ScalarValue& value,
                   const std::optional<TensorView>& out, PlanBuilder& builder);

}  // namespace foothill
