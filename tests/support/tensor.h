#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "aclnn/acl_meta.h"
#include "support/numbers.h"

namespace foothill::test {

using Shape = std::vector<int64_t>;

int64_t CountOf(const Shape& shape);

// Strides that order the axes at random and leave gaps. The last axis is usually still the densest.
Shape ScatteredStrides(const Shape& shape, Random& random);

// A view of device memory that starts out poisoned: every byte is 0xFF, which is NaN in each float type. Values go in
// and out in row-major order of the view. The host reaches the memory only by aclrtMemcpy.
class DeviceTensor {
 public:
  // No strides means row-major. The view starts `offset` elements into the storage.
  DeviceTensor(aclDataType type, Shape shape, Shape strides = {}, int64_t offset = 0);

  aclTensor* get() const { return tensor_.get(); }
  void* storage() const { return storage_.get(); }
  aclDataType type() const { return type_; }
  const Shape& shape() const { return shape_; }

  // Both return the values as the type holds them.
  std::vector<double> Write(std::vector<double> values) const;
  std::vector<double> Fill(const std::function<double()>& next) const;

  std::vector<double> Read() const;
  std::vector<std::byte> ReadStorage() const;

  // Whether the poison is intact everywhere, or everywhere outside the view.
  bool Untouched() const;
  bool GapsUntouched() const;

 private:
  std::vector<int64_t> ByteOffsets() const;

  aclDataType type_;
  Shape shape_;
  Shape strides_;
  int64_t offset_;
  size_t bytes_ = 0;
  std::shared_ptr<void> storage_;
  std::shared_ptr<aclTensor> tensor_;
};

std::shared_ptr<aclIntArray> IntArray(const Shape& values);

// Phase 2 of an aclnn operator with a poisoned workspace, and then the wait. Returns the first status that is not 0.
using SecondPhase = aclnnStatus(void*, uint64_t, aclOpExecutor*, aclrtStream);
int LaunchAndWait(SecondPhase* launch, uint64_t workspace_size, aclOpExecutor* executor, aclrtStream stream);

}  // namespace foothill::test
