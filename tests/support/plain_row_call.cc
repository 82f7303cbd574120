#include "support/plain_row_call.h"

#include "support/device.h"
#include "support/row_calls.h"
#include "support/tensor.h"

namespace foothill::test {
namespace {

struct PlainRowMaker {
  static int64_t Size() { return 2; }
  static int64_t Choice(int64_t low, int64_t /*high*/) { return low; }
  static int64_t Number(int64_t value) { return value; }

  aclTensor* Tensor(aclDataType type, const Shape& shape) {
    const auto tensor = std::make_shared<DeviceTensor>(type, shape);
    return Keep(std::shared_ptr<aclTensor>(tensor, tensor->get()));
  }
  aclIntArray* Array(const Shape& values) { return Keep(IntArray(values)); }
  aclScalar* Scalar() {
    float two = 2;
    return Keep(std::shared_ptr<aclScalar>(aclCreateScalar(&two, ACL_FLOAT), aclDestroyScalar));
  }

  template <class Handle>
  Handle* Keep(const std::shared_ptr<Handle>& handle) {
    kept.push_back(handle);
    return std::ssize(kept) - 1 == null_handle ? nullptr : handle.get();
  }

  int null_handle;
  std::vector<std::shared_ptr<void>> kept = {};
};

}  // namespace

int PlanPlainRowCall(std::string_view name, aclDataType type, int null_handle, int* handles) {
  PlainRowMaker maker{null_handle};
  const PlannedRowCall call = PlanRowCall(name, type, maker);
  EXPECT_NE(call.launch, nullptr) << name;
  if (handles != nullptr) *handles = static_cast<int>(maker.kept.size());
  return call.status != 0 ? call.status : aclDestroyAclOpExecutor(call.executor);
}

}  // namespace foothill::test
