#include "runtime/virtual_memory.h"

#include "acl/acl_rt.h"
#include "api/acl/acl_door.h"
#include "runtime/context.h"
#include "runtime/devices.h"

using namespace foothill;

namespace {

void CheckZero(uint64_t value, std::string_view name) {
  if (value != 0) Refuse("{} is {}, expected 0", name, value);
}

void CheckMappingSize(size_t size) {
  if (size == 0) Refuse("size is 0, expected at least 1");
  if (size > kLargestTensor) Fail(Fault::kOutOfMemory, "cannot provide {} bytes", size);
}

void* RequiredAddress(void* address) {
  if (address == nullptr) Fail(Fault::kNullArgument, "virPtr is null");
  return address;
}

// memAttr chooses among Ascend's page sizes, and changes no result.
int DeviceOfProperties(const aclrtPhysicalMemProp* properties) {
  const aclrtPhysicalMemProp& prop = Required(properties, "prop");
  CheckZero(StoredEnum(prop.handleType), "prop.handleType");
  CheckZero(StoredEnum(prop.allocationType), "prop.allocationType");
  if (const int type = StoredEnum(prop.location.type); type != ACL_MEM_LOCATION_TYPE_DEVICE) {
    Fail(Fault::kUnsupported, "prop.location.type is {}, expected ACL_MEM_LOCATION_TYPE_DEVICE", type);
  }
  const auto device = static_cast<int>(prop.location.id);
  CheckDevice(device, "prop.location.id");
  return device;
}

}  // namespace

// llama.cpp asks before it has set any device.
aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp* prop, aclrtMemGranularityOptions option,
                                          size_t* granularity) {
  return AclDoor(__func__, [&, value = static_cast<int>(option)] {
    size_t& result = Required(granularity, "granularity");
    DeviceOfProperties(prop);
    if (value != ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM && value != ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED) {
      Refuse("option is {}, expected 0 or 1", value);
    }
    result = kMappingUnit;
  });
}

aclError aclrtReserveMemAddress(void** virPtr, size_t size, size_t alignment, void* expectPtr, uint64_t flags) {
  return AclDoor(__func__, [&] {
    void*& result = Required(virPtr, "virPtr");
    CheckMappingSize(size);
    CheckZero(alignment, "alignment");
    if (expectPtr != nullptr) Fail(Fault::kUnsupported, "expectPtr is {}, expected null", expectPtr);
    if (flags > 1) Refuse("flags is {}, expected 0, or 1 for huge pages", flags);
    result = ReserveAddresses(Context::Current()->device(), size);
  });
}

aclError aclrtReleaseMemAddress(void* virPtr) {
  return AclDoor(__func__, [&] { ReleaseAddresses(RequiredAddress(virPtr)); });
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size, const aclrtPhysicalMemProp* prop, uint64_t flags) {
  return AclDoor(__func__, [&] {
    aclrtDrvMemHandle& result = Required(handle, "handle");
    const int device = DeviceOfProperties(prop);
    CheckMappingSize(size);
    if (size % kMappingUnit != 0) Refuse("size is {}, expected a multiple of the granularity, {}", size, kMappingUnit);
    CheckZero(flags, "flags");
    Context::Current();
    result = AllocatePhysical(device, size);
  });
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  return AclDoor(__func__, [&] { FreePhysical(handle); });
}

aclError aclrtMapMem(void* virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle, uint64_t flags) {
  return AclDoor(__func__, [&] {
    CheckZero(offset, "offset");
    CheckZero(flags, "flags");
    MapMemory(RequiredAddress(virPtr), size, handle);
  });
}

aclError aclrtUnmapMem(void* virPtr) {
  return AclDoor(__func__, [&] { UnmapMemory(RequiredAddress(virPtr)); });
}
