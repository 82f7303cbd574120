#include "api/atb/context.h"

namespace foothill {

atb::Status AtbContext::SetExecuteStream(aclrtStream stream) {
  return AtbDoor(__func__, [&] {
    const std::scoped_lock lock(mutex_);
    streams_[0] = stream;
  });
}

aclrtStream AtbContext::GetExecuteStream() const {
  const std::scoped_lock lock(mutex_);
  return streams_[0];
}

atb::Status AtbContext::SetAsyncTilingCopyStatus(bool enable) {
  async_tiling_copy_ = enable;
  return atb::NO_ERROR;
}

atb::Status AtbContext::SetExecuteStreams(const std::vector<aclrtStream>& streams) {
  return AtbDoor(__func__, [&] {
    if (streams.empty()) Refuse("streams is empty, expected at least one");
    const std::scoped_lock lock(mutex_);
    streams_ = streams;
  });
}

std::vector<aclrtStream> AtbContext::GetExecuteStreams() {
  const std::scoped_lock lock(mutex_);
  return streams_;
}

atb::Status AtbContext::SetExecuteType(atb::ExecuteType type) {
  return AtbDoor(__func__, [&] {
    if (type < atb::EXECUTE_NORMAL || type > atb::EXECUTE_LAUNCH) {
      Refuse("type is {}, expected an ExecuteType", static_cast<int>(type));
    }
    const std::scoped_lock lock(mutex_);
    execute_types_[std::this_thread::get_id()] = type;
  });
}

atb::ExecuteType AtbContext::GetExecuteType() {
  const std::scoped_lock lock(mutex_);
  const auto found = execute_types_.find(std::this_thread::get_id());
  return found == execute_types_.end() ? atb::EXECUTE_NORMAL : found->second;
}

atb::Status AtbContext::SetLaunchMode(atb::LaunchMode mode) {
  return AtbDoor(__func__, [&] {
    if (mode != atb::KERNEL_LAUNCH_MODE && mode != atb::GRAPH_LAUNCH_MODE) {
      Refuse("mode is {}, expected a LaunchMode", static_cast<int>(mode));
    }
    launch_mode_ = mode;
  });
}

}  // namespace foothill

using namespace foothill;

namespace {

atb::Status CreateAtbContext(atb::Context** context, FunctionRef<void()> check) {
  return AtbDoor("CreateContext", [&] {
    atb::Context*& result = Required(context, "context");
    check();
    result = new AtbContext;
  });
}

}  // namespace

atb::Status atb::CreateContext(Context** context) {
  return CreateAtbContext(context, [] {});
}

atb::Status atb::CreateContext(Context** context, const std::function<void*(size_t)>& alloc,
                               const std::function<void(void*)>& dealloc) {
  return CreateAtbContext(context, [&] {
    if (!alloc != !dealloc) Refuse("only one of alloc and dealloc is given: give both or neither");
  });
}

atb::Status atb::CreateContext(Context** context, uint32_t hostTilingBlockNum, uint32_t deviceTilingBlockNum) {
  return CreateAtbContext(context, [&] {
    const auto check = [](std::string_view name, uint32_t count, uint32_t least) {
      if (count < least || count > 1024) Refuse("{} is {}, expected {} to 1024", name, count, least);
    };
    check("hostTilingBlockNum", hostTilingBlockNum, 128);
    check("deviceTilingBlockNum", deviceTilingBlockNum, 32);
  });
}

atb::Status atb::DestroyContext(Context* context) {
  return AtbDoor(__func__, [&] {
    if (context != nullptr) delete &AtbListing<AtbContext>::Find(context, "context");
  });
}
