#include "support/tensor.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/device.h"

namespace foothill::test {
namespace {

constexpr std::byte kPoison{0xFF};

// Without spare bytes, so that a sanitizer sees a read past the end.
std::shared_ptr<void> PoisonedMemory(size_t bytes) {
  void* memory = nullptr;
  if (bytes == 0) return nullptr;
  EXPECT_OK(aclrtMallocAlign32(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  EXPECT_OK(aclrtMemset(memory, bytes, static_cast<int>(kPoison), bytes));
  return {memory, aclrtFree};
}

bool AllPoison(const std::vector<std::byte>& bytes) { return std::ranges::count(bytes, kPoison) == std::ssize(bytes); }

}  // namespace

int64_t CountOf(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Shape ScatteredStrides(const Shape& shape, Random& random) {
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (auto place = random.Chance(0.7) ? 1 : 0; place < std::ssize(order); ++place) {
    std::swap(order[place], order[random.Between(place, std::ssize(order) - 1)]);
  }
  Shape strides(shape.size());
  int64_t stride = random.Chance(0.2) ? 2 : 1;
  for (const size_t axis : order) {
    strides[axis] = stride;
    stride = stride * std::max<int64_t>(shape[axis], 1) + random.Between(0, 3);
  }
  return strides;
}

DeviceTensor::DeviceTensor(aclDataType type, Shape shape, Shape strides, int64_t offset)
    : type_(type), shape_(std::move(shape)), strides_(std::move(strides)), offset_(offset) {
  if (strides_.empty()) {
    strides_.resize(shape_.size());
    std::exclusive_scan(shape_.rbegin(), shape_.rend(), strides_.rbegin(), int64_t{1}, std::multiplies());
  }
  int64_t elements = offset + 1;
  for (size_t axis = 0; axis < shape_.size(); ++axis)
    elements += std::max<int64_t>(shape_[axis] - 1, 0) * strides_[axis];
  bytes_ = elements * aclDataTypeSize(type);
  storage_ = PoisonedMemory(bytes_);
  tensor_ = {aclCreateTensor(shape_.data(), shape_.size(), type, strides_.data(), offset, ACL_FORMAT_ND, &elements, 1,
                             storage_.get()),
             aclDestroyTensor};
}

std::vector<int64_t> DeviceTensor::ByteOffsets() const {
  const auto size = static_cast<int64_t>(aclDataTypeSize(type_));
  std::vector<int64_t> offsets = {offset_ * size};
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    std::vector<int64_t> longer;
    longer.reserve(offsets.size() * shape_[axis]);
    for (const int64_t start : offsets) {
      for (int64_t index = 0; index < shape_[axis]; ++index) longer.push_back(start + index * strides_[axis] * size);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

std::vector<double> DeviceTensor::Write(std::vector<double> values) const {
  std::vector<std::byte> bytes(bytes_, kPoison);
  const std::vector<int64_t> offsets = ByteOffsets();
  EXPECT_EQ(values.size(), offsets.size());
  for (size_t index = 0; index < offsets.size(); ++index) {
    Encode(values.at(index), type_, &bytes[offsets[index]]);
    values[index] = Decode(&bytes[offsets[index]], type_);
  }
  EXPECT_OK(aclrtMemcpy(storage(), bytes_, bytes.data(), bytes_, ACL_MEMCPY_HOST_TO_DEVICE));
  return values;
}

std::vector<double> DeviceTensor::Fill(const std::function<double()>& next) const {
  std::vector<double> values(CountOf(shape_));
  std::ranges::generate(values, next);
  return Write(std::move(values));
}

std::vector<std::byte> DeviceTensor::ReadStorage() const {
  std::vector<std::byte> bytes(bytes_);
  EXPECT_OK(aclrtMemcpy(bytes.data(), bytes_, storage(), bytes_, ACL_MEMCPY_DEVICE_TO_HOST));
  return bytes;
}

std::vector<double> DeviceTensor::Read() const {
  const std::vector<std::byte> bytes = ReadStorage();
  std::vector<double> values;
  for (const int64_t offset : ByteOffsets()) values.push_back(Decode(&bytes[offset], type_));
  return values;
}

bool DeviceTensor::Untouched() const { return AllPoison(ReadStorage()); }

bool DeviceTensor::GapsUntouched() const {
  std::vector<std::byte> bytes = ReadStorage();
  for (const int64_t offset : ByteOffsets()) std::fill_n(&bytes[offset], aclDataTypeSize(type_), kPoison);
  return AllPoison(bytes);
}

std::shared_ptr<aclIntArray> IntArray(const Shape& values) {
  return {aclCreateIntArray(values.data(), values.size()), aclDestroyIntArray};
}

int LaunchAndWait(SecondPhase* launch, uint64_t workspace_size, aclOpExecutor* executor, aclrtStream stream) {
  const auto workspace = PoisonedMemory(workspace_size);
  const int status = launch(workspace.get(), workspace_size, executor, stream);
  return status != 0 ? status : aclrtSynchronizeStream(stream);
}

}  // namespace foothill::test
