// An elementwise problem, reduced to the fewest axes. Every backend's kernel starts from this plain value.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/export.h"
#include "core/problems/elementwise.h"

namespace foothill {

// The innermost axis comes first.
using LoopAxes = std::array<int64_t, ElementwiseProblem::kHighestRank>;

struct LoopOperand {
  std::byte* data = nullptr;  // null for a scalar
  DType type = DType::kUndefined;
  LoopAxes strides{};  // in elements

  // A scalar, for each way of computing.
  float real = 0;
  int64_t integer = 0;
};

struct ElementwiseLoop {
  ElementwiseOperator op;
  DType promoted;
  int64_t elements = 0;
  int rank = 0;  // at least 1
  LoopAxes counts{};
  LoopOperand output{};
  int input_count = 0;
  std::array<LoopOperand, ElementwiseProblem::kMostInputs> inputs{};
};

// Sorts the axes by the output's strides, and merges those that are one run in every operand.
FOOTHILL_PRIVATE ElementwiseLoop LoopOf(const ElementwiseProblem& problem);

}  // namespace foothill
