// Operators on a few hundred elements from C++, where ctypes would cost more than the call.
#include <chrono>
#include <string_view>

#include "acl/acl.h"
#include "aclnnop_headers.h"
#include "each_core.h"

namespace {

// With no stream, each executor is destroyed in place of its launch.
template <class FirstPhase, class... Arguments>
double SecondsPerCall(FirstPhase first_phase, decltype(aclnnMul)* launch, aclrtStream stream, Arguments... arguments) {
  constexpr int kRepeats = 2000;
  bool failed = false;
  const auto start = std::chrono::steady_clock::now();
  for (int repeat = 0; repeat < kRepeats && !failed; ++repeat) {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    failed = first_phase(arguments..., &size, &executor) != 0 ||
             (stream != nullptr ? launch(nullptr, size, executor, stream) : aclDestroyAclOpExecutor(executor)) != 0;
  }
  failed = failed || (stream != nullptr && aclrtSynchronizeStream(stream) != 0);
  return failed ? -1 : foothill::SecondsSince(start) / kRepeats;
}

}  // namespace

// The mean time of an operator whose calls are queued back to back. Negative if one fails.
extern "C" double SmallElementOperatorSeconds(const char* name, aclrtStream stream, aclTensor* self, aclTensor* other,
                                              aclTensor* out) {
  const std::string_view chosen = name;
#define FOOTHILL_TIME(op, ...) \
  if (chosen == #op) return SecondsPerCall(aclnn##op##GetWorkspaceSize, aclnn##op, stream, __VA_ARGS__)
  FOOTHILL_TIME(Mul, self, other, out);
  FOOTHILL_TIME(Silu, self, out);
  FOOTHILL_TIME(InplaceCopy, out, self);
  FOOTHILL_TIME(GatherV2, self, 0, other, out);
  FOOTHILL_TIME(InplaceIndexCopy, out, 0, other, self);
  FOOTHILL_TIME(RepeatInterleaveIntWithDim, self, 2, 0, 64, out);
#undef FOOTHILL_TIME
  return -1;
}
