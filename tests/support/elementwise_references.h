// What each functor of the elementwise table means, in float64 and in integers modulo 2^64.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string_view>

namespace foothill::test {

// x holds the inputs, in the order of the parameters.
struct ElementwiseReference {
  double (*real)(const double* x);
  uint64_t (*integer)(const uint64_t* x) = nullptr;
};

inline const std::map<std::string_view, ElementwiseReference> kElementwiseReferences = {
    {"Add", {[](const double* x) { return x[0] + x[2] * x[1]; }, [](const uint64_t* x) { return x[0] + x[2] * x[1]; }}},
    {"Mul", {[](const double* x) { return x[0] * x[1]; }, [](const uint64_t* x) { return x[0] * x[1]; }}},
    {"Silu", {[](const double* x) { return x[0] / (1 + std::exp(-x[0])); }}},
};

}  // namespace foothill::test
