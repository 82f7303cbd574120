#include "runtime/backends.h"

#include "backend/cpu/cpu_backend.h"
#include "core/error.h"

namespace foothill {

Backend& GetBackend(BackendKind kind) {
  if (kind == BackendKind::kCuda) Fail(Fault::kNoDevice, "the CUDA backend is not part of this build");
  return cpu::GetBackend();
}

}  // namespace foothill
