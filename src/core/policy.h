#pragma once

#include <cstdint>
#include <string_view>

#include "core/export.h"

namespace foothill {

// What a call does with input that Ascend may not take. The default takes everything, silently.
struct FOOTHILL_PRIVATE Policy {
  enum class Portability : uint8_t { kIgnore, kWarn, kRefuse };

  std::string_view call;  // for the warnings
  Portability portability = Portability::kIgnore;
  bool extensions = true;

  // The policy of the CANN interfaces.
  static Policy FromSettings(std::string_view call);

  // Input that only some Ascend releases or chips take. Each `what` warns once, so it must not quote values.
  void Unportable(std::string_view what) const;

  // Input that Ascend documents, but that is probably a mistake or may fail there. Warns likewise, and never refuses.
  void Caution(std::string_view what) const;

  // Input that Ascend refuses and Foothill can run. `what` names the value and Ascend's rule.
  void Extension(std::string_view what) const;
};

}  // namespace foothill
