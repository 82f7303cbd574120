#include "ops/strided_slice/strided_slice.h"

#include "aclnnop/aclnn_strided_slice.h"
#include "api/aclnn/executor.h"
#include "core/settings.h"

using namespace foothill;

namespace {

// The default name stands for every chip. A program that names its own chip hears what that chip would say.
void CheckChipSlices() {
  const auto& soc = GetSettings().soc;
  if (soc && !soc->starts_with("Ascend950")) {
    Refuse("product not supported: FOOTHILL_SOC is {}, and only Ascend950 chips have this operator", Quoted(*soc));
  }
}

}  // namespace

aclnnStatus aclnnStridedSliceGetWorkspaceSize(const aclTensor* self, const aclIntArray* begin, const aclIntArray* end,
                                              const aclIntArray* strides, int64_t beginMask, int64_t endMask,
                                              int64_t ellipsisMask, int64_t newAxisMask, int64_t shrinkAxisMask,
                                              aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor) {
  const auto plan = [&](OperatorCall& call) {
    const auto input = call.Tensor(self, "self");
    const auto output = call.Tensor(out, "out", Usage::kWrite);
    Required(input, "self");
    const SliceIndex index{
        .begin = Required(OptionalIntArray(begin, "begin"), "begin"),
        .end = Required(OptionalIntArray(end, "end"), "end"),
        .strides = Required(OptionalIntArray(strides, "strides"), "strides"),
        .begin_mask = beginMask,
        .end_mask = endMask,
        .ellipsis_mask = ellipsisMask,
        .new_axis_mask = newAxisMask,
        .shrink_mask = shrinkAxisMask,
    };
    Required(output, "out");
    CheckChipSlices();
    PlanStridedSlice(Required(input, "self"), index, Required(output, "out"), call);
  };
  return PlanOperator("aclnnStridedSlice", workspaceSize, executor, plan);
}

aclnnStatus aclnnStridedSlice(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream) {
  return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);
}
