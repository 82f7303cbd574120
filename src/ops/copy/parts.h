// What copy, fill and index operators are made of: checks, cuts of views, and the problems that move them.
#pragma once

#include <span>
#include <string_view>

#include "core/scalar_value.h"
#include "ops/plan_builder.h"

namespace foothill {

inline constexpr int64_t kMostCopiedDims = 8;

void CheckTypeAndRank(const TensorView& tensor, std::string_view name, std::span<const DType> types);

// For an output of the input's type. `rule` says where the shape comes from.
void CheckCopyOutput(const TensorView& out, std::string_view name, DType type, const Dims& shape,
                     std::string_view rule);

// A negative dim counts from the last.
size_t AxisNamedBy(int64_t dim, std::string_view name, const TensorView& tensor);

// A tensor of no dims counts as one of [1] wherever a dim is named.
TensorView WithSomeDim(TensorView tensor);

// dim * count, for numbers that are not negative. Refuses a product that no tensor could have.
int64_t RepeatedDim(int64_t dim, int64_t count, std::string_view name);

// `count` elements along an axis, from `first` on and `step` apart.
TensorView Narrowed(TensorView view, size_t axis, int64_t first, int64_t count, int64_t step = 1);
TensorView WithAxis(TensorView view, size_t axis, int64_t count, int64_t stride);
TensorView WithoutAxes(TensorView view, size_t first, size_t count = 1);

// The same bits as signed integers, for a type of 1, 2, 4 or 8 bytes that is aligned to its size.
TensorView AsIntegers(TensorView view);

// Between views of one shape. It converts if their types differ. Both do nothing for an empty view.
void AddCopy(TensorView to, TensorView from, PlanBuilder& builder);
// For a value that has passed ScalarHeldBy.
void AddFill(TensorView to, const ScalarValue& value, PlanBuilder& builder);

}  // namespace foothill
