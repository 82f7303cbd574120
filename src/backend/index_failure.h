#pragma once

#include <string_view>

#include "core/problems/index.h"

namespace foothill {

// Why a launch failed, for fmt: {0} is picked_count, {1} a position in the index, {2} the number there, and {name} the
// index's name.
constexpr std::string_view IndexFailureText(IndexProblem::Kind kind) {
  return kind == IndexProblem::Kind::kRepeat ? "{name} must hold counts from 0 that add up to {0}, which is outputSize"
                                             : "element {1} of {name} is {2}, which is outside a dim of size {0}";
}

}  // namespace foothill
