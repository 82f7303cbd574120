#include "api/atb/operation.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/atb/context.h"
#include "api/formats.h"
#include "atb/utils.h"
#include "ops/atb_refusal.h"
#include "runtime/backends.h"
#include "runtime/context.h"

namespace foothill {
namespace {

AtbTensor ReadAtbTensor(const atb::TensorDesc& desc, void* host_data, const AtbOperation::Input& role) {
  constexpr uint64_t kMostBytes = uint64_t{256} << 30;
  const uint64_t rank = desc.shape.dimNum;
  if (rank == 0 || rank > atb::MAX_DIM) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "{} has {} dims, expected 1 to {}", role.name, rank, atb::MAX_DIM);
  }
  const auto type = static_cast<DType>(NumberOf(desc.dtype));
  const int format = NumberOf(desc.format);
  AtbTensor tensor{TensorView::Contiguous(host_data, type, {desc.shape.dims, desc.shape.dims + rank}),
                   format == ACL_FORMAT_FRACTAL_NZ};
  const uint64_t elements = atb::Utils::GetTensorNumel(desc);
  if (elements == 0 || elements > kMostBytes / std::max<int64_t>(SizeOf(type), 1)) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_SIZE, "{} is {}, expected positive dims and at most 256 GiB", role.name,
             ToString(tensor.view.shape));
  }
  if (tensor.nz ? !role.may_be_nz : !IsPlainFormat(format)) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, "{} has format {}, expected ACL_FORMAT_ND{}", role.name, format,
             role.may_be_nz ? " or ACL_FORMAT_FRACTAL_NZ" : "");
  }
  return tensor;
}

void CheckAtbOutput(const AtbTensor& given, const AtbTensor& inferred) {
  CheckAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, [&] {
    CheckType(given.view, "output", inferred.view.type);
    if (given.nz != inferred.nz) Refuse("output has the wrong format, expected {}", inferred.nz ? "FRACTAL_NZ" : "ND");
  });
  CheckAs(atb::ERROR_INVALID_TENSOR_DIM,
          [&] { CheckShape(given.view, "output", inferred.view.shape, "what InferShape gives"); });
}

}  // namespace

void AtbOperation::CheckInputCount(size_t count) const {
  if (count == inputs_.size()) return;
  std::vector<std::string_view> names(inputs_.size());
  std::ranges::transform(inputs_, names.begin(), &Input::name);
  RefuseAs(atb::ERROR_INVALID_IN_TENSOR_NUM, "there are {} input tensors, expected {}: {}", count, names.size(),
           fmt::join(names, ", "));
}

atb::Status AtbOperation::InferShape(const atb::SVector<atb::TensorDesc>& in,
                                     atb::SVector<atb::TensorDesc>& out) const {
  return AtbDoor(name_, [&] {
    CheckInputCount(in.size());
    std::vector<AtbTensor> inputs(in.size());
    for (size_t index = 0; index < in.size(); ++index)
      inputs[index] = ReadAtbTensor(in[index], nullptr, inputs_[index]);
    const AtbTensor output = InferOutput(inputs, Policy::FromSettings(name_));
    atb::TensorDesc desc{static_cast<aclDataType>(output.view.type),
                         output.nz ? ACL_FORMAT_FRACTAL_NZ : ACL_FORMAT_ND,
                         {.dims = {}, .dimNum = output.view.shape.size()}};
    std::ranges::copy(output.view.shape, desc.shape.dims);
    out = {desc};
  });
}

