// Operators that take a row's elements in pairs. Each operand is float32, float16 or bfloat16, the arithmetic is
// float32, and rows are not empty.
#pragma once

#include "core/problems/rows.h"

namespace foothill {

enum class GateActivation : uint8_t { kSilu, kGelu, kGeluTanh };

// activated = activation(gate), and output = activated * value.
struct GateProblem {
  GateActivation activation;
  RowOperand gate;
  RowOperand value;
  RowOperand output;
  RowOperand activated{};  // optional
  Rows rows{};

  auto operands() { return std::array{&gate, &value, &output, &activated}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

// Where the two elements of pair j lie, in a row of 2h.
enum class Pairing : uint8_t {
  kHalves,              // j and j + h
  kNeighbours,          // 2j and 2j + 1
  kNeighboursToHalves,  // as neighbours in the input, and as halves in the other operands
};

// A pair (a, b) becomes (a cos - b sin, b cos + a sin), each with the cos and sin of the place that it goes to. Rows
// have one axis. The output may be exactly the input.
struct RotaryProblem {
  Pairing pairing;
  RowOperand input;
  RowOperand cos;
  RowOperand sin;
  RowOperand output;
  Rows rows{};

  auto operands() { return std::array{&input, &cos, &sin, &output}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

}  // namespace foothill
