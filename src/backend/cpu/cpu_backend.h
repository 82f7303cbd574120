#pragma once

#include "backend/backend.h"

namespace foothill::cpu {

Backend& GetBackend();

}  // namespace foothill::cpu
