#pragma once

#include "core/export.h"

namespace foothill {

// Whether this process is a fork of one that had called this function. Such a child has its parent's locks and none
// of its threads.
FOOTHILL_PRIVATE bool IsForkedChild();

}  // namespace foothill
