#include <cmath>
#include <cstring>
#include <numeric>

#include "atb/atb_infer.h"
#include "fuzz/arena.h"

namespace foothill::fuzz {
namespace {

using Attention = atb::infer::SelfAttentionParam;

class AtbCall {
 public:
  explicit AtbCall(Input& input) : input_(input), arena_(input) {}

  void Add(aclDataType type, const Shape& shape, aclFormat format = ACL_FORMAT_ND) {
    atb::TensorDesc desc{type, format, {.dims = {}, .dimNum = shape.size()}};
    std::ranges::copy(shape, desc.shape.dims);
    pack_.inTensors.push_back(TensorOf(desc));
  }

  void AddLengths(const Shape& shape, const Shape& lengths) {
    Add(ACL_INT32, shape);
    atb::Tensor& tensor = pack_.inTensors[pack_.inTensors.size() - 1];
    if (!arena_.Runnable()) return;  // Setup reads this one, so it must be there
    tensor.hostData = tensor.deviceData;
    for (size_t index = 0; index < std::min(lengths.size(), tensor.dataSize / sizeof(int32_t)); ++index) {
      const auto length = static_cast<int32_t>(input_.Hostile(lengths[index]));
      std::memcpy(static_cast<int32_t*>(tensor.hostData) + index, &length, sizeof length);
    }
  }

  template <class Param>
  bool Run(const Param& param) {
    atb::Operation* operation = nullptr;
    if (!Passed(atb::CreateOperation(param, &operation))) return false;
    const std::shared_ptr<atb::Operation> owner(operation, atb::DestroyOperation);
    atb::Context* context = nullptr;
    aclrtStream stream = StreamOf(0);
    Require(atb::CreateContext(&context) == 0 && context->SetExecuteStream(stream) == 0, "a context can be made");
    const std::shared_ptr<atb::Context> context_owner(context, atb::DestroyContext);

    atb::SVector<atb::TensorDesc> inputs;
    atb::SVector<atb::TensorDesc> outputs;
    for (const atb::Tensor& tensor : pack_.inTensors) inputs.push_back(tensor.desc);
    if (!Passed(operation->InferShape(inputs, outputs))) outputs = {inputs[0]};
    pack_.outTensors = {TensorOf(outputs[0])};
    uint64_t size = 0;
    if (!Passed(operation->Setup(pack_, size, context))) return false;
    auto* workspace = static_cast<uint8_t*>(arena_.Workspace(size));
    if (!arena_.Runnable() || !Passed(operation->Execute(pack_, workspace, size, context))) return false;
    Finish(stream);
    return true;
  }

 private:
  static bool Passed(atb::Status status) {
    Require(status != atb::ERROR_INTERNAL_ERROR && status != atb::ERROR_OUT_OF_HOST_MEMORY,
            "an ATB call succeeds, or refuses an argument");
    return status == 0;
  }

  atb::Tensor TensorOf(atb::TensorDesc desc) {
    desc.dtype = input_.HostileEnum(desc.dtype, -1, 63);
    desc.format = input_.HostileEnum(desc.format, -1, 63);
    desc.shape.dimNum = input_.Hostile(static_cast<int64_t>(desc.shape.dimNum));
    const std::span dims(desc.shape.dims, std::min<uint64_t>(desc.shape.dimNum, atb::MAX_DIM));
    for (int64_t& dim : dims) dim = input_.Hostile(dim);
    void* memory = arena_.Memory(desc.dtype, {dims.begin(), dims.end()});
    return {desc, memory, nullptr, atb::Utils::GetTensorSize(desc)};
  }

