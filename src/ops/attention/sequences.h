#pragma once

#include "ops/attention/front.h"

namespace foothill {

// Sets the sequences and the pages. The ranks have been checked.
void ReadSequences(const AttentionRequest& request, AttentionProblem& problem);

// Makes the packed rows after the last sequence its padding. With no sequence, it adds an empty one that has no masks
// or modifiers.
void PadLastSequence(AttentionProblem& problem, int64_t query_rows);

// Refuses a batch past kMostSequences. `name` is the argument that set its size.
void CheckSequenceCount(int64_t count, std::string_view name);

}  // namespace foothill
