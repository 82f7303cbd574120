// The rules of the matrix products. docs/matmul.md has them in words.
#pragma once

#include <optional>

#include "ops/plan_builder.h"

namespace foothill {

// They differ only in the ranks that they take.
enum class ProductKind : uint8_t { kMm, kBatchMatMul, kMatmul, kMv };

// Of the second parameter.
constexpr std::string_view RightNameOf(ProductKind kind) { return kind == ProductKind::kMv ? "vec" : "mat2"; }

void PlanProduct(ProductKind kind, const TensorView& self, const TensorView& other, const TensorView& out,
                 int cube_math_type, PlanBuilder& builder);

struct QuantisedProduct {
  TensorView x;
  TensorView weight;
  int64_t first_nibble;  // as in WeightScales
  TensorView antiquant_scale;
  std::optional<TensorView> antiquant_offset;
  std::optional<TensorView> quant_scale;
  std::optional<TensorView> quant_offset;
  std::optional<TensorView> bias;
  int64_t group_size;
  TensorView y;
};

void PlanQuantisedProduct(const QuantisedProduct& product, PlanBuilder& builder);

// The elements of such a weight in Ascend's private layout. Refuses what cannot be given that layout.
uint64_t PaddedWeightElements(const Dims& shape, std::string_view name, DType type, const Policy& policy);

}  // namespace foothill