  Input& input_;
  Arena arena_;
  atb::VariantPack pack_;
};

// One family of features at a time, since few of them combine.
Attention AttentionParam(Input& input) {
  Attention param;
  param.calcType = input.HostileEnum(Attention::PA_ENCODER, -1, 6);
  param.kvHeadNum = static_cast<int32_t>(input.Between(1, 2));
  param.headNum = param.kvHeadNum * static_cast<int32_t>(input.Between(1, 3));
  param.qkScale = input.OneOf({0.125F, 0.125F, 0.0F, -1e30F, NAN});
  param.maskType = static_cast<Attention::MaskType>(input.Between(0, 8));
  const bool windowed = param.maskType >= Attention::MASK_TYPE_SLIDING_WINDOW_NORM;
  if (windowed) param.windowSize = input.OneIn(4) ? input.Extreme(1) : input.Between(1, 200);
  param.isTriuMask = param.maskType != 0 && input.OneIn(2) ? 1 : 0;
  if (!windowed) param.kernelType = Attention::KERNELTYPE_HIGH_PRECISION;
  switch (input.Between(0, 5)) {
    case 1: param.quantType = input.OneOf({Attention::TYPE_QUANT_QKV_OFFLINE, Attention::TYPE_QUANT_QKV_ONLINE}); break;
    case 2: param.scaleType = Attention::SCALE_TYPE_LOGN; break;
    case 3: param.mlaVHeadSize = input.Between(1, 16); break;
    case 4:
      param.inputLayout = atb::infer::TYPE_BNSD;
      param.kernelType = input.OneOf({Attention::KERNELTYPE_DEFAULT, Attention::KERNELTYPE_EXP_M8V2});
      if (param.kernelType == Attention::KERNELTYPE_DEFAULT)
        param.maskType = {}, param.isTriuMask = param.windowSize = 0;
      break;
    default: break;
  }
  param.outDataType = input.OneOf({ACL_BF16, ACL_FLOAT16});
  return param;
}

void AddAttentionMask(AtbCall& call, Input& input, const Attention& param, int64_t batch, int64_t longest) {
  const int64_t heads = param.headNum;
  Shape shape = {longest, longest};
  switch (param.maskType) {
    case Attention::MASK_TYPE_UNDEFINED: return;
    case Attention::MASK_TYPE_NORM:
      shape = input.OneOf<Shape>({shape, {batch, longest, longest}, {batch, 1, longest}});
      break;
    case Attention::MASK_TYPE_ALIBI:
      shape = input.OneOf<Shape>({{batch, heads, longest, longest}, {heads, longest, longest}});
      break;
    case Attention::MASK_TYPE_NORM_COMPRESS: shape = {128, 128}; break;
    case Attention::MASK_TYPE_SLIDING_WINDOW_NORM: break;
    case Attention::MASK_TYPE_SLIDING_WINDOW_COMPRESS: shape = {512, 512}; break;
    default: shape = input.OneOf<Shape>({{256, 256}, {heads, longest, 128}});
  }
  if (!input.OneIn(4)) return call.Add(param.outDataType, shape);
  const int64_t planes = std::reduce(shape.begin(), shape.end() - 2, int64_t{1}, std::multiplies());
  call.Add(param.outDataType, {planes, (shape.back() + 15) / 16, (shape.end()[-2] + 15) / 16 * 16, 16},
           ACL_FORMAT_FRACTAL_NZ);
}

}  // namespace

bool FuzzSelfAttention(Input& input) {
  Attention param = AttentionParam(input);
  const int64_t batch = input.Between(1, 3);
  const bool both = input.OneIn(2);
  Shape lengths(2 * batch);
  for (int64_t& length : lengths) length = input.Between(0, input.OneIn(4) ? 270 : 20);
  if (!both) std::copy_n(lengths.begin(), batch, lengths.begin() + batch);
  const int64_t longest = std::ranges::max(lengths);
  const int64_t size = input.OneIn(8) ? input.Between(1, 580) : input.OneOf<int64_t>({32, 64, 17});
  const bool merged = input.OneIn(2);
  const int64_t surplus = input.Between(0, 1);
  const auto shape = [&](int64_t side, int64_t heads, int64_t features) -> Shape {
    if (param.inputLayout == atb::infer::TYPE_BNSD) return {batch, heads, longest, features};
    const int64_t tokens = std::reduce(lengths.begin() + side * batch, lengths.begin() + (side + 1) * batch, surplus);
    return merged ? Shape{tokens, heads * features} : Shape{tokens, heads, features};
  };

  AtbCall call(input);
  const bool int8 = param.quantType != Attention::TYPE_QUANT_UNQUANT;
  const aclDataType type = int8 ? ACL_INT8 : param.outDataType;
  call.Add(type, shape(0, param.headNum, size));
  call.Add(type, shape(1, param.kvHeadNum, size));
  if (param.mlaVHeadSize == 0) call.Add(type, shape(1, param.kvHeadNum, input.OneIn(4) ? input.Between(1, 80) : size));
  AddAttentionMask(call, input, param, batch, longest);
  call.AddLengths(both ? Shape{2, batch} : Shape{batch}, lengths);
  if (param.maskType >= 4 && param.maskType <= 6) call.Add(input.OneOf({ACL_FLOAT, ACL_FLOAT16}), {param.headNum});
  for (const aclDataType scales : {ACL_FLOAT, ACL_INT32, ACL_FLOAT, ACL_INT32}) {
    if (int8) call.Add(scales, {param.headNum});
  }
  if (param.quantType == Attention::TYPE_QUANT_QKV_OFFLINE) call.Add(ACL_FLOAT, {param.headNum});
  if (param.scaleType == Attention::SCALE_TYPE_LOGN) call.Add(input.OneOf({ACL_FLOAT, ACL_FLOAT16}), {longest});

  for (int32_t* number : {&param.headNum, &param.kvHeadNum}) *number = static_cast<int32_t>(input.Hostile(*number));
  for (uint32_t* number : {&param.isTriuMask, &param.mlaVHeadSize, &param.windowSize}) *number = input.Hostile(*number);
  param.maskType = input.HostileEnum(param.maskType, -2, 12);
  param.quantType = input.HostileEnum(param.quantType, -2, 6);
  param.kernelType = input.HostileEnum(param.kernelType, -2, 6);
  return call.Run(param);
}

bool FuzzCast(Input& input) {
  atb::infer::ElewiseParam param;
  param.elewiseType = input.HostileEnum(atb::infer::ElewiseParam::ELEWISE_CAST, -1, 30);
  const auto types = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_INT32, ACL_INT64, ACL_INT8};
  param.outTensorType = input.HostileEnum(input.OneOf(types), -1, 63);
  AtbCall call(input);
  const Shape shape = {input.Between(1, 40), input.Between(1, 300)};
  call.Add(input.OneOf(types), shape);
  return call.Run(param);
}

bool FuzzTransdata(Input& input) {
  using Transdata = atb::infer::TransdataParam;
  const aclDataType type = input.OneOf({ACL_FLOAT16, ACL_BF16, ACL_INT8});
  const Shape plain = {input.Between(1, 3), input.Between(1, 70), input.Between(1, 70)};
  const int64_t group = type == ACL_INT8 ? 32 : 16;
  Transdata param;
  param.transdataType = input.OneOf({Transdata::ND_TO_FRACTAL_NZ, Transdata::FRACTAL_NZ_TO_ND});
  AtbCall call(input);
  if (param.transdataType == Transdata::ND_TO_FRACTAL_NZ) {
    call.Add(type, plain);
  } else {
    call.Add(type, {plain[0], (plain[2] + group - 1) / group, (plain[1] + 15) / 16 * 16, group}, ACL_FORMAT_FRACTAL_NZ);
    param.outCrops.clear();
    for (const int64_t crop : input.HostileList({plain[1], plain[2]})) param.outCrops.push_back(crop);
  }
  return call.Run(param);
}

}  // namespace foothill::fuzz
