#include <array>

#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_im2col.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_weight_quant_batch_matmul_v2.h"
#include "fuzz/arena.h"

namespace foothill::fuzz {
namespace {

aclTensor* FloatsOfAnyType(Input& input, Arena& arena, const Shape& shape) {
  return arena.Tensor(input.OneOf({ACL_FLOAT16, ACL_BF16, ACL_FLOAT}), shape);
}

int64_t MatrixDim(Input& input) { return input.Hostile(input.Between(1, input.OneIn(4) ? 140 : 12)); }

// The spatial axes of an image and its windows, which agree unless a number turns hostile.
struct HostileWindows {
  HostileWindows(Input& input, int64_t axes) {
    for (int64_t axis = 0; axis < axes; ++axis) {
      for (Shape* values : {&windows, &taps, &stride, &dilation}) values->push_back(input.Between(1, 4));
      const int64_t reach = (windows.back() - 1) * stride.back() + (taps.back() - 1) * dilation.back() + 1;
      padding.push_back(input.Between(0, (reach - 1) / 2));
      image.push_back(reach - 2 * padding.back());
      // Neither changes a shape where it is not used.
      if (windows.back() == 1 && input.OneIn(4)) stride.back() = input.Extreme(1);
      if (taps.back() == 1 && input.OneIn(4)) dilation.back() = input.Extreme(1);
    }
  }

  static Shape After(int64_t first, int64_t second, Shape dims) {
    dims.insert(dims.begin(), {first, second});
    return dims;
  }

  Shape image, windows, taps, stride, dilation, padding;
};

}  // namespace

bool FuzzMatmul(Input& input) {
  Arena arena(input);
  const int64_t kind = input.Between(0, 3);
  Shape out(kind == 3 ? input.Between(0, 6) : kind == 2 ? 1 : 0);
  for (int64_t& size : out) size = input.Hostile(input.Between(1, 2));
  std::array sides = {out, out};
  for (int64_t& size : sides[input.Between(0, 1)]) size = input.OneIn(2) ? 1 : size;
  const Shape dims = {MatrixDim(input), MatrixDim(input), MatrixDim(input)};
  sides[0].insert(sides[0].end(), {dims[0], dims[1]});
  sides[1].push_back(dims[1]);
  out.push_back(dims[0]);
  for (Shape* shape : {&sides[1], &out}) shape->insert(shape->end(), kind == 0 ? 0 : 1, dims[2]);

  Planned plan;
  const auto call = [&](auto first_phase, Planned::SecondPhase* launch) {
    const std::array tensors = {FloatsOfAnyType(input, arena, sides[0]), FloatsOfAnyType(input, arena, sides[1]),
                                FloatsOfAnyType(input, arena, out)};
    const auto math = static_cast<int8_t>(input.Hostile(2));
    return plan.Launch(first_phase(tensors[0], tensors[1], tensors[2], math, &plan.size, &plan.executor), launch,
                       arena);
  };
  if (kind < 2) return kind == 0 ? call(aclnnMvGetWorkspaceSize, aclnnMv) : call(aclnnMmGetWorkspaceSize, aclnnMm);
  return kind == 2 ? call(aclnnBatchMatMulGetWorkspaceSize, aclnnBatchMatMul)
                   : call(aclnnMatmulGetWorkspaceSize, aclnnMatmul);
}

bool FuzzQuantisedMatmul(Input& input) {
  Arena arena(input);
  Planned plan;
  const aclDataType type = input.OneOf({ACL_FLOAT16, ACL_BF16});
  const aclDataType stored = input.OneOf({ACL_INT8, ACL_INT4, ACL_INT32});
  const int64_t rows = MatrixDim(input);
  const int64_t depth = input.Between(1, 300);
  const int64_t columns = input.Between(1, 10) * (stored == ACL_INT32 ? 8 : 7);
  aclTensor* const weight = arena.Tensor(stored, {depth, stored == ACL_INT32 ? columns / 8 : columns});
  if (input.OneIn(8)) {
    Accepted(aclnnCalculateMatmulWeightSizeV2(arena.Array({rows, input.Extreme(depth)}),
                                              input.HostileEnum(type, -1, 63), &plan.size));
    return plan.Launch(aclnnTransMatmulWeightGetWorkspaceSize(weight, &plan.size, &plan.executor),
                       aclnnTransMatmulWeight, arena);
  }
  const int64_t group = 32 * input.Between(0, depth / 32);
  const Shape scales = {group == 0 ? 1 : (depth + group - 1) / group, columns};
  const bool to_bytes = input.OneIn(4);
  const auto if_so = [&](bool present, aclDataType own, const Shape& shape) {
    return present ? arena.Tensor(own, shape) : nullptr;
  };
  const std::array tensors = {arena.Tensor(type, {rows, depth}),
                              arena.Tensor(type, scales),
                              if_so(input.OneIn(4), type, scales),
                              if_so(to_bytes, ACL_FLOAT, {columns}),
                              if_so(to_bytes && input.OneIn(2), ACL_FLOAT, {1}),
                              if_so(input.OneIn(2), ACL_FLOAT, {columns}),
                              arena.Tensor(to_bytes ? ACL_INT8 : type, {rows, columns})};
  return plan.Launch(aclnnWeightQuantBatchMatmulV2GetWorkspaceSize(
                         tensors[0], weight, tensors[1], tensors[2], tensors[3], tensors[4], tensors[5],
                         static_cast<int>(input.Hostile(group)), tensors[6], &plan.size, &plan.executor),
                     aclnnWeightQuantBatchMatmulV2, arena);
}

bool FuzzConvolution(Input& input) {
  Arena arena(input);
  Planned plan;
  const bool unfolds = input.OneIn(4);
  const HostileWindows space(input, unfolds ? 2 : input.Between(1, 3));
  const auto after = HostileWindows::After;
  const int64_t batch = input.Hostile(input.Between(1, 2));
  const int64_t groups = input.Between(1, 3);
  const Shape channels = {input.Between(1, 3), input.Between(1, 3)};  // of a group, in the image and in the windows
  const aclDataType type = input.OneOf({ACL_FLOAT16, ACL_FLOAT});
  aclTensor* const image = arena.Tensor(type, after(batch, groups * channels[0], space.image));
  const std::array arrays = {arena.Array(space.stride), arena.Array(space.padding), arena.Array(space.dilation),
                             arena.Array(unfolds ? space.taps : Shape{0})};
  if (unfolds) {
    aclTensor* const out = arena.Tensor(
        type, {batch, groups * channels[0] * space.taps[0] * space.taps[1], space.windows[0] * space.windows[1]});
    return plan.Launch(
        aclnnIm2colGetWorkspaceSize(image, arrays[3], arrays[2], arrays[1], arrays[0], out, &plan.size, &plan.executor),
        aclnnIm2col, arena);
  }
  const bool transposed = input.OneIn(2);
  const std::array tensors = {FloatsOfAnyType(input, arena, after(groups * channels[1], channels[0], space.taps)),
                              FloatsOfAnyType(input, arena, {groups * channels[transposed ? 0 : 1]}),
                              FloatsOfAnyType(input, arena, after(batch, groups * channels[1], space.windows))};
  return plan.Launch(
      aclnnConvolutionGetWorkspaceSize(transposed ? tensors[2] : image, tensors[0], tensors[1], arrays[0], arrays[1],
                                       arrays[2], transposed, arrays[3], input.Hostile(groups),
                                       transposed ? image : tensors[2], 0, &plan.size, &plan.executor),
      aclnnConvolution, arena);
}

}  // namespace foothill::fuzz
