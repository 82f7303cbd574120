#pragma once

#include "backend/backend.h"
#include "core/export.h"
#include "core/settings.h"

namespace foothill {

// Throws, naming what is missing, if this backend cannot run here.
FOOTHILL_PRIVATE Backend& GetBackend(BackendKind kind);

// The one that FOOTHILL_BACKEND names. It serves all virtual devices.
inline Backend& DeviceBackend() { return GetBackend(GetSettings().backend); }

}  // namespace foothill