atb::Status AtbOperation::Setup(const atb::VariantPack& pack, uint64_t& workspace_size, atb::Context* context) {
  return AtbDoor(name_, [&] {
    const std::scoped_lock lock(mutex_);
    prepared_.reset();
    CheckInputCount(pack.inTensors.size());
    if (pack.outTensors.size() != 1) {
      RefuseAs(atb::ERROR_INVALID_IN_TENSOR_NUM, "there are {} output tensors, expected 1", pack.outTensors.size());
    }
    std::vector<AtbTensor> inputs;
    std::vector<uint64_t> sizes;
    for (const atb::Tensor& tensor : pack.inTensors) {
      inputs.push_back(ReadAtbTensor(tensor.desc, tensor.hostData, inputs_[inputs.size()]));
      sizes.push_back(atb::Utils::GetTensorSize(tensor));
    }
    const AtbTensor output = ReadAtbTensor(pack.outTensors[0].desc, nullptr, {"output", true});
    sizes.push_back(atb::Utils::GetTensorSize(pack.outTensors[0]));
    const Policy policy = Policy::FromSettings(name_);
    CheckAtbOutput(output, InferOutput(inputs, policy));
    const void* identity = AtbListing<AtbContext>::Find(context, "context").identity();
    PlanBuilder builder(policy, DeviceBackend());
    for (size_t index = 0; index < inputs.size(); ++index) {
      TensorView& view = inputs[index].view;
      if (inputs_[index].on_device) view = builder.Declare(inputs_[index].name, std::move(view), Usage::kRead);
    }
    MakePlan(inputs, builder.Declare("output", output.view, Usage::kWrite), builder);
    prepared_ = Prepared{std::move(builder.plan()), identity, std::move(sizes)};
    workspace_size = prepared_->plan.workspace_bytes;
  });
}

void AtbOperation::Bind(const atb::VariantPack& pack, Prepared& prepared) const {
  if (pack.inTensors.size() != inputs_.size() || pack.outTensors.size() != 1) {
    Refuse("there are {} input and {} output tensors, expected {} and 1 as in Setup", pack.inTensors.size(),
           pack.outTensors.size(), inputs_.size());
  }
  for (size_t index = 0; index < prepared.sizes.size(); ++index) {
    const bool input = index < inputs_.size();
    const atb::Tensor& tensor = input ? pack.inTensors[index] : pack.outTensors[0];
    const std::string_view name = input ? inputs_[index].name : "output";
    if (tensor.dataSize != prepared.sizes[index]) {
      Refuse("{} has dataSize {}, expected the {} bytes of its shape in Setup", name, tensor.dataSize,
             prepared.sizes[index]);
    }
    if (tensor.deviceData == nullptr && tensor.hostData == nullptr) Refuse("{} has no deviceData or hostData", name);
    for (Operand& operand : prepared.plan.operands) {
      if (operand.name == name) operand.view.data = static_cast<std::byte*>(tensor.deviceData);
    }
  }
}

atb::Status AtbOperation::Execute(const atb::VariantPack& pack, uint8_t* workspace, uint64_t workspace_size,
                                  atb::Context* context) {
  return AtbDoor(name_, [&] {
    const std::scoped_lock lock(mutex_);
    if (!prepared_) Refuse("Execute needs a successful Setup first");
    Prepared& prepared = *prepared_;
    AtbContext& found = AtbListing<AtbContext>::Find(context, "context");
    if (found.identity() != prepared.context) Refuse("context is not the one that Setup was given");
    const std::vector<aclrtStream> streams = found.GetExecuteStreams();
    const uint32_t id = stream_id;
    if (id >= streams.size() || streams[id] == nullptr) {
      Refuse("context has no stream with id {}: call SetExecuteStream or SetExecuteStreams", id);
    }

    const atb::ExecuteType type = found.GetExecuteType();
    if (type != atb::EXECUTE_LAUNCH) {
      prepared.bound = false;
      Bind(pack, prepared);
      std::tie(prepared.bound, prepared.workspace, prepared.workspace_size) =
          std::tuple(true, workspace, workspace_size);
    }
    if (type == atb::EXECUTE_PRELAUNCH) return;
    if (!prepared.bound) Refuse("EXECUTE_LAUNCH needs a successful EXECUTE_PRELAUNCH first");
    Submit(prepared.plan, prepared.workspace, prepared.workspace_size, *FindStream(streams[id]));
  });
}

}  // namespace foothill

using namespace foothill;

atb::Status atb::DestroyOperation(Operation* operation) {
  return AtbDoor(__func__, [&] {
    if (operation != nullptr) delete &AtbListing<AtbOperation>::Find(operation, "operation");
  });
}

atb::Status atb::SetExecuteStreamId(Operation* operation, uint32_t streamId) {
  return AtbDoor(__func__, [&] { AtbListing<AtbOperation>::Find(operation, "operation").stream_id = streamId; });
}

uint32_t atb::GetExecuteStreamId(Operation* operation) {
  uint32_t id = 0;
  AtbDoor(__func__, [&] { id = AtbListing<AtbOperation>::Find(operation, "operation").stream_id; });
  return id;
}
