// Rows scaled by their own statistics. Each operand is float32, float16 or bfloat16, and the arithmetic is float32.
// An output may be exactly an input.
#pragma once

#include "core/problems/rows.h"

namespace foothill {

// output = (x - mean) * rstd * scale + shift, where rstd = 1 / sqrt(mean((x - mean)^2) + epsilon). Rows may be empty.
struct NormProblem {
  bool centres = false;  // otherwise the mean counts as 0
  double epsilon = 0;
  RowOperand input;
  RowOperand output;

  // The rest are optional. With these two, x is sum = input + addend, as it is stored. Otherwise x is the input.
  RowOperand addend{};
  RowOperand sum{};

  RowOperand scale{};
  RowOperand shift{};

  // One for each row. Programs give these too little room and any alignment, so they are never read back.
  RowOperand mean{};
  RowOperand rstd{};

  Rows rows{};

  auto operands() { return std::array{&input, &output, &addend, &sum, &scale, &shift, &mean, &rstd}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

enum class SoftmaxForm : uint8_t {
  kPlain,
  kLog,
  kCrossEntropy,  // output = softmax - labels, and each row's loss = -sum(labels * log softmax)
};

struct SoftmaxProblem {
  SoftmaxForm form;
  RowOperand input;
  RowOperand output;
  RowOperand labels{};
  RowOperand loss{};
  Rows rows{};

  auto operands() { return std::array{&input, &output, &labels, &loss}; }
  void Bind(const Binder& bind) { BindEach(operands(), bind); }
};

}  // namespace foothill
