#include "runtime/devices.h"

#include <map>
#include <mutex>
#include <utility>

#include "core/settings.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/handle_table.h"

namespace foothill {
namespace {

struct DefaultContexts {
  struct Entry {
    std::shared_ptr<Context> context;
    int64_t users = 0;
  };

  std::mutex mutex;
  std::map<int, Entry> by_device;
};

DefaultContexts& GetDefaultContexts() {
  static auto* const contexts = new DefaultContexts;
  return *contexts;
}

}  // namespace

void CheckDevice(int device, std::string_view name) {
  const int count = GetSettings().devices;
  if (device < 0 || device >= count) {
    Fail(Fault::kInvalidDevice, "{} is {}, but {} devices are visible (FOOTHILL_DEVICES, ASCEND_RT_VISIBLE_DEVICES)",
         name, device, count);
  }
}

void SetDevice(int device) {
  CheckDevice(device, "deviceId");
  const std::scoped_lock lock(GetDefaultContexts().mutex);
  auto& entry = GetDefaultContexts().by_device[device];
  if (!entry.context) entry.context = Context::Create(device, /*is_default=*/true);
  ++entry.users;
  entry.context->MakeCurrent();
}

void ResetDevice(int device, bool force) {
  CheckDevice(device, "deviceId");
  std::unique_lock lock(GetDefaultContexts().mutex);
  auto& entry = GetDefaultContexts().by_device[device];
  if (!entry.context || (--entry.users > 0 && !force)) return;
  const auto context = std::exchange(entry, {}).context;
  lock.unlock();
  if (force) {
    for (const auto& stream : context->Streams()) stream->CancelIfStuck();
  }
  context->Destroy();
}

void SynchronizeDevice(int device, Deadline deadline) {
  std::vector<std::pair<std::shared_ptr<Stream>, Stream::Ticket>> work;
  for (const auto& context : HandleTable<Context>::Get().All()) {
    if (context->device() != device) continue;
    for (const auto& stream : context->Streams()) {
      RefuseWaitInCapture(*stream);
      work.emplace_back(stream, stream->LastTicket());
    }
  }
  // One stream's failure must not cut short the wait for the others.
  for (const auto& [stream, ticket] : work) {
    if (!stream->Wait(ticket, deadline)) Fail(Fault::kStreamTimeout, "the time-out expired with work still queued");
  }
  for (const auto& [stream, ticket] : work) stream->ThrowIfFailed();
}

}  // namespace foothill
