#include "support/matmul_probes.h"

#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_im2col.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_weight_quant_batch_matmul_v2.h"
#include "support/tensor.h"

namespace foothill::test {

std::map<std::string, std::function<bool(aclDataType)>> MatmulProbes() {
  // `plan` gets tensors of one element, by their ranks, and the last two arguments.
  const auto probe = [](const auto& plan) {
    return [plan](aclDataType type) {
      std::vector<DeviceTensor> owners;
      std::vector<aclTensor*> of_rank;
      for (size_t rank = 0; rank <= 3; ++rank) of_rank.push_back(owners.emplace_back(type, Shape(rank, 1)).get());
      uint64_t size = 0;
      aclOpExecutor* executor = nullptr;
      return plan(of_rank, &size, &executor) == 0 && aclDestroyAclOpExecutor(executor) == 0;
    };
  };
  const auto product = [&](auto first_phase, size_t left, size_t right) {
    return probe([=](const auto& x, auto... last) { return first_phase(x[left], x[right], x[right], 0, last...); });
  };
  const auto one = IntArray({1});
  const auto zero = IntArray({0});
  const auto quantised = [](const auto& x, auto... last) {
    return aclnnWeightQuantBatchMatmulV2GetWorkspaceSize(x[2], DeviceTensor(ACL_INT8, {1, 1}).get(), x[1], nullptr,
                                                         nullptr, nullptr, nullptr, 0, x[2], last...);
  };
  const auto prepare = [](const auto& x, auto... last) {
    return aclnnTransMatmulWeightGetWorkspaceSize(x[2], last...);
  };
  const auto convolve = [=](const auto& x, auto... last) {
    return aclnnConvolutionGetWorkspaceSize(x[3], x[3], x[1], one.get(), zero.get(), one.get(), true, zero.get(), 1,
                                            x[3], 0, last...);
  };
  const auto unfold = [=](const auto& x, auto... last) {
    return aclnnIm2colGetWorkspaceSize(x[3], one.get(), one.get(), zero.get(), one.get(), x[2], last...);
  };
  return {{"`aclnnMm`", product(aclnnMmGetWorkspaceSize, 2, 2)},
          {"`aclnnBatchMatMul`", product(aclnnBatchMatMulGetWorkspaceSize, 3, 3)},
          {"`aclnnMatmul`", product(aclnnMatmulGetWorkspaceSize, 2, 3)},
          {"`aclnnMv`", product(aclnnMvGetWorkspaceSize, 2, 1)},
          {"`aclnnWeightQuantBatchMatmulV2`", probe(quantised)},
          {"`aclnnTransMatmulWeight`", probe(prepare)},
          {"`aclnnConvolution`", probe(convolve)},
          {"`aclnnIm2col`", probe(unfold)}};
}

}  // namespace foothill::test
