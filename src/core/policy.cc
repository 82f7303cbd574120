#include "core/policy.h"

#include <mutex>
#include <set>
#include <string>

#include "core/error.h"
#include "core/log.h"
#include "core/settings.h"

namespace foothill {
namespace {

void WarnOnce(std::string_view topic, const std::string& warning) {
  static std::mutex mutex;
  static auto* const given = new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  // At the level of errors, which is the default one.
  if (given->insert(warning).second) Log(LogLevel::kError, topic, warning);
}

}  // namespace

Policy Policy::FromSettings(std::string_view call) {
  const Settings& settings = GetSettings();
  return {call, settings.strict ? Portability::kRefuse : Portability::kWarn, settings.extensions};
}

void Policy::Unportable(std::string_view what) const {
  if (portability == Portability::kIgnore) return;
  if (portability == Portability::kRefuse) Refuse("{} (refused because FOOTHILL_STRICT=1)", what);
  WarnOnce("portability warning", fmt::format("{}: {}", call, what));
}

void Policy::Caution(std::string_view what) const {
  if (portability != Portability::kIgnore) WarnOnce("warning", fmt::format("{}: {}", call, what));
}

void Policy::Extension(std::string_view what) const {
  if (!extensions) Refuse("{} (FOOTHILL_EXTENSIONS=1 lifts this rule)", what);
}

}  // namespace foothill
