// A valid call of each operator on rows, for the fuzzer, the support table and the tests of refusals.
//
// A Maker offers Tensor(type, shape), Array(values) and Scalar() for the handles, Size() for a dim, Choice(low, high)
// for an option, and Number(value) for what the shapes have settled. The fuzzer's may damage any of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "aclnnop_headers.h"

namespace foothill::test {

inline constexpr std::array kRowCallNames = {"aclnnReduceSum",
                                             "aclnnMean",
                                             "aclnnNorm",
                                             "aclnnArgMax",
                                             "aclnnCumsum",
                                             "aclnnArgsort",
                                             "aclnnSoftmax",
                                             "aclnnLogSoftmax",
                                             "aclnnSoftmaxCrossEntropyWithLogits",
                                             "aclnnRmsNorm",
                                             "aclnnAddRmsNorm",
                                             "aclnnLayerNorm",
                                             "aclnnLayerNormWithImplMode",
                                             "aclnnGroupNorm",
                                             "aclnnSwiGlu",
                                             "aclnnGeGluV3",
                                             "aclnnRotaryPositionEmbedding",
                                             "aclnnTriangularSolve",
                                             "aclnnAvgPool2d",
                                             "aclnnMaxPool",
                                             "aclnnUpsampleNearest2d"};

struct PlannedRowCall {
  aclnnStatus (*launch)(void*, uint64_t, aclOpExecutor*, aclrtStream) = nullptr;
  aclnnStatus status = 0;
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
};

template <class Maker>
PlannedRowCall PlanRowCall(std::string_view name, aclDataType type, Maker& make) {
  using Dims = std::vector<int64_t>;
  Dims shape(4);
  std::ranges::generate(shape, [&] { return make.Size(); });
  const auto times = [](int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); };
  const int64_t axis = make.Choice(0, 3);
  const auto with = [&](int64_t place, int64_t size) {
    Dims changed = shape;
    changed[place] = size;
    return changed;
  };
  const auto of = [&](const Dims& dims) { return make.Tensor(type, dims); };
  const auto whole = [&] { return of(shape); };
  const auto reduced = [&] { return of(with(axis, 1)); };
  const auto dim = [&] { return make.Number(axis); };
  const auto flag = [&] { return make.Choice(0, 1) != 0; };
  const auto weights = [&] { return of({shape[3]}); };
  const auto statistic = [&] { return make.Tensor(ACL_FLOAT, with(3, 1)); };
  const Dims table = {shape[0], shape[1]};
  const Dims square = with(3, shape[2]);
  const Dims quartered = with(3, times(shape[3], 4));
  const Dims angles = {1, shape[1], 1, quartered[3]};

  PlannedRowCall call;
#define FOOTHILL_ROW_CALL(operator_name, ...)                                                      \
  if (name == "aclnn" #operator_name) {                                                            \
    call.launch = aclnn##operator_name;                                                            \
    call.status = aclnn##operator_name##GetWorkspaceSize(__VA_ARGS__, &call.size, &call.executor); \
  }
  FOOTHILL_ROW_CALL(ReduceSum, whole(), make.Array({axis}), true, type, reduced())
  FOOTHILL_ROW_CALL(Mean, whole(), make.Array({}), false, type, of({}))
  FOOTHILL_ROW_CALL(Norm, whole(), make.Scalar(), make.Array({axis}), true, reduced())
  FOOTHILL_ROW_CALL(ArgMax, whole(), dim(), true, make.Tensor(ACL_INT32, with(axis, 1)))
  FOOTHILL_ROW_CALL(Cumsum, whole(), dim(), type, whole())
  FOOTHILL_ROW_CALL(Argsort, whole(), dim(), flag(), make.Tensor(ACL_INT64, shape))
  FOOTHILL_ROW_CALL(Softmax, whole(), dim(), whole())
  FOOTHILL_ROW_CALL(LogSoftmax, whole(), dim(), whole())
  FOOTHILL_ROW_CALL(SoftmaxCrossEntropyWithLogits, of(table), of(table), of({shape[0]}), of(table))
  FOOTHILL_ROW_CALL(RmsNorm, whole(), weights(), 1e-6, whole(), statistic())
  FOOTHILL_ROW_CALL(AddRmsNorm, whole(), whole(), weights(), 0, whole(), statistic(), whole())
  FOOTHILL_ROW_CALL(LayerNorm, whole(), make.Array({shape[3]}), weights(), weights(), 1e-5, whole(), statistic(),
                    statistic())
  FOOTHILL_ROW_CALL(LayerNormWithImplMode, whole(), make.Array(shape), nullptr, nullptr, -1, whole(), nullptr, nullptr,
                    static_cast<int32_t>(make.Choice(0, 2)))
  FOOTHILL_ROW_CALL(GroupNorm, of(with(1, 6)), of({6}), of({6}), make.Number(shape[0]), make.Number(6),
                    make.Number(times(shape[2], shape[3])), make.Number(3), 1e-5, of(with(1, 6)), of({shape[0], 3}),
                    of({shape[0], 3}))
  FOOTHILL_ROW_CALL(SwiGlu, of(with(axis, times(shape[axis], 2))), dim(), whole())
  FOOTHILL_ROW_CALL(GeGluV3, of(with(axis, times(shape[axis], 2))), dim(), make.Number(make.Choice(0, 1)), flag(),
                    whole(), whole())
  FOOTHILL_ROW_CALL(RotaryPositionEmbedding, of(quartered), of(angles), of(angles), make.Number(make.Choice(0, 3)),
                    of(quartered))
  FOOTHILL_ROW_CALL(TriangularSolve, whole(), of(square), flag(), flag(), flag(), whole(), of(square))
  FOOTHILL_ROW_CALL(AvgPool2d, whole(), make.Array({3, 5}), make.Array({1}), make.Array({1, 2}), flag(), flag(),
                    make.Number(0), static_cast<int8_t>(make.Choice(0, 3)), whole())
  FOOTHILL_ROW_CALL(MaxPool, whole(), make.Array({2}), make.Array({1, 1}), make.Number(0), make.Array({1, 0, 0, 1}),
                    make.Array({1}), make.Choice(0, 1), whole())
  FOOTHILL_ROW_CALL(UpsampleNearest2d, whole(), make.Array({7, shape[2]}), of({shape[0], shape[1], 7, shape[2]}))
#undef FOOTHILL_ROW_CALL
  return call;
}

}  // namespace foothill::test
