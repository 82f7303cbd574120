// For operators whose every output is a sum of products.
#pragma once

#include <cmath>
#include <vector>

#include "support/device.h"
#include "support/tensor.h"

namespace foothill::test {

// An exact sum, and how far from it the documented arithmetic may come before the output is rounded.
struct BoundedSum {
  static constexpr double kFloat32Error = 1e-6;

  double value = 0;
  double slack = 0;

  void Add(double term, double relative_error = kFloat32Error) {
    value += term;
    slack += std::abs(term) * relative_error;
  }
};

// The largest relative error of rounding to this float type.
double RoundingErrorOf(aclDataType type);

// The relative error of a term. The CUDA backend narrows FLOAT where cubeMathType allows.
double TermError(int cube_math_type);

// Also checks that nothing was written outside the view.
testing::AssertionResult HoldsSums(const DeviceTensor& output, const std::vector<BoundedSum>& sums);

// Dense, with its last two axes swapped, or scattered.
Shape MatrixStrides(const Shape& shape, Random& random);

// A tensor of such strides, which may start off every alignment.
DeviceTensor AnyMatrices(aclDataType type, const Shape& shape, Random& random);

// Both phases, and the wait. Returns the first status that is not 0.
template <class FirstPhase, class... Arguments>
int RunBothPhases(FirstPhase first_phase, SecondPhase* second_phase, aclrtStream stream, Arguments... arguments) {
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  const int status = first_phase(arguments..., &workspace_size, &executor);
  return status != 0 ? status : LaunchAndWait(second_phase, workspace_size, executor, stream);
}

}  // namespace foothill::test
