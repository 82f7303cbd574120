// ATB's objects, and the operations that prepare inputs.
#include <cmath>
#include <sstream>

#include "support/atb_call.h"
#include "support/device.h"
#include "support/gate.h"

namespace foothill::test {
namespace {

using Atb = DeviceTest;
using AtbOnEveryPath = DeviceTest;

atb::infer::ElewiseParam CastTo(aclDataType type) {
  atb::infer::ElewiseParam param;
  param.elewiseType = atb::infer::ElewiseParam::ELEWISE_CAST;
  param.outTensorType = type;
  return param;
}

TEST(AtbVector, GrowsPastItsInlinePartUpToALimit) {
  atb::SVector<int> vector = {1, 3};
  vector.insert(1, 2);
  std::ostringstream text;
  text << vector;
  EXPECT_EQ(text.str(), "1,2,3");
  EXPECT_THROW(vector[3], std::out_of_range);
  while (vector.size() < atb::MAX_SVECTOR_SIZE) vector.push_back(vector.at(vector.size() - 3));
  EXPECT_THROW(vector.push_back(0), atb::MaxSizeExceeded);
  atb::SVector<int> copy = vector;
  EXPECT_EQ(copy[254], 3);
  EXPECT_TRUE(copy == vector);
  copy.resize(1);
  copy.resize(2);
  EXPECT_TRUE(copy == (atb::SVector<int>{1, 0}) && copy != vector && copy < vector);
  EXPECT_TRUE(atb::SVector<int>(2, 7) == (atb::SVector<int>{7, 7}));
}

TEST(AtbUtils, MeasureTensors) {
  atb::TensorDesc desc{ACL_FLOAT16, ACL_FORMAT_ND, {{3, 5}, 2}};
  EXPECT_EQ(atb::Utils::GetTensorNumel(desc), 15);
  EXPECT_EQ(atb::Utils::GetTensorSize(atb::Tensor{desc}), 30);
  for (const int64_t dim : {int64_t{0}, int64_t{-1}, INT64_MAX}) {
    desc.shape.dims[0] = dim;
    EXPECT_EQ(atb::Utils::GetTensorSize(desc), 0);
  }
  const float scale = -2;
  uint64_t word = 1;
  atb::Utils::QuantParamConvert(&scale, &word, 1);
  EXPECT_EQ(word, 0xC0000000);
}

TEST_F(Atb, ExecuteHoldsToWhatSetupSaw) {
  AtbCall call(CastTo(ACL_BF16), stream);
  EXPECT_EQ(call.operation->GetName(), "ElewiseOperation");
  EXPECT_EQ(std::pair(call.operation->GetInputNum(), call.operation->GetOutputNum()), std::pair(1U, 1U));
  ASSERT_OK(call.InferShape({DeviceTensor(ACL_FLOAT, {3})}));
  EXPECT_REFUSED(call.Execute(), atb::ERROR_INVALID_PARAM, "Setup first");
  EXPECT_REFUSED(call.operation->Setup(call.pack, call.workspace_size, nullptr), atb::ERROR_INVALID_PARAM, "context");
  ASSERT_OK(call.Setup());

  const atb::VariantPack valid = call.pack;
  const auto expect_refused = [&](const char* text) {
    EXPECT_REFUSED(call.Execute(), atb::ERROR_INVALID_PARAM, text);
    call.pack = valid;
  };
  call.pack.inTensors[0].dataSize = 16;
  expect_refused("x has dataSize 16");
  call.pack.outTensors[0].deviceData = nullptr;
  expect_refused("output has no deviceData");
  call.pack.outTensors.clear();
  expect_refused("0 output tensors");
  ASSERT_OK(atb::SetExecuteStreamId(call.operation, 1));
  expect_refused("no stream with id 1");
  const AtbCall other(CastTo(ACL_BF16), stream);
  EXPECT_REFUSED(call.operation->Execute(valid, nullptr, 0, other.context), atb::ERROR_INVALID_PARAM, "not the one");
  call.pack.outTensors[0].desc.shape.dims[0] = 4;
  EXPECT_REFUSED(call.Setup(), atb::ERROR_INVALID_TENSOR_DIM, "output is [4], expected [3]");
  expect_refused("Setup first");
  EXPECT_TRUE(call.output->Untouched());
}

TEST_F(Atb, ExecuteQueuesOnTheChosenStreamWithNewAddresses) {
  const DeviceTensor later(ACL_FLOAT, {1});
  later.Write({5});
  AtbCall call(CastTo(ACL_BF16), nullptr);
  ASSERT_OK(call.InferShape({DeviceTensor(ACL_FLOAT, {1})}) | call.Setup());
  ASSERT_OK(call.context->SetExecuteStreams({nullptr, stream}) | atb::SetExecuteStreamId(call.operation, 1));
  EXPECT_EQ(atb::GetExecuteStreamId(call.operation), 1);
  call.pack.inTensors[0].deviceData = later.storage();
  Gate gate;
  gate.Hold(stream);
  ASSERT_OK(call.context->SetExecuteType(atb::EXECUTE_LAUNCH));
  EXPECT_REFUSED(call.Execute(), atb::ERROR_INVALID_PARAM, "EXECUTE_PRELAUNCH first");
  ASSERT_OK(call.context->SetExecuteType(atb::EXECUTE_PRELAUNCH) | call.Execute());
  ASSERT_OK(call.context->SetExecuteType(atb::EXECUTE_LAUNCH) | call.Execute());
  delete std::exchange(call.operation, nullptr);
  EXPECT_TRUE(call.output->Untouched());
  gate.Open();
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_EQ(call.output->Read()[0], 5);
}

TEST_F(Atb, BadObjectsAndParametersAreRefused) {
  atb::Context* context = nullptr;
  EXPECT_REFUSED(atb::CreateContext(nullptr), atb::ERROR_INVALID_PARAM, "context is null");
  EXPECT_REFUSED(atb::CreateContext(&context, 127, 32), atb::ERROR_INVALID_PARAM, "hostTilingBlockNum");
  ASSERT_OK(atb::CreateContext(&context, 128, 32));
  ASSERT_OK(atb::DestroyContext(context));
  EXPECT_REFUSED(atb::DestroyContext(context), atb::ERROR_INVALID_PARAM, "not a live");
  EXPECT_OK(atb::DestroyContext(nullptr) | atb::DestroyOperation(nullptr));

  atb::infer::ElewiseParam add;
  add.elewiseType = atb::infer::ElewiseParam::ELEWISE_ADD;
  EXPECT_REFUSED(AtbCall(add, stream).created, atb::ERROR_INVALID_PARAM, "not implemented");
  EXPECT_REFUSED(AtbCall(CastTo(ACL_INT8), stream).created, atb::ERROR_INVALID_PARAM, "not implemented");
  EXPECT_REFUSED(atb::CreateOperation(CastTo(ACL_BF16), nullptr), atb::ERROR_INVALID_PARAM, "operation is null");
  EXPECT_REFUSED(AtbCall(CastTo(ACL_BF16), stream).Run({DeviceTensor(ACL_INT8, {1})}),
                 atb::ERROR_INVALID_TENSOR_INI_MATCH, "x is INT8");
}

TEST_F(AtbOnEveryPath, CastsRoundToNearestEven) {
  Random random(1);
  for (const aclDataType from : {ACL_FLOAT, ACL_FLOAT16, ACL_BF16}) {
    const DeviceTensor input(from, {3, 1777});
    // With 13 bits, many are ties. The exponents reach overflow and the subnormals.
    std::vector<double> values = input.Fill([&] {
      return std::ldexp(random.Between(-8192, 8192), random.OneOf({-146, -36, -13, 3, 115}) + random.Between(-2, 2));
    });
    values[0] = NAN;
    input.Write(values);
    for (const aclDataType to : {ACL_FLOAT, ACL_FLOAT16, ACL_BF16}) {
      AtbCall call(CastTo(to), stream);
      ASSERT_OK(call.Run({input}));
      const std::vector<double> output = call.output->Read();
      EXPECT_TRUE(std::isnan(output[0]));
      for (size_t index = 1; index < values.size(); ++index) ASSERT_EQ(output[index], RoundTo(to, values[index]));
    }
  }
}

TEST_F(Atb, TransdataGoesToNzAndBack) {
  using Param = atb::infer::TransdataParam;
  Random random(2);
  for (const aclDataType type : {ACL_FLOAT16, ACL_BF16, ACL_INT8}) {
    for (const Shape& shape : {Shape{1, 32, 64}, Shape{3, 17, 70}, Shape{2, 1, 5}}) {
      const DeviceTensor plain(type, shape[0] == 1 ? Shape{shape[1], shape[2]} : shape);
      const std::vector<double> values = plain.Fill([&] { return random.Between(-100, 100); });
      const DeviceTensor expected = NzTensor(type, shape, values, 0, type == ACL_INT8 ? 32 : 16);
      AtbCall there(Param{Param::ND_TO_FRACTAL_NZ}, stream);
      ASSERT_OK(there.Run({plain}));
      EXPECT_EQ(there.pack.outTensors[0].desc.format, ACL_FORMAT_FRACTAL_NZ);
      EXPECT_EQ(there.output->shape(), expected.shape());
      EXPECT_EQ(there.output->Read(), expected.Read());

      const AtbArgument fractal(expected, ACL_FORMAT_FRACTAL_NZ);
      AtbCall back(Param{Param::FRACTAL_NZ_TO_ND, {shape[1], shape[2]}}, stream);
      ASSERT_OK(back.Run({fractal}));
      EXPECT_EQ(back.output->Read(), values);
      EXPECT_REFUSED(AtbCall(Param{Param::FRACTAL_NZ_TO_ND, {shape[1] + 16, shape[2]}}, stream).Run({fractal}),
                     atb::ERROR_INVALID_TENSOR_DIM, "outCrops");
    }
  }
}

}  // namespace
}  // namespace foothill::test
