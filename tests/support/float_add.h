// A small operator on plain addresses, for tests of the runtime.
#pragma once

#include <memory>

#include "aclnnop/aclnn_add.h"
#include "support/device.h"

namespace foothill::test {

// to += from. Its descriptors are gone when it returns the first status that is not 0.
inline int AddFloats(void* to, void* from, int64_t count, aclrtStream stream) {
  const auto tensor = [&](void* data) {
    return std::shared_ptr<aclTensor>(aclCreateTensor(&count, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &count, 1, data),
                                      aclDestroyTensor);
  };
  float one = 1;
  const std::shared_ptr<aclScalar> alpha(aclCreateScalar(&one, ACL_FLOAT), aclDestroyScalar);
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  const int status =
      aclnnInplaceAddGetWorkspaceSize(tensor(to).get(), tensor(from).get(), alpha.get(), &size, &executor);
  return status != 0 ? status : aclnnInplaceAdd(nullptr, size, executor, stream);
}

}  // namespace foothill::test
