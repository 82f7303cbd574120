// The operators of one generated token, from C++, where ctypes would cost more than the call.
#include <chrono>

#include "acl/acl.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "aclnnop/aclnn_softmax.h"
#include "aclnnop/aclnn_swi_glu.h"
#include "each_core.h"

// The mean time of a call that is queued behind others, with both phases and its share of one wait. Negative if a call
// fails. `which` counts RmsNorm, Softmax, RotaryPositionEmbedding and SwiGlu, and `tensors` are that operator's.
extern "C" double QueuedRowCallSeconds(int which, aclTensor* const* tensors, aclrtStream stream, int repeats) {
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  const auto then = [&](aclnnStatus planned, auto launch) {
    return planned == 0 && launch(nullptr, size, executor, stream) == 0;
  };
  const auto call = [&, t = tensors] {
    switch (which) {
      case 0: return then(aclnnRmsNormGetWorkspaceSize(t[0], t[1], 1e-6, t[2], t[3], &size, &executor), aclnnRmsNorm);
      case 1: return then(aclnnSoftmaxGetWorkspaceSize(t[0], -1, t[1], &size, &executor), aclnnSoftmax);
      case 2:
        return then(aclnnRotaryPositionEmbeddingGetWorkspaceSize(t[0], t[1], t[2], 1, t[3], &size, &executor),
                    aclnnRotaryPositionEmbedding);
      default: return then(aclnnSwiGluGetWorkspaceSize(t[0], -1, t[1], &size, &executor), aclnnSwiGlu);
    }
  };
  const auto start = std::chrono::steady_clock::now();
  for (int repeat = 0; repeat < repeats; ++repeat) {
    if (!call()) return -1;
  }
  return aclrtSynchronizeStream(stream) == 0 ? foothill::SecondsSince(start) / repeats : -1;
}
