// Slots, tensor lists and in-place operands, on an operator that exists only here: it copies a list of tensors to a
// list.
#include <gmock/gmock.h>

#include <array>

#include "acl/acl.h"
#include "api/aclnn/executor.h"

namespace foothill {
namespace {

TEST(Slots, OffsetsOfEitherSignSurviveBinding) {
  std::array<std::byte, 9> memory{};
  const std::array<std::byte*, 2> addresses{nullptr, &memory[4]};
  const std::byte* before = SlotAddress(1) - 4;
  std::byte* after = SlotAddress(1) + 4;
  std::byte* absent = nullptr;
  Binder{addresses}(before, after, absent);
  EXPECT_EQ(before, &memory.front());
  EXPECT_EQ(after, &memory.back());
  EXPECT_EQ(absent, nullptr);
  EXPECT_EQ(SlotOf(SlotAddress(kMostSlots - 1) - kLargestTensor), kMostSlots - 1);
  EXPECT_EQ(SlotOf(SlotAddress(0) + (kLargestTensor - 1)), 0);
}

class ListOperator : public testing::Test {
 protected:
  static constexpr std::string_view kName = "aclnnCopyLists";

  ListOperator() {
    EXPECT_EQ(aclrtSetDevice(0), ACL_SUCCESS);
    EXPECT_EQ(aclrtCreateStream(&stream_), ACL_SUCCESS);
    uint64_t workspace = 0;
    const auto plan = [&](OperatorCall& call) {
      call.Tensor(nullptr, "absent");
      const auto sources = call.TensorList(from, "from").value();
      const auto targets = call.TensorList(to, "to", Usage::kUpdate).value();
      for (size_t index = 0; index < sources.size(); ++index) call.Add(CopyProblem{targets[index], sources[index]});
    };
    EXPECT_EQ(PlanOperator(kName, &workspace, &executor, plan), 0);
    aclSetAclOpExecutorRepeatable(executor);
  }

  ~ListOperator() override {
    aclDestroyAclOpExecutor(executor);
    aclDestroyTensorList(from);
    aclDestroyTensorList(to);
    aclrtDestroyStream(stream_);
    aclrtResetDevice(0);
  }

  aclTensorList* ListOfTwo(size_t first) {
    for (const size_t index : {first, first + 1}) {
      tensors[index] = aclCreateTensor(nullptr, 0, ACL_INT32, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, &values[index]);
    }
    return aclCreateTensorList(&tensors[first], 2);
  }

  void RunOnce() {
    ASSERT_EQ(LaunchOperator(kName, nullptr, 0, executor, stream_), 0);
    ASSERT_EQ(aclrtSynchronizeStream(stream_), ACL_SUCCESS);
  }

  std::array<int32_t, 6> values{1, 2, 0, 0, 5, 0};
  std::array<aclTensor*, 4> tensors{};
  aclTensorList* from = ListOfTwo(0);
  aclTensorList* to = ListOfTwo(2);
  aclOpExecutor* executor = nullptr;

 private:
  aclrtStream stream_ = nullptr;
};

TEST_F(ListOperator, MembersAreBoundAndRebound) {
  RunOnce();
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 1, 2, 5, 0));
  ASSERT_EQ(aclSetDynamicInputTensorAddr(executor, 1, 1, from, &values[4]), 0);
  ASSERT_EQ(aclSetDynamicOutputTensorAddr(executor, 0, 0, to, &values[5]), 0);
  RunOnce();
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 1, 5, 5, 1));
}

TEST_F(ListOperator, TensorIndicesCountMembersAndWhatIsUpdatedOnBothSides) {
  EXPECT_EQ(aclSetInputTensorAddr(executor, 4, tensors[3], &values[5]), 0);
  EXPECT_EQ(aclSetOutputTensorAddr(executor, 1, tensors[3], &values[5]), 0);
  RunOnce();
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 1, 0, 5, 2));
}

TEST_F(ListOperator, BadIndicesAreNamed) {
  const auto expect_refused = [](aclnnStatus status, const char* message) {
    EXPECT_EQ(status, 161002);
    EXPECT_THAT(aclGetRecentErrMsg(), testing::HasSubstr(message));
  };
  expect_refused(aclSetInputTensorAddr(executor, 0, tensors[0], values.data()), "absent, which was null");
  expect_refused(aclSetOutputTensorAddr(executor, 2, tensors[0], values.data()), "has 2 such tensors");
  expect_refused(aclSetDynamicInputTensorAddr(executor, 0, 0, from, values.data()), "irIndex is 0");
  expect_refused(aclSetDynamicTensorAddr(executor, 1, 2, from, values.data()), "from has 2 tensors");
}

}  // namespace
}  // namespace foothill
