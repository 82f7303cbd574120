// Where and how operations run.
#ifndef FOOTHILL_ATB_CONTEXT_H
#define FOOTHILL_ATB_CONTEXT_H

#include "atb/types.h"

namespace atb {

// Execute may be split in two: PRELAUNCH checks the tensors and keeps their addresses, and LAUNCH queues the work.
enum ExecuteType : int { EXECUTE_NORMAL = 0, EXECUTE_PRELAUNCH, EXECUTE_LAUNCH };

// Both give the same results.
enum LaunchMode : int { KERNEL_LAUNCH_MODE = 0, GRAPH_LAUNCH_MODE };

class FOOTHILL_ATB_API Context {
 public:
  virtual ~Context() = default;

  // The stream with id 0. Execute needs one that is not null.
  virtual Status SetExecuteStream(aclrtStream stream) = 0;
  virtual aclrtStream GetExecuteStream() const = 0;
  // Changes no result.
  virtual Status SetAsyncTilingCopyStatus(bool enable) = 0;
  virtual bool GetAsyncTilingCopyStatus() const = 0;
  virtual Status SetExecuteStreams(const std::vector<aclrtStream>& streams) = 0;
  virtual std::vector<aclrtStream> GetExecuteStreams() = 0;
  // Each thread has its own, so that one can prepare while another launches.
  virtual Status SetExecuteType(ExecuteType type) = 0;
  virtual ExecuteType GetExecuteType() = 0;
  virtual Status SetLaunchMode(LaunchMode mode) = 0;
  virtual LaunchMode GetLaunchMode() = 0;
};

// Foothill keeps no tiling buffers, so the further arguments are checked and then unused.
FOOTHILL_ATB_API Status CreateContext(Context** context);
FOOTHILL_ATB_API Status CreateContext(Context** context, const std::function<void*(size_t)>& alloc,
                                      const std::function<void(void*)>& dealloc);
FOOTHILL_ATB_API Status CreateContext(Context** context, uint32_t hostTilingBlockNum, uint32_t deviceTilingBlockNum);
FOOTHILL_ATB_API Status DestroyContext(Context* context);

}  // namespace atb

#endif
