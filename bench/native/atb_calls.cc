// ATB's interface is C++, so ctypes reaches it through these.
#include <algorithm>
#include <span>

#include "atb/atb_infer.h"

namespace {

// Mirrored in bench/atb.py.
struct BenchTensor {
  void* data;
  const int64_t* dims;
  int32_t rank;
  int32_t type;
};

struct BenchAttention {
  atb::Context* context = nullptr;
  atb::Operation* operation = nullptr;
  atb::VariantPack pack;
};

}  // namespace

// The last tensor is the output. Returns null if the parameters are refused.
extern "C" void* CreateSelfAttention(int heads, int kv_heads, float scale, int mask_type, int window, int quant_type,
                                     const void* tensors, int count, aclrtStream stream) {
  using Param = atb::infer::SelfAttentionParam;
  Param param;
  param.calcType = Param::PA_ENCODER;
  param.headNum = heads;
  param.kvHeadNum = kv_heads;
  param.qkScale = scale;
  param.maskType = static_cast<Param::MaskType>(mask_type);
  param.isTriuMask = mask_type >= Param::MASK_TYPE_NORM_COMPRESS ? 1 : 0;
  param.windowSize = window;
  param.quantType = static_cast<Param::QuantType>(quant_type);
  param.outDataType = ACL_BF16;
  BenchAttention call;
  if (atb::CreateOperation(param, &call.operation) != 0 || atb::CreateContext(&call.context) != 0) return nullptr;
  call.context->SetExecuteStream(stream);
  for (const BenchTensor& given : std::span(static_cast<const BenchTensor*>(tensors), count)) {
    atb::Tensor tensor{{static_cast<aclDataType>(given.type), ACL_FORMAT_ND, {}}, given.data, given.data};
    tensor.desc.shape.dimNum = given.rank;
    std::copy_n(given.dims, given.rank, tensor.desc.shape.dims);
    tensor.dataSize = atb::Utils::GetTensorSize(tensor);
    (call.pack.inTensors.size() < call.operation->GetInputNum() ? call.pack.inTensors : call.pack.outTensors)
        .push_back(tensor);
  }
  return new BenchAttention(call);
}

// Setup, Execute and the wait. The CPU needs no workspace.
extern "C" int RunSelfAttention(void* handle) {
  const BenchAttention& call = *static_cast<BenchAttention*>(handle);
  uint64_t workspace_size = 0;
  int status = call.operation->Setup(call.pack, workspace_size, call.context);
  if (status == 0) status = call.operation->Execute(call.pack, nullptr, 0, call.context);
  return status != 0 ? status : aclrtSynchronizeStream(call.context->GetExecuteStream());
}

extern "C" void DestroySelfAttention(void* handle) {
  const std::unique_ptr<BenchAttention> call(static_cast<BenchAttention*>(handle));
  atb::DestroyOperation(call->operation);
  atb::DestroyContext(call->context);
}
