// The first half of an index kernel: the numbers are read once and checked, before anything is written.
#pragma once

#include <cstdint>
#include <vector>

#include "core/problems/index.h"

namespace foothill::cpu {

// A slice's offsets from the first of each side, in bytes.
struct SliceMove {
  int64_t to;
  int64_t from;
};

// In the order of the index. Throws Fault::kKernelFailed for a bad number.
std::vector<SliceMove> MovesOf(const IndexProblem& problem);

}  // namespace foothill::cpu
