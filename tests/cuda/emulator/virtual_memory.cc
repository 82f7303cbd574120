// The driver's virtual memory. A mapping is closed until it is given access, and unmapping waits for no stream.
#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <string_view>

#include "emulator/gpus.h"

namespace emulator {
namespace {

constexpr size_t kGranularity = size_t{2} << 20;
constexpr size_t kMostPhysicalBytes = size_t{16} << 30;
constexpr int kClosedPages = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct PhysicalBlock {
  size_t bytes;
  int gpu;
};

struct VirtualMemory {
  std::map<CUdeviceptr, void*> reservations;                     // to the start before alignment
  std::map<CUmemGenericAllocationHandle, PhysicalBlock> blocks;  // by file descriptor
  std::map<CUdeviceptr, PhysicalBlock> mappings;
};

VirtualMemory& virtual_memory = *new VirtualMemory;

void* HostAddress(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUresult AddressReserve(CUdeviceptr* start, size_t bytes, size_t alignment, CUdeviceptr /*hint*/,
                        unsigned long long /*flags*/) {
  const std::scoped_lock lock(GpuMutex());
  if (bytes % kGranularity != 0 || alignment != kGranularity) Misuse("a reservation that is not aligned");
  void* const room = mmap(nullptr, bytes + kGranularity, PROT_NONE, kClosedPages, -1, 0);
  if (room == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *start = (reinterpret_cast<uintptr_t>(room) / kGranularity + 1) * kGranularity;
  virtual_memory.reservations[*start] = room;
  return CUDA_SUCCESS;
}

CUresult AddressFree(CUdeviceptr start, size_t bytes) {
  const std::scoped_lock lock(GpuMutex());
  const auto reservation = virtual_memory.reservations.extract(start);
  const auto mapping = virtual_memory.mappings.lower_bound(start);
  if (!reservation) Misuse("freeing addresses that were not reserved");
  if (mapping != virtual_memory.mappings.end() && mapping->first < start + bytes) Misuse("freeing mapped addresses");
  munmap(reservation.mapped(), bytes + kGranularity);
  return CUDA_SUCCESS;
}

CUresult CreateBlock(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long /*flags*/) {
  const std::scoped_lock lock(GpuMutex());
  if (bytes % kGranularity != 0 || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->location.id >= kGpus) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (bytes > kMostPhysicalBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  const int file = memfd_create("emulated GPU", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, static_cast<off_t>(bytes)) != 0) Misuse("the host has no room for a block");
  virtual_memory.blocks[*handle = file] = {bytes, properties->location.id};
  return CUDA_SUCCESS;
}

CUresult ReleaseBlock(CUmemGenericAllocationHandle handle) {
  const std::scoped_lock lock(GpuMutex());
  if (virtual_memory.blocks.erase(handle) == 0) Misuse("releasing what was not created");
  close(static_cast<int>(handle));
  return CUDA_SUCCESS;
}

CUresult MapBlock(CUdeviceptr start, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long /*flags*/) {
  const std::scoped_lock lock(GpuMutex());
  const PhysicalBlock block = virtual_memory.blocks.at(handle);
  if (start % kGranularity != 0 || bytes != block.bytes || offset != 0)
    Misuse("a mapping that is not of a whole block");
  if (!virtual_memory.mappings.emplace(start, block).second) Misuse("mapping over a mapping");
  if (mmap(HostAddress(start), bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, static_cast<int>(handle), 0) == MAP_FAILED) {
    Misuse("the host has no room for a mapping");
  }
  AddMappedMemory(HostAddress(start), bytes, block.gpu);
  return CUDA_SUCCESS;
}

CUresult SetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc* accesses, size_t count) {
  const std::scoped_lock lock(GpuMutex());
  const int owner = virtual_memory.mappings.at(start).gpu;
  for (size_t index = 0; index < count; ++index) {
    int is_peer = 0;
    cudaDeviceCanAccessPeer(&is_peer, accesses[index].location.id, owner);
    if (accesses[index].location.id != owner && is_peer == 0) return CUDA_ERROR_INVALID_VALUE;
    if (accesses[index].location.id == owner && accesses[index].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
      mprotect(HostAddress(start), bytes, PROT_READ | PROT_WRITE);
    }
  }
  return CUDA_SUCCESS;
}

CUresult UnmapBlock(CUdeviceptr start, size_t bytes) {
  const std::scoped_lock lock(GpuMutex());
  const auto mapping = virtual_memory.mappings.extract(start);
  if (!mapping || mapping.mapped().bytes != bytes) Misuse("unmapping what is not a whole mapping");
  RemoveMappedMemory(HostAddress(start));
  const bool closed = mmap(HostAddress(start), bytes, PROT_NONE, kClosedPages | MAP_FIXED, -1, 0) != MAP_FAILED;
  return closed ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

}  // namespace

void* FindVirtualMemoryCall(std::string_view name) {
  if (name == "cuMemAddressReserve") return reinterpret_cast<void*>(AddressReserve);
  if (name == "cuMemAddressFree") return reinterpret_cast<void*>(AddressFree);
  if (name == "cuMemCreate") return reinterpret_cast<void*>(CreateBlock);
  if (name == "cuMemRelease") return reinterpret_cast<void*>(ReleaseBlock);
  if (name == "cuMemMap") return reinterpret_cast<void*>(MapBlock);
  if (name == "cuMemSetAccess") return reinterpret_cast<void*>(SetAccess);
  return name == "cuMemUnmap" ? reinterpret_cast<void*>(UnmapBlock) : nullptr;
}

}  // namespace emulator
