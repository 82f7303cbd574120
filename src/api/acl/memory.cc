#include "runtime/memory.h"

#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "core/arithmetic.h"
#include "runtime/backends.h"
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

aclError aclrtGetMemInfo(aclrtMemAttr /*attr*/, size_t* freeBytes, size_t* totalBytes) {
  return AclDoor(__func__, [&] {
    size_t& free_result = Required(freeBytes, "free");
    size_t& total_result = Required(totalBytes, "total");
    const MemoryUse use = DeviceBackend().Memory(Context::Current()->device());
    free_result = use.free_bytes;
    total_result = use.total_bytes;
  });
}
