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
  enum class Source : uint8_t { kScalar, kTensor, kRamp };

  Source source = Source::kScalar;
  DType type = DType::kUndefined;
  std::byte* data = nullptr;
  LoopAxes strides{};  // in elements, or a ramp's steps

  // A scalar, for each way of computing.
  double real = 0;
  int64_t integer = 0;
};

struct ElementwiseLoop {
  ElementwiseFunctor functor;
  DType promoted;
  int64_t elements = 0;
  int rank = 0;  // at least 1
  int input_count = 0;
  LoopAxes counts{};
  LoopOperand output{};
  std::array<LoopOperand, ElementwiseProblem::kMostInputs> inputs{};

  void Bind(const Binder& bind) {
    bind(output.data);
    for (LoopOperand& input : inputs) bind(input.data);
  }
};

// Sorts the axes by the output's strides, and merges those that are one run in every operand.
FOOTHILL_PRIVATE ElementwiseLoop LoopOf(const ElementwiseProblem& problem);
FOOTHILL_PRIVATE ElementwiseLoop LoopOf(const ConvertProblem& problem);

}  // namespace foothill
