#include "ops/transdata/transdata.h"

#include <algorithm>

#include "api/atb/operation.h"
#include "atb/infer_op_params.h"
#include "ops/atb_refusal.h"

namespace foothill {
namespace {

class TransdataOperation final : public AtbOperation {
 public:
  using Param = atb::infer::TransdataParam;
  static constexpr std::string_view kName = "TransdataOperation";

  explicit TransdataOperation(const Param& param)
      : AtbOperation(kName, {{"x", param.transdataType == Param::FRACTAL_NZ_TO_ND}}),
        to_nz_(param.transdataType == Param::ND_TO_FRACTAL_NZ),
        crops_(param.outCrops.begin(), param.outCrops.end()) {
    if (to_nz_) return;
    if (param.transdataType != Param::FRACTAL_NZ_TO_ND) {
      Refuse("transdataType is {}, expected FRACTAL_NZ_TO_ND or ND_TO_FRACTAL_NZ",
             static_cast<int>(param.transdataType));
    }
    if (crops_.size() != 2 || std::ranges::min(crops_) <= 0) {
      Refuse("outCrops is {}, expected the rows and the columns of the result", ToString(crops_));
    }
  }

 private:
  AtbTensor InferOutput(const std::vector<AtbTensor>& inputs, const Policy& /*policy*/) const override {
    if (to_nz_) return {InferNz(inputs[0].view), true};
    if (!inputs[0].nz) RefuseAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, "x is ND, expected ACL_FORMAT_FRACTAL_NZ");
    return {InferNd(inputs[0].view, crops_)};
  }

  void MakePlan(const std::vector<AtbTensor>& inputs, const TensorView& output, PlanBuilder& builder) const override {
    PlanTransdata(inputs[0].view, output, to_nz_, builder);
  }

  const bool to_nz_;
  const Dims crops_;
};

}  // namespace
}  // namespace foothill

template <>
atb::Status atb::CreateOperation(const infer::TransdataParam& opParam, Operation** operation) {
  return foothill::CreateAtbOperation<foothill::TransdataOperation>(opParam, operation);
}
