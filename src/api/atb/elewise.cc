#include "api/atb/operation.h"
#include "api/formats.h"
#include "atb/infer_op_params.h"
#include "ops/atb_refusal.h"

namespace foothill {
namespace {

constexpr bool IsCastable(DType type) { return IsHalf(type) || type == DType::kFloat32; }

class ElewiseOperation final : public AtbOperation {
 public:
  static constexpr std::string_view kName = "ElewiseOperation";

  explicit ElewiseOperation(const atb::infer::ElewiseParam& param)
      : AtbOperation(kName, {{"x", true}}), type_(static_cast<DType>(NumberOf(param.outTensorType))) {
    if (param.elewiseType != atb::infer::ElewiseParam::ELEWISE_CAST) {
      Refuse("elewiseType {} is not implemented: only ELEWISE_CAST (1) is", static_cast<int>(param.elewiseType));
    }
    if (!IsCastable(type_)) {
      Refuse("a cast to outTensorType {} is not implemented: only FLOAT, FLOAT16 and BF16 are", NameOf(type_));
    }
    CheckReservedBytes(param.quantParam.rsv, "quantParam.rsv");
    CheckReservedBytes(param.mulsParam.rsv, "mulsParam.rsv");
  }

 private:
  AtbTensor InferOutput(const std::vector<AtbTensor>& inputs, const Policy& /*policy*/) const override {
    AtbTensor tensor = inputs[0];
    if (!IsCastable(tensor.view.type)) {
      RefuseAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, "x is {}, expected FLOAT, FLOAT16 or BF16",
               NameOf(tensor.view.type));
    }
    tensor.view.type = type_;
    return tensor;
  }

  void MakePlan(const std::vector<AtbTensor>& inputs, const TensorView& output, PlanBuilder& builder) const override {
    builder.Add(ConvertProblem{output, inputs[0].view});
  }

  const DType type_;
};

}  // namespace
}  // namespace foothill

template <>
atb::Status atb::CreateOperation(const infer::ElewiseParam& opParam, Operation** operation) {
  return foothill::CreateAtbOperation<foothill::ElewiseOperation>(opParam, operation);
}
