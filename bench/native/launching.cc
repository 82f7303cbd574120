// The smallest operator, queued back to back from C++, where ctypes would cost more than the call.
#include <array>
#include <chrono>

#include "acl/acl.h"
#include "aclnnop/aclnn_add.h"
#include "each_core.h"

namespace {

// out = self + other, on [1, 1, 1, count] floats.
struct SmallAdd {
  SmallAdd(float* memory, int64_t count) : shape{1, 1, 1, count} {
    for (size_t index = 0; index < tensors.size(); ++index) {
      tensors[index] = aclCreateTensor(shape.data(), shape.size(), ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &count, 1,
                                       memory + index * count);
    }
  }
  SmallAdd(const SmallAdd&) = delete;
  SmallAdd& operator=(const SmallAdd&) = delete;
  ~SmallAdd() {
    for (const aclTensor* tensor : tensors) aclDestroyTensor(tensor);
    aclDestroyScalar(alpha);
  }

  bool Launch(aclrtStream stream) const {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    return aclnnAddGetWorkspaceSize(tensors[0], tensors[1], alpha, tensors[2], &size, &executor) == 0 &&
           aclnnAdd(nullptr, size, executor, stream) == 0;
  }

  std::array<int64_t, 4> shape;
  std::array<aclTensor*, 3> tensors{};
  float one = 1;
  aclScalar* alpha = aclCreateScalar(&one, ACL_FLOAT);
};

enum class LaunchForm : uint8_t { kKeptDescriptors, kNewDescriptors, kGraph };

}  // namespace

// The mean time of one launch, with the wait after the last. `memory` holds 3 * count floats. Negative if a call fails.
extern "C" double QueuedAddSeconds(float* memory, int64_t count, int form_index, aclrtStream stream, int launches) {
  const auto form = static_cast<LaunchForm>(form_index);
  const SmallAdd kept(memory, count);
  bool ok = form != LaunchForm::kGraph || aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) == 0;
  auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < launches && ok; ++launch) {
    ok = form == LaunchForm::kNewDescriptors ? SmallAdd(memory, count).Launch(stream) : kept.Launch(stream);
  }
  aclmdlRI graph = nullptr;
  if (form == LaunchForm::kGraph) {
    ok = aclmdlRICaptureEnd(stream, &graph) == 0 && ok;
    start = std::chrono::steady_clock::now();
    ok = ok && aclmdlRIExecuteAsync(graph, stream) == 0;
  }
  ok = aclrtSynchronizeStream(stream) == 0 && ok;
  const double seconds = foothill::SecondsSince(start) / launches;
  if (graph != nullptr) aclmdlRIDestroy(graph);
  return ok ? seconds : -1;
}
