#pragma once

#include <string_view>

#include "core/export.h"
#include "core/settings.h"

namespace foothill {

// Writes "foothill: <topic>: <message>" to standard error, if `level` is at least the current log level.
FOOTHILL_PRIVATE void Log(LogLevel level, std::string_view topic, std::string_view message);

void SetLogLevel(LogLevel level);

}  // namespace foothill
