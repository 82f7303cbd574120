// How libfoothill.so finds the CUDA backend, which is a module so that the library needs nothing of CUDA's.
#pragma once

#include "backend/backend.h"
#include "core/export.h"

// Throws Fault::kNoDevice if there is no driver or no GPU.
extern "C" FOOTHILL_PRIVATE foothill::Backend* FoothillCudaBackend();
