#include "core/log.h"

#include <fmt/core.h>

#include <atomic>
#include <cstdio>

namespace foothill {
namespace {

std::atomic<LogLevel>& CurrentLogLevel() {
  static std::atomic<LogLevel> level = LogLevelSetting();
  return level;
}

}  // namespace

void Log(LogLevel level, std::string_view topic, std::string_view message) {
  // One fputs keeps lines whole across threads, and, unlike fmt::print, does not throw when stderr is closed.
  if (level >= CurrentLogLevel().load()) std::fputs(fmt::format("foothill: {}: {}\n", topic, message).c_str(), stderr);
}

void SetLogLevel(LogLevel level) { CurrentLogLevel() = level; }

}  // namespace foothill
