#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "api/atb/atb_door.h"
#include "atb/context.h"

namespace foothill {

class AtbContext final : public atb::Context {
 public:
  static constexpr std::string_view kKind = "atb::Context";

  atb::Status SetExecuteStream(aclrtStream stream) override;
  aclrtStream GetExecuteStream() const override;
  atb::Status SetAsyncTilingCopyStatus(bool enable) override;
  bool GetAsyncTilingCopyStatus() const override { return async_tiling_copy_; }
  atb::Status SetExecuteStreams(const std::vector<aclrtStream>& streams) override;
  std::vector<aclrtStream> GetExecuteStreams() override;
  atb::Status SetExecuteType(atb::ExecuteType type) override;
  atb::ExecuteType GetExecuteType() override;
  atb::Status SetLaunchMode(atb::LaunchMode mode) override;
  atb::LaunchMode GetLaunchMode() override { return launch_mode_; }

  // Unlike the address, never reused.
  const void* identity() const { return identity_; }

 private:
  const void* const identity_ = NewHandle();
  std::atomic<bool> async_tiling_copy_ = false;
  std::atomic<atb::LaunchMode> launch_mode_ = atb::KERNEL_LAUNCH_MODE;
  mutable std::mutex mutex_;
  std::vector<aclrtStream> streams_ = {nullptr};
  std::map<std::thread::id, atb::ExecuteType> execute_types_;
  const AtbListing<AtbContext> listing_{this, static_cast<atb::Context*>(this)};
};

}  // namespace foothill
