// Copies and fills.
#include <algorithm>

#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "core/policy.h"
#include "core/shared_bytes.h"
#include "runtime/backends.h"
#include "runtime/capture.h"
#include "runtime/check/checker.h"
#include "runtime/context.h"

using namespace foothill;

namespace {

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

void CheckCopyKind(int kind) {
  if (kind < ACL_MEMCPY_HOST_TO_HOST || kind > ACL_MEMCPY_INTER_DEVICE_TO_DEVICE) {
    Refuse("kind is {}, expected an aclrtMemcpyKind", kind);
  }
}

Task CopyTask(std::string_view call, void* dst, size_t dest_max, const void* src, size_t count, int kind) {
  Task task{call,
            {ByteAccess("dst", dst, count, true, PlaceUnder(kind, ACL_MEMCPY_DEVICE_TO_HOST)),
             ByteAccess("src", src, count, false, PlaceUnder(kind, ACL_MEMCPY_HOST_TO_DEVICE))},
            [=](Queue& queue, const std::stop_token& /*stop*/) { queue.Copy(dst, src, count); }};
  if (count > dest_max) Fail(Fault::kOutOfRange, "count is {}, but destMax is only {}", count, dest_max);
  CheckCopyKind(kind);
  return task;
}

Access RowAccess(std::string_view name, const void* pointer, size_t pitch, const RowCopy& rows, Place place) {
  const bool writes = name == "dst";
  if (pitch < rows.width || pitch > kLargestTensor / rows.height) {
    Fail(Fault::kOutOfRange, "{} is {}, expected at least the width, {}, and at most 2^48 bytes in all rows",
         writes ? "dpitch" : "spitch", pitch, rows.width);
  }
  Access access = ByteAccess(name, pointer, rows.width, writes, place);
  access.view.shape = {static_cast<int64_t>(rows.height), static_cast<int64_t>(rows.width)};
  access.view.strides = {static_cast<int64_t>(pitch), 1};
  return access;
}

Task RowCopyTask(std::string_view call, const RowCopy& rows, int kind) {
  constexpr size_t kMostRows = 5 << 20;
  if (rows.height > kMostRows) Fail(Fault::kOutOfRange, "height is {}, expected at most {}", rows.height, kMostRows);
  CheckCopyKind(kind);
  if (kind == ACL_MEMCPY_HOST_TO_HOST) Fail(Fault::kUnsupported, "kind is HOST_TO_HOST, expected a side on a device");
  Task task{call,
            {RowAccess("dst", rows.to, rows.to_pitch, rows, PlaceUnder(kind, ACL_MEMCPY_DEVICE_TO_HOST)),
             RowAccess("src", rows.from, rows.from_pitch, rows, PlaceUnder(kind, ACL_MEMCPY_HOST_TO_DEVICE))},
            [rows](Queue& queue, const std::stop_token& /*stop*/) { queue.CopyRows(rows); }};
  if (ShareBytes(task.accesses[0].view, task.accesses[1].view)) Refuse("dst overlaps src");
  if (kind != ACL_MEMCPY_HOST_TO_DEVICE && kind != ACL_MEMCPY_DEVICE_TO_HOST) {
    Policy::FromSettings(call).Unportable("kind is not HOST_TO_DEVICE or DEVICE_TO_HOST, which CANN 8.3 requires");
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
  RefuseUnsafeCallInCapture(nullptr);
  const auto queue = DeviceBackend().CreateQueue({.device = Context::Current()->device(), .threads = 0, .stop = {}});
  if (check::Enabled()) check::Admit(task, nullptr, 0);
  RunTraced(task.call, task.accesses, *queue, [&](Queue& traced) { task.run(traced, {}); });
  queue->Finish();
}

// Memory that Foothill did not allocate cannot be kept alive for the task, so the caller waits instead.
void RunInOrder(Task task, aclrtStream handle) {
  HeldBlocks held;
  const bool foreign = std::ranges::any_of(
      task.accesses, [&](const Access& access) { return !HoldMemory({access.view.data, 1}, held); });
  const auto stream = FindStream(handle);
  if (foreign) RefuseUnsafeCallInCapture(stream.get());
  held.clear();
  const Stream::Ticket ticket = stream->Submit(std::move(task));
  if (foreign) stream->Wait(ticket);
}

}  // namespace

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

aclError aclrtMemcpy2d(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                       aclrtMemcpyKind kind) {
  return AclDoor(__func__, [&, call = __func__, direction = static_cast<int>(kind)] {
    if (width > 0 && height > 0) RunAtOnce(RowCopyTask(call, {dst, dpitch, src, spitch, width, height}, direction));
  });
}

aclError aclrtMemcpy2dAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                            aclrtMemcpyKind kind, aclrtStream stream) {
  return AclDoor(__func__, [&, call = __func__, direction = static_cast<int>(kind)] {
    if (width == 0 || height == 0) return;
    RunInOrder(RowCopyTask(call, {dst, dpitch, src, spitch, width, height}, direction), stream);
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
