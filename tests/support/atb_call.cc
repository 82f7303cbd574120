#include "support/atb_call.h"

#include "support/device.h"

namespace foothill::test {
namespace {

atb::Tensor DescribeForAtb(aclDataType type, aclFormat format, const Shape& shape) {
  atb::Tensor tensor{{type, format, {.dims = {}, .dimNum = shape.size()}}};
  std::ranges::copy(shape, tensor.desc.shape.dims);
  tensor.dataSize = CountOf(shape) * aclDataTypeSize(type);
  return tensor;
}

}  // namespace

AtbArgument::AtbArgument(const DeviceTensor& device, aclFormat format)
    : tensor(DescribeForAtb(device.type(), format, device.shape())), owner(std::make_shared<DeviceTensor>(device)) {
  tensor.deviceData = device.storage();
}

AtbArgument::AtbArgument(const Shape& shape, const Shape& host_values, aclDataType type)
    : tensor(DescribeForAtb(type, ACL_FORMAT_ND, shape)) {
  const auto values = std::make_shared<std::vector<int32_t>>(host_values.begin(), host_values.end());
  tensor.hostData = values->data();
  owner = values;
}

void AtbCall::CreateContext() {
  EXPECT_OK(atb::CreateContext(&context));
  EXPECT_OK(context->SetExecuteStream(stream_));
}

AtbCall::~AtbCall() { EXPECT_OK(atb::DestroyOperation(operation) | atb::DestroyContext(context)); }

int AtbCall::InferShape(const std::vector<AtbArgument>& inputs) {
  if (created != 0) return created;
  inputs_ = inputs;
  pack.inTensors.clear();
  atb::SVector<atb::TensorDesc> descs;
  atb::SVector<atb::TensorDesc> results;
  for (const AtbArgument& input : inputs) {
    pack.inTensors.push_back(input.tensor);
    descs.push_back(input.tensor.desc);
  }
  if (const int status = operation->InferShape(descs, results); status != 0) return status;
  const atb::TensorDesc& desc = results.at(0);
  output = DeviceTensor(desc.dtype, Shape(desc.shape.dims, desc.shape.dims + desc.shape.dimNum));
  pack.outTensors = {AtbArgument(*output, desc.format).tensor};
  return 0;
}

int AtbCall::Setup() { return operation->Setup(pack, workspace_size, context); }

int AtbCall::Execute() {
  const DeviceTensor workspace(ACL_UINT8, {static_cast<int64_t>(workspace_size)});
  const int status = operation->Execute(pack, static_cast<uint8_t*>(workspace.storage()), workspace_size, context);
  return status != 0 ? status : aclrtSynchronizeStream(stream_);
}

int AtbCall::Run(const std::vector<AtbArgument>& inputs) {
  int status = InferShape(inputs);
  if (status == 0) status = Setup();
  return status != 0 ? status : Execute();
}

DeviceTensor NzTensor(aclDataType type, const Shape& shape, const std::vector<double>& values, double padding,
                      int64_t group) {
  const int64_t groups = (shape[2] + group - 1) / group;
  const int64_t rows = (shape[1] + 15) / 16 * 16;
  DeviceTensor tensor(type, {shape[0], groups, rows, group});
  std::vector<double> stored(CountOf(tensor.shape()), padding);
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    const int64_t column = index % shape[2];
    const int64_t row = index / shape[2] % shape[1];
    const int64_t plane = index / shape[2] / shape[1];
    stored[((plane * groups + column / group) * rows + row) * group + column % group] = values[index];
  }
  tensor.Write(stored);
  return tensor;
}

}  // namespace foothill::test
