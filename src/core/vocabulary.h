// Messages name arguments and types as CANN does. A caller with other names for them lends those.
#pragma once

#include <string_view>

#include "core/export.h"

namespace foothill {

// In force on this thread while it lives, ahead of any older one. `entries` is like "query=q,BF16=bfloat16", and is
// read only when a message is made.
class FOOTHILL_PRIVATE Vocabulary {
 public:
  explicit Vocabulary(std::string_view entries);
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;
  ~Vocabulary();

 private:
  friend std::string_view Named(std::string_view word);

  std::string_view entries_;
  const Vocabulary* older_;
};

// The caller's name for one of CANN's.
FOOTHILL_PRIVATE std::string_view Named(std::string_view word);

}  // namespace foothill
