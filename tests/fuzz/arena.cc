#include "fuzz/arena.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <numeric>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"

namespace foothill::fuzz {
namespace {

constexpr double kMostElements = 300'000;
constexpr double kMostHeapBytes = 4 << 20;
constexpr double kMostMappedBytes = 0x1p38;

alignas(64) std::byte nothing;

}  // namespace

void* Arena::Allocate(size_t bytes) { return owned_.emplace_back(std::malloc(bytes), std::free).get(); }

void* Arena::Memory(aclDataType type, const Shape& shape, const Shape* strides, int64_t offset, int below) {
  double elements = 1;
  double reach = static_cast<double>(offset) + 1;
  bool possible = offset >= 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    possible = possible && shape[axis] >= 0 && (strides == nullptr || (*strides)[axis] >= 0);
    const auto dim = static_cast<double>(std::max<int64_t>(shape[axis], 1));
    elements *= dim;
    reach = strides != nullptr ? reach + (dim - 1) * static_cast<double>((*strides)[axis]) : elements;
  }
  const double bytes = reach * static_cast<double>(aclDataTypeSize(type));
  if (!possible || elements > kMostElements || bytes > kMostMappedBytes) {
    runnable_ = false;
    return &nothing;
  }
  const size_t size = std::ranges::count(shape, 0) > 0 ? 0 : static_cast<size_t>(bytes);
  if (static_cast<double>(size) > kMostHeapBytes) {  // a few elements, far apart
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    runnable_ = runnable_ && memory != MAP_FAILED;
    if (memory == MAP_FAILED) return &nothing;
    madvise(memory, size, MADV_NOHUGEPAGE);
    return owned_.emplace_back(memory, [size](void* mapped) { munmap(mapped, size); }).get();
  }

  std::array<uint32_t, 61> noise{};
  uint32_t state = input_.Byte();
  const uint32_t kept_bits = input_.OneOf({0xB3FFB3FFU, 0x01010101U, ~0U, 0U});  // the first makes small numbers
  for (uint32_t& word : noise) {
    state = state * 1664525 + 1013904223;
    word = below > 0 ? (state >> 8) % below : state & kept_bits;
  }
  if (below > 0) noise[input_.Between(0, 3)] = input_.OneIn(8) ? input_.Extreme(below) : 0;
  auto* memory = static_cast<std::byte*>(Allocate(size));
  for (size_t done = 0; done < size; done += sizeof noise) {
    std::memcpy(memory + done, noise.data(), std::min(sizeof noise, size - done));
  }
  return memory;
}

void* Arena::Workspace(uint64_t bytes) {
  runnable_ = runnable_ && bytes <= 64 << 20;
  return runnable_ && bytes > 0 ? Allocate(bytes) : nullptr;
}

Shape Arena::Strides(const Shape& shape) {
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const bool scattered = input_.OneIn(4) && !shape.empty();
  if (scattered)
    std::swap(order[input_.Between(0, std::ssize(order) - 1)], order[input_.OneIn(2) ? 0 : order.size() - 1]);
  Shape strides(shape.size());
  uint64_t stride = 1;
  for (const size_t axis : order) {
    strides[axis] = scattered && input_.OneIn(16) ? input_.Extreme(1) : input_.Hostile(static_cast<int64_t>(stride));
    stride = stride * shape[axis] + (scattered ? input_.Between(0, 2) : 0);
  }
  return strides;
}

aclTensor* Arena::Tensor(aclDataType type, Shape shape, int below) {
  if (input_.OneIn(256)) return nullptr;
  type = input_.HostileEnum(type, -1, 63);
  shape = input_.HostileList(std::move(shape));
  const Shape strides = Strides(shape);
  const int64_t offset = input_.Hostile(input_.Between(0, 3));
  void* memory = Memory(type, shape, &strides, offset, below);
  aclTensor* tensor = aclCreateTensor(shape.data(), shape.size(), type, strides.data(), offset,
                                      input_.HostileEnum(ACL_FORMAT_ND, -1, 63), shape.data(), shape.size(),
                                      input_.OneIn(256) ? nullptr : memory);
  owned_.push_back(std::shared_ptr<aclTensor>(tensor, aclDestroyTensor));
  return tensor;
}

aclIntArray* Arena::Array(const Shape& values) {
  if (input_.OneIn(256)) return nullptr;
  const Shape changed = input_.HostileList(values);
  aclIntArray* array = aclCreateIntArray(changed.data(), changed.size());
  owned_.push_back(std::shared_ptr<aclIntArray>(array, aclDestroyIntArray));
  return array;
}

aclScalar* Arena::Scalar(aclDataType type) {
  if (input_.OneIn(256)) return nullptr;
  std::array<int64_t, 2> bits = {input_.Extreme(1), 0};  // room for the widest type
  aclScalar* scalar = aclCreateScalar(bits.data(), input_.HostileEnum(type, -1, 63));
  owned_.push_back(std::shared_ptr<aclScalar>(scalar, aclDestroyScalar));
  return scalar;
}

aclrtStream StreamOf(int device) {
  static std::array<aclrtStream, 4> streams;
  Require(aclrtSetDevice(device) == 0, "the device can be set");
  if (streams.at(device) == nullptr) Require(aclrtCreateStream(&streams[device]) == 0, "a stream can be made");
  return streams[device];
}

bool Accepted(aclnnStatus status) {
  Require(status == 0 || status == ACLNN_ERR_PARAM_NULLPTR || status == ACLNN_ERR_PARAM_INVALID,
          "an aclnn call succeeds, or refuses an argument");
  return status == 0;
}

void Finish(aclrtStream stream) {
  aclGetRecentErrMsg();
  const aclError status = aclrtSynchronizeStream(stream);
  if (status != 0 && status != ACL_ERROR_RT_AICORE_EXCEPTION) Require(false, aclGetRecentErrMsg());
}

bool Planned::Launch(aclnnStatus planned, SecondPhase* launch, Arena& arena) const {
  if (!Accepted(planned)) return false;
  aclrtStream stream = StreamOf(0);
  void* workspace = arena.Workspace(size);
  if (!arena.Runnable() || !Accepted(launch(workspace, size, executor, stream))) {
    aclDestroyAclOpExecutor(executor);
    return false;
  }
  Finish(stream);
  return true;
}

}  // namespace foothill::fuzz
