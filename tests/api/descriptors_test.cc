// Tensors, scalars, arrays, lists and executors.
#include <array>

#include "aclnnop/aclnn_block_sparse_attention.h"
#include "support/block_sparse_call.h"
#include "support/device.h"

namespace foothill::test {
namespace {

Shape DimsFrom(aclnnStatus (*get)(const aclTensor*, int64_t**, uint64_t*), const aclTensor* tensor) {
  int64_t* dims = nullptr;
  uint64_t count = 0;
  EXPECT_OK(get(tensor, &dims, &count));
  Shape copy(dims, dims + count);
  delete[] dims;
  return copy;
}

TEST(Descriptors, ATensorKeepsACopyOfItsDescription) {
  Shape dims = {2, 3, 4};
  int64_t storage = 100;
  aclTensor* tensor = aclCreateTensor(dims.data(), 3, ACL_BF16, nullptr, 5, ACL_FORMAT_NCL, &storage, 1, &storage);
  dims[0] = 9;
  int64_t offset = 0;
  aclFormat format{};
  aclDataType type{};
  void* address = nullptr;
  EXPECT_EQ(DimsFrom(aclGetViewShape, tensor), (Shape{2, 3, 4}));
  EXPECT_EQ(DimsFrom(aclGetViewStrides, tensor), (Shape{12, 4, 1}));
  EXPECT_EQ(DimsFrom(aclGetStorageShape, tensor), Shape{100});
  EXPECT_OK(aclGetViewOffset(tensor, &offset) | aclGetFormat(tensor, &format) | aclGetDataType(tensor, &type) |
            aclGetRawTensorAddr(tensor, &address));
  EXPECT_EQ(std::tuple(offset, format, type, address), std::tuple(5, ACL_FORMAT_NCL, ACL_BF16, &storage));

  ASSERT_OK(aclInitTensor(tensor, dims.data(), 1, ACL_INT8, &dims[1], 0, ACL_FORMAT_ND, nullptr, 0, nullptr));
  EXPECT_EQ(DimsFrom(aclGetViewShape, tensor), Shape{9});
  EXPECT_EQ(DimsFrom(aclGetViewStrides, tensor), Shape{3});
  EXPECT_REFUSED(aclGetViewOffset(tensor, nullptr), ACLNN_ERR_PARAM_NULLPTR, "offset is null");
  EXPECT_OK(aclDestroyTensor(tensor));
  EXPECT_REFUSED(aclDestroyTensor(tensor), ACLNN_ERR_PARAM_INVALID, "not a live");
  EXPECT_OK(aclDestroyTensor(nullptr));
  EXPECT_EQ(aclCreateTensor(nullptr, 1, ACL_BF16, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr), nullptr);
}

TEST(Descriptors, ArraysKnowTheirSizesAndListsOwnTheirMembers) {
  std::array floats = {1.0F, 2.0F, 3.0F};
  const std::array bools = {true, false};
  const aclScalar* scalar = aclCreateScalar(floats.data(), ACL_FLOAT);
  const aclTensor* tensor = aclCreateTensor(nullptr, 0, ACL_BF16, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr);
  const auto* float_array = aclCreateFloatArray(floats.data(), 3);
  const auto* bool_array = aclCreateBoolArray(bools.data(), 2);
  const auto* scalars = aclCreateScalarList(&scalar, 1);
  const auto* tensors = aclCreateTensorList(&tensor, 1);
  std::array<uint64_t, 5> sizes{};
  EXPECT_OK(aclGetIntArraySize(IntArray({1, 2, 3, 4}).get(), sizes.data()) |
            aclGetFloatArraySize(float_array, &sizes[1]) | aclGetBoolArraySize(bool_array, &sizes[2]) |
            aclGetScalarListSize(scalars, &sizes[3]) | aclGetTensorListSize(tensors, &sizes[4]));
  EXPECT_EQ(sizes, (std::array<uint64_t, 5>{4, 3, 2, 1, 1}));
  EXPECT_OK(aclDestroyFloatArray(float_array) | aclDestroyBoolArray(bool_array) | aclDestroyScalarList(scalars) |
            aclDestroyTensorList(tensors));
  EXPECT_REFUSED(aclDestroyScalar(scalar), ACLNN_ERR_PARAM_INVALID, "not a live");
  EXPECT_REFUSED(aclDestroyTensor(tensor), ACLNN_ERR_PARAM_INVALID, "not a live");
  EXPECT_EQ(aclCreateScalar(nullptr, ACL_FLOAT), nullptr);
}

class Executors : public DeviceTest {
 protected:
  void SetUp() override { ASSERT_OK(call.Plan(&bytes, &executor)); }
  int Launch() const { return LaunchAndWait(aclnnBlockSparseAttention, bytes, executor, stream); }

  BlockSparseCall call = BlockSparseCall::Ones(1, 2, 3);
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
};

TEST_F(Executors, ServeOneLaunch) {
  call.value->Fill([] { return 3; });  // the first phase reads no data
  ASSERT_OK(Launch());
  EXPECT_THAT(call.output->Read(), testing::Each(3.0));
  EXPECT_REFUSED(Launch(), ACLNN_ERR_PARAM_INVALID, "spent");
}

TEST_F(Executors, RepeatWithNewAddresses) {
  ASSERT_OK(aclSetAclOpExecutorRepeatable(executor));
  ASSERT_OK(Launch());
  const DeviceTensor value(ACL_FLOAT16, call.value->shape());
  const DeviceTensor output(ACL_FLOAT16, call.output->shape());
  value.Fill([] { return 5; });
  ASSERT_OK(aclSetInputTensorAddr(executor, 2, call.value->get(), value.storage()));
  ASSERT_OK(AclSetOutputTensorAddr(executor, 0, call.output->get(), output.storage()));
  ASSERT_OK(Launch());
  EXPECT_THAT(call.output->Read(), testing::Each(1.0));
  EXPECT_THAT(output.Read(), testing::Each(5.0));

  EXPECT_REFUSED(aclSetTensorAddr(executor, 8, value.get(), nullptr), ACLNN_ERR_PARAM_INVALID, "index is 8");
  EXPECT_REFUSED(aclSetInputTensorAddr(executor, 4, value.get(), nullptr), ACLNN_ERR_PARAM_INVALID, "was null");
  EXPECT_REFUSED(aclSetTensorAddr(executor, 0, nullptr, nullptr), ACLNN_ERR_INNER_NULLPTR, "tensor is null");
  ASSERT_OK(aclSetInputTensorAddr(executor, 2, call.value->get(), nullptr));
  EXPECT_REFUSED(Launch(), ACLNN_ERR_PARAM_NULLPTR, "value has a null data address");
  ASSERT_OK(aclDestroyAclOpExecutor(executor));
  EXPECT_REFUSED(Launch(), ACLNN_ERR_PARAM_INVALID, "not a live");
  EXPECT_REFUSED(aclDestroyAclOpExecutor(nullptr), ACLNN_ERR_INNER_NULLPTR, "executor is null");
}

}  // namespace
}  // namespace foothill::test
