#pragma once

#include "ops/attention/front.h"

namespace foothill {

// Sets the scale, the score modifiers, the sinks and the dropout of a problem that has its heads and sequences.
void ReadModifiers(const AttentionRequest& request, AttentionProblem& problem);

}  // namespace foothill
