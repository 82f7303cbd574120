#include "runtime/memory.h"

#include <algorithm>

#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "core/arithmetic.h"
#include "runtime/backends.h"
#include "runtime/check/checker.h"
#include "runtime/context.h"

using namespace foothill;

namespace {

// Ascend rounds sizes up to 32 bytes and adds spare ones. Programs may lean on both.
constexpr int64_t kAllocationUnit = 32;

aclError Malloc(std::string_view call, MemoryKind kind, void** pointer, size_t size, int64_t spare) {
  return AclDoor(call, [&] {
    void*& result = Required(pointer, kind == MemoryKind::kDevice ? "devPtr" : "hostPtr");
    if (size == 0) Refuse("size is 0, expected at least 1");
    const int device = Context::Current()->device();
    if (size > kLargestTensor) Fail(Fault::kOutOfMemory, "cannot allocate {} bytes", size);
    result = AllocateMemory(kind, device, size, RoundUp(static_cast<int64_t>(size), kAllocationUnit) + spare - size);
  });
}

aclError Free(std::string_view call, MemoryKind kind, void* pointer) {
  return AclDoor(call, [&] {
    if (pointer == nullptr)
      Fail(Fault::kNullArgument, "{} is null", kind == MemoryKind::kDevice ? "devPtr" : "hostPtr");
    FreeMemory(kind, pointer);
  });
}

Access ByteAccess(std::string_view name, const void* pointer, size_t count, bool writes, Place place) {
  if (pointer == nullptr) Fail(Fault::kNullArgument, "{} is null", name);
  if (count > kLargestTensor) Fail(Fault::kOutOfRange, "count is {}, expected at most 2^48", count);
  return {name, TensorView::Bytes(pointer, count), writes, place};
}

// Where the kind of a copy says that one side is. `host_kind` has the host on that side only.
Place PlaceUnder(int kind, int host_kind) {
  const bool buffered_source = kind == ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE && host_kind == ACL_MEMCPY_HOST_TO_DEVICE;
  const bool any =
      kind == host_kind || kind == ACL_MEMCPY_HOST_TO_HOST || kind == ACL_MEMCPY_DEFAULT || buffered_source;
  return any ? Place::kAny : Place::kDevice;
}

Task CopyTask(std::string_view call, void* dst, size_t dest_max, const void* src, size_t count, int kind) {
  Task task{call,
            {ByteAccess("dst", dst, count, true, PlaceUnder(kind, ACL_MEMCPY_DEVICE_TO_HOST)),
             ByteAccess("src", src, count, false, PlaceUnder(kind, ACL_MEMCPY_HOST_TO_DEVICE))},
            [=](Queue& queue, const std::stop_token& /*stop*/) { queue.Copy(dst, src, count); }};
  if (count > dest_max) Fail(Fault::kOutOfRange, "count is {}, but destMax is only {}", count, dest_max);
  if (kind < ACL_MEMCPY_HOST_TO_HOST || kind > ACL_MEMCPY_INTER_DEVICE_TO_DEVICE) {
    Refuse("kind is {}, expected an aclrtMemcpyKind", kind);
  }
  return task;
}

Task FillTask(std::string_view call, void* pointer, size_t max_count, int32_t value, size_t count) {
  Task task{
      call,
      {ByteAccess("devPtr", pointer, count, true, Place::kDeviceOrPinned)},
      [=](Queue& queue, const std::stop_token& /*stop*/) { queue.Fill(pointer, static_cast<uint8_t>(value), count); }};
  if (count > max_count) Fail(Fault::kOutOfRange, "count is {}, but maxCount is only {}", count, max_count);
  return task;
}

// On the calling thread, beside whatever the streams are doing.
void RunAtOnce(const Task& task) {
  const auto queue = DeviceBackend().CreateQueue({.device = Context::Current()->device(), .threads = 0, .stop = {}});
  if (check::Enabled()) check::Admit(task, nullptr, 0);
  RunTraced(task.call, task.accesses, *queue, [&](Queue& traced) { task.run(traced, {}); });
  queue->Finish();
}

// Memory that Foothill did not allocate cannot be kept alive for the task, so the caller waits instead.
void RunInOrder(Task task, aclrtStream handle) {
  const bool foreign =
      std::ranges::any_of(task.accesses, [](const Access& access) { return !FindAllocation(access.view.data); });
  const auto stream = FindStream(handle);
  const Stream::Ticket ticket = stream->Submit(std::move(task));
  if (foreign) stream->Wait(ticket);
}

}  // namespace

// Policies choose among Ascend's page sizes and memory banks, and change no result.
aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return Malloc(__func__, MemoryKind::kDevice, devPtr, size, kAllocationUnit);
}

aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return Malloc(__func__, MemoryKind::kDevice, devPtr, size, 0);
}

aclError aclrtMallocHost(void** hostPtr, size_t size) {
  return Malloc(__func__, MemoryKind::kPinnedHost, hostPtr, size, 0);
}

aclError aclrtFree(void* devPtr) { return Free(__func__, MemoryKind::kDevice, devPtr); }

aclError aclrtFreeHost(void* hostPtr) { return Free(__func__, MemoryKind::kPinnedHost, hostPtr); }

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind) {
  return AclDoor(__func__, [&, call = __func__, direction = static_cast<int>(kind)] {
    if (count > 0) RunAtOnce(CopyTask(call, dst, destMax, src, count, direction));
  });
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream) {
  return AclDoor(__func__, [&, call = __func__, direction = static_cast<int>(kind)] {
    if (count == 0) return;
    Task task = CopyTask(call, dst, destMax, src, count, direction);
    if (direction == ACL_MEMCPY_HOST_TO_HOST) Fail(Fault::kUnsupported, "kind is HOST_TO_HOST, which cannot be queued");
    RunInOrder(std::move(task), stream);
  });
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count) {
  return AclDoor(__func__, [&, call = __func__] {
    if (count > 0) RunAtOnce(FillTask(call, devPtr, maxCount, value, count));
  });
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count, aclrtStream stream) {
  return AclDoor(__func__, [&, call = __func__] {
    if (count > 0) RunInOrder(FillTask(call, devPtr, maxCount, value, count), stream);
  });
}

aclError aclrtGetMemInfo(aclrtMemAttr /*attr*/, size_t* freeBytes, size_t* totalBytes) {
  return AclDoor(__func__, [&] {
    size_t& free_result = Required(freeBytes, "free");
    size_t& total_result = Required(totalBytes, "total");
    const MemoryUse use = DeviceBackend().Memory(Context::Current()->device());
    free_result = use.free_bytes;
    total_result = use.total_bytes;
  });
}
