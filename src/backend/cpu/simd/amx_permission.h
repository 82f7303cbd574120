#pragma once

#include "core/export.h"

namespace foothill::cpu {

// Whether the CPU has AMX-BF16 and Linux lets this process use it. Asking makes every signal frame larger, so it is
// done only for FOOTHILL_ISA=amx. Exported so that tests/amx_model can answer in its place.
FOOTHILL_PRIVATE bool RequestAmx();

}  // namespace foothill::cpu
