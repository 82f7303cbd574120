// aclnnWeightQuantBatchMatmulV2.
#include <array>

#include "core/arithmetic.h"
#include "core/dtype_lists.h"
#include "core/error.h"
#include "ops/matmul/arrange.h"
#include "ops/matmul/matmul.h"

namespace foothill {
namespace {

// INT32 holds eight INT4 weights, along the axis whose stride is 1.
TensorView UnpackedWeight(TensorView weight, int64_t depth) {
  if (weight.type != DType::kInt32) return weight;
  const size_t packed = weight.shape[0] == depth ? 1 : 0;
  if (weight.shape[packed] > 1 && weight.strides[packed] != 1) {
    Refuse(
        "weight is INT32 {} with strides {}, expected [K, N/8] with a stride of 1 along N, or [K/8, N] with one along "
        "K",
        ToString(weight.shape), ToString(weight.strides));
  }
  weight.type = DType::kInt4;
  weight.shape[packed] *= 8;
  weight.strides[packed] = 1;
  weight.strides[1 - packed] *= 8;
  return weight;
}

// A tensor with a value for each column, or if `may_share` one for all, as [columns].
TensorView ForEachColumn(const TensorView& view, std::string_view name, int64_t columns, bool may_share) {
  const bool one_row = view.rank() == 1 || (view.rank() == 2 && view.shape[0] == 1);
  if (!one_row || (view.shape.back() != columns && (!may_share || view.shape.back() != 1))) {
    Refuse("{} is {}, expected [N] or [1, N]{}, where N is {}", name, ToString(view.shape),
           may_share ? ", or [1] or [1, 1]" : "", columns);
  }
  return {view.data, view.type, {columns}, {view.shape.back() == 1 ? 0 : view.strides.back()}};
}

WeightScales WeightScalesOf(const QuantisedProduct& product, int64_t depth, int64_t columns) {
  const int64_t group = product.group_size;
  if (group < 0 || group > depth || group % WeightScales::kLeastGroup != 0) {
    Refuse("antiquantGroupSize is {}, expected 0 or a multiple of 32 up to K = {}", group, depth);
  }
  const auto by_group = [&](const TensorView& view, std::string_view name) {
    CheckType(view, name, product.x.type);
    if (group > 0) {
      CheckShape(view, name, {CeilDiv(depth, group), columns}, "[ceil(K / antiquantGroupSize), N]");
      return view;
    }
    return TensorView{view.data, view.type, {1, columns}, {0, ForEachColumn(view, name, columns, true).strides[0]}};
  };
  WeightScales scales{{by_group(product.antiquant_scale, "antiquantScale"), std::nullopt},
                      group > 0 ? group : RoundUp(depth, WeightScales::kLeastGroup),
                      product.first_nibble};
  if (const auto& offset = product.antiquant_offset) {
    CheckShape(*offset, "antiquantOffsetOptional", product.antiquant_scale.shape, "antiquantScale's");
    scales.offset = by_group(*offset, "antiquantOffsetOptional");
  }
  return scales;
}

std::optional<Scales> OutputScalesOf(const QuantisedProduct& product, int64_t columns) {
  if (!product.quant_scale) {
    if (product.quant_offset) Refuse("quantOffsetOptional is given, expected null without quantScaleOptional");
    return std::nullopt;
  }
  const auto by_column = [&](const TensorView& view, std::string_view name) {
    CheckTypeAmong(view, name, kFloatTypes);
    return ForEachColumn(view, name, columns, true);
  };
  Scales scales{by_column(*product.quant_scale, "quantScaleOptional"), std::nullopt};
  if (product.quant_offset) scales.offset = by_column(*product.quant_offset, "quantOffsetOptional");
  return scales;
}

}  // namespace

void PlanQuantisedProduct(const QuantisedProduct& product, PlanBuilder& builder) {
  constexpr int64_t kLongestOnAscend = 65535;
  const TensorView& x = product.x;
  CheckTypeAmong(x, "x", std::array{DType::kFloat16, DType::kBfloat16});
  CheckTypeAmong(product.weight, "weight", std::array{DType::kInt8, DType::kInt4, DType::kInt32});
  if (x.rank() != 2 || x.shape[1] == 0) Refuse("x is {}, expected [M, K] with a positive K", ToString(x.shape));
  if (product.weight.rank() != 2) Refuse("weight is {}, expected [K, N]", ToString(product.weight.shape));
  const int64_t depth = x.shape[1];
  const TensorView weight = UnpackedWeight(product.weight, depth);
  const int64_t columns = weight.shape[1];
  CheckShape(weight, "weight", {depth, columns}, "[K, N], with K from x");
  if (std::max(depth, columns) > kLongestOnAscend) {
    builder.policy().Extension(
        fmt::format("weight is {}, and Ascend takes a K and N of at most 65535", ToString(weight.shape)));
  }

  WeightScales weight_scales = WeightScalesOf(product, depth, columns);
  std::optional<Scales> output_scales = OutputScalesOf(product, columns);
  std::optional<TensorView> bias;
  if (product.bias) {
    CheckTypeAmong(*product.bias, "biasOptional", std::array{x.type, DType::kFloat32});
    bias = ForEachColumn(*product.bias, "biasOptional", columns, false);
  }
  CheckType(product.y, "y", output_scales ? DType::kInt8 : x.type);
  CheckShape(product.y, "y", {x.shape[0], columns}, "[M, N]");
  CheckWritable(product.y, "y");
  if (product.y.empty()) return;

  MatmulProblem problem = ArrangeProducts(x, weight, product.y, bias);
  problem.weight_scales = std::move(weight_scales);
  problem.output_scales = std::move(output_scales);
  builder.Add(std::move(problem));
}

}  // namespace foothill
