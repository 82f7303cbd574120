#include "runtime/context.h"

#include <atomic>
#include <utility>

#include "runtime/backends.h"
#include "runtime/capture.h"
#include "runtime/handle_table.h"

namespace foothill {
namespace {

thread_local void* current_context = nullptr;
std::atomic<uint64_t> streams_created = 0;

}  // namespace

std::shared_ptr<Context> Context::Create(int device, bool is_default) {
  auto context = std::make_shared<Context>(device, is_default);
  HandleTable<Context>::Get().Add(context, context->handle());
  return context;
}

Context::Context(int device, bool is_default)
    : handle_(NewHandle()),
      device_(device),
      is_default_(is_default),
      default_stream_(
          std::make_shared<Stream>(DeviceBackend(), device, fmt::format("the default stream of device {}", device))) {}

std::shared_ptr<Context> Context::TryCurrent() { return HandleTable<Context>::Get().TryFind(current_context); }

std::shared_ptr<Context> Context::Current() {
  auto context = TryCurrent();
  if (!context) {
    Fail(Fault::kNoContext, "{}: call aclrtSetDevice or aclrtSetCurrentContext first",
         current_context == nullptr ? "this thread has no context" : "this thread's context was destroyed or reset");
  }
  return context;
}

void Context::MakeCurrent() const { current_context = handle_; }

void* Context::CreateStream() {
  const auto stream = std::make_shared<Stream>(DeviceBackend(), device_,
                                               fmt::format("stream {} of device {}", ++streams_created, device_));
  void* const handle = HandleTable<Stream>::Get().Add(stream);
  const std::scoped_lock lock(mutex_);
  streams_.emplace(handle, stream);
  return handle;
}

std::shared_ptr<Stream> Context::ReleaseStream(void* handle) {
  HandleTable<Stream>::Get().Find(handle, "stream");
  const std::scoped_lock lock(mutex_);
  if (streams_.erase(handle) == 0) Fail(Fault::kForeignStream, "stream belongs to a context that is not current");
  return HandleTable<Stream>::Get().Remove(handle, "stream");
}

std::shared_ptr<Stream> Context::FindStream(void* handle) const {
  if (handle != nullptr) return HandleTable<Stream>::Get().Find(handle, "stream");
  RefuseDefaultStreamInCapture(device_);
  return default_stream_;
}

std::vector<std::shared_ptr<Stream>> Context::Streams() const {
  std::vector all = {default_stream_};
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : streams_) all.push_back(entry.second);
  return all;
}

void Context::Destroy() {
  HandleTable<Context>::Get().Remove(handle_, "context");
  std::unique_lock lock(mutex_);
  const auto streams = std::exchange(streams_, {});
  lock.unlock();
  for (const auto& [handle, stream] : streams) {
    HandleTable<Stream>::Get().TryRemove(handle);
    stream->Close();
  }
  default_stream_->Close();
}

}  // namespace foothill
