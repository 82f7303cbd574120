#pragma once

#include <vector>

#include "support/device.h"

namespace foothill::test {

inline constexpr size_t kGranule = size_t{2} << 20;

inline aclrtPhysicalMemProp PropertiesOfDevice(uint32_t device) {
  return {ACL_MEM_HANDLE_TYPE_NONE,
          ACL_MEM_ALLOCATION_TYPE_PINNED,
          ACL_HBM_MEM_HUGE,
          {device, ACL_MEM_LOCATION_TYPE_DEVICE},
          0};
}

// Four granules of addresses, and physical blocks of one granule each. The test unmaps what it maps.
struct VirtualRange {
  explicit VirtualRange(size_t block_count) : blocks(block_count) {
    const aclrtPhysicalMemProp properties = PropertiesOfDevice(0);
    EXPECT_OK(aclrtReserveMemAddress(&start, 4 * kGranule - 5, 0, nullptr, 1));
    for (aclrtDrvMemHandle& block : blocks) EXPECT_OK(aclrtMallocPhysical(&block, kGranule, &properties, 0));
  }

  std::byte* at(size_t granule) const { return static_cast<std::byte*>(start) + granule * kGranule; }
  int Map(size_t granule, size_t block) const { return aclrtMapMem(at(granule), kGranule, 0, blocks[block], 0); }

  void GiveBack() const {
    for (aclrtDrvMemHandle block : blocks) EXPECT_OK(aclrtFreePhysical(block));
    EXPECT_OK(aclrtReleaseMemAddress(start));
  }

  void* start = nullptr;
  std::vector<aclrtDrvMemHandle> blocks;
};

}  // namespace foothill::test
