#pragma once

#include <memory>
#include <vector>

#include "support/device.h"

namespace foothill::test {

// Plain device memory, for calls that take addresses.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values) : count_(values.size()) {
    if (count_ == 0) return;
    void* memory = nullptr;
    EXPECT_OK(aclrtMallocAlign32(&memory, bytes(), ACL_MEM_MALLOC_HUGE_FIRST));
    EXPECT_OK(aclrtMemcpy(memory, bytes(), values.data(), bytes(), ACL_MEMCPY_HOST_TO_DEVICE));
    memory_ = {memory, aclrtFree};
  }
  // Poisoned.
  explicit DeviceArray(size_t count) : DeviceArray(std::vector<T>(count, static_cast<T>(-1))) {}

  T* at(size_t index = 0) const { return static_cast<T*>(memory_.get()) + index; }

  std::vector<T> Read() const {
    std::vector<T> values(count_);
    if (count_ > 0) {
      EXPECT_OK(aclrtMemcpy(values.data(), bytes(), at(), bytes(), ACL_MEMCPY_DEVICE_TO_HOST));
    }
    return values;
  }

 private:
  size_t bytes() const { return count_ * sizeof(T); }

  size_t count_;
  std::shared_ptr<void> memory_;
};

}  // namespace foothill::test
