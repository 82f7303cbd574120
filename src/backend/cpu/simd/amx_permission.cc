#include "backend/cpu/simd/amx_permission.h"

#if defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace foothill::cpu {

// Weak, so that no compiler assumes that this is the definition that runs.
[[gnu::weak]] bool RequestAmx() {
  constexpr unsigned kBf16AndTile = 1U << 22 | 1U << 24;
  constexpr int kTileDataState = 18;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & kBf16AndTile) == kBf16AndTile && syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, kTileDataState) == 0;
}

}  // namespace foothill::cpu

#endif
