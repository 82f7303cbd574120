#include "support/elementwise_references.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string>

namespace foothill::test::elementwise_references {
namespace {

using exact::Whole;
using enum ElementwiseReference::Kind;

// A NaN is the only number that differs from itself.
template <class T>
T Larger(T a, T b) {
  return a != a ? a : b != b ? b : std::max(a, b);  // NOLINT(misc-redundant-expression)
}

template <class T>
T Smaller(T a, T b) {
  return -Larger(-a, -b);
}

// Modulo 2^64.
Whole WholePower(Whole base, Whole exponent) {
  if (exponent < 0) return base * base == 1 ? WholePower(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<uint64_t>(WholePower(base, exponent / 2));
  return Whole{root * root * static_cast<uint64_t>(exponent % 2 == 1 ? base : 1)};
}

Whole WholeFloorQuotient(Whole a, Whole b) { return b == 0 ? 0 : (a - (a % b + b) % b) / b; }

double FloorQuotient(double a, double b) {
  const bool just_below_zero = std::isinf(b) && std::isfinite(a) && a != 0 && (a < 0) != (b < 0);
  return just_below_zero ? -1 : std::floor(a / b);
}

double HardSigmoidOf(double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }

double TanhGelu(double x) {
  const double u = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return u > 0 ? x / 2 * (1 + std::tanh(u)) : x / 2 * std::exp(u) / std::cosh(std::max(u, -700.0));
}

// The exponential has only float32's range.
double EluOf(const double* x) { return x[2] * (x[0] > 0 ? x[0] : x[1] * static_cast<float>(std::expm1(x[0] * x[3]))); }

double SoftplusOf(double x, double beta, double threshold) {
  if (beta * x > threshold) return x;
  return (beta * x > 40 ? beta * x : std::log1p(std::exp(beta * x))) / beta;
}

#define FOOTHILL_REAL(...) [](const double* x) -> double { return __VA_ARGS__; }
#define FOOTHILL_WHOLE(...) [](const Whole* x) -> Whole { return __VA_ARGS__; }
#define FOOTHILL_BOTH(...) FOOTHILL_REAL(__VA_ARGS__), FOOTHILL_WHOLE(__VA_ARGS__)

const ElementwiseReference kPower = {FOOTHILL_REAL(std::pow(x[0], x[1])), FOOTHILL_WHOLE(WholePower(x[0], x[1]))};

const std::map<std::string, ElementwiseReference> kByName = {
    {"Abs", {FOOTHILL_BOTH(x[0] < 0 ? -x[0] : x[0])}},
    {"Neg", {FOOTHILL_BOTH(-x[0])}},
    {"Sign",
     {FOOTHILL_BOTH(x[0] > 0   ? 1
                    : x[0] < 0 ? -1
                               : 0)}},
    {"Sqrt", {FOOTHILL_REAL(std::sqrt(x[0]))}},
    {"Exp", {FOOTHILL_REAL(std::exp(x[0]))}},
    {"Log", {FOOTHILL_REAL(std::log(x[0]))}},
    {"Sin", {FOOTHILL_REAL(std::sin(x[0]))}},
    {"Cos", {FOOTHILL_REAL(std::cos(x[0]))}},
    {"Tanh", {FOOTHILL_REAL(std::tanh(x[0]))}},
    {"Sigmoid", {FOOTHILL_REAL(1 / (1 + std::exp(-x[0])))}},
    {"Silu", {FOOTHILL_REAL(x[0] / (1 + std::exp(-x[0])))}},
    {"Relu", {FOOTHILL_BOTH(Larger(x[0], {}))}},
    {"Hardsigmoid", {FOOTHILL_REAL(HardSigmoidOf(x[0]))}},
    {"Hardswish", {FOOTHILL_REAL(x[0] * HardSigmoidOf(x[0]))}},
    {"Gelu", {FOOTHILL_REAL(TanhGelu(x[0])), nullptr, kStepwise}},
    {"GeluV2 0", {FOOTHILL_REAL(x[0] / 2 * std::erfc(-x[0] / std::numbers::sqrt2)), nullptr, kStepwise}},
    {"GeluV2 1", {FOOTHILL_REAL(TanhGelu(x[0])), nullptr, kStepwise}},
    {"Elu", {EluOf, nullptr, kStepwise}},
    {"LeakyRelu", {FOOTHILL_REAL(x[0] > 0 ? x[0] : x[0] * x[1])}},
    {"Softplus", {FOOTHILL_REAL(SoftplusOf(x[0], x[1], x[2])), nullptr, kStepwise}},
    {"Threshold", {FOOTHILL_BOTH(x[0] <= x[1] ? x[2] : x[0])}},
    {"Clamp", {FOOTHILL_BOTH(Smaller(Larger(x[0], x[1]), x[2]))}},
    {"ClampMin", {FOOTHILL_BOTH(Larger(x[0], x[1]))}},
    {"ClampMax", {FOOTHILL_BOTH(Smaller(x[0], x[1]))}},
    {"ClampMinTensor", {FOOTHILL_BOTH(Larger(x[0], x[1]))}},
    {"ClampMaxTensor", {FOOTHILL_BOTH(Smaller(x[0], x[1]))}},
    {"Add", {FOOTHILL_BOTH(x[0] + x[2] * x[1]), kStepwise}},
    {"Sub", {FOOTHILL_BOTH(x[0] - x[2] * x[1]), kStepwise}},
    {"Mul", {FOOTHILL_BOTH(x[0] * x[1])}},
    {"Div", {FOOTHILL_REAL(x[0] / x[1])}},
    {"DivMod 0", {FOOTHILL_REAL(x[0] / x[1])}},
    {"DivMod 1",
     {FOOTHILL_REAL(std::trunc(static_cast<float>(x[0] / x[1]))), FOOTHILL_WHOLE(x[1] == 0 ? 0 : x[0] / x[1])}},
    {"DivMod 2", {FOOTHILL_REAL(FloorQuotient(x[0], x[1])), FOOTHILL_WHOLE(WholeFloorQuotient(x[0], x[1]))}},
    {"PowScalarTensor", kPower},
    {"PowTensorScalar", kPower},
    {"PowTensorTensor", kPower},
    {"EqTensor", {FOOTHILL_BOTH(x[0] == x[1] ? 1 : 0), kComparison}},
    {"GtScalar", {FOOTHILL_BOTH(x[0] > x[1] ? 1 : 0), kComparison}},
    {"LogicalNot", {FOOTHILL_BOTH(x[0] != 0 ? 0 : 1), kComparison}},
    {"Addcdiv", {FOOTHILL_REAL(x[0] + x[3] * x[1] / x[2]), nullptr, kStepwise}},
    {"MaskedFillScalar", {FOOTHILL_BOTH(x[1] != 0 ? x[2] : x[0])}},
};

#undef FOOTHILL_BOTH
#undef FOOTHILL_WHOLE
#undef FOOTHILL_REAL

}  // namespace
}  // namespace foothill::test::elementwise_references

namespace foothill::test {

const ElementwiseReference& ElementwiseReferenceOf(std::string_view name, std::optional<int64_t> mode) {
  using elementwise_references::kByName;
  for (const std::string_view prefix : {"aclnn", "Inplace"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name.ends_with('s') && !kByName.contains(std::string(name))) name.remove_suffix(1);
  return kByName.at(std::string(name) + (mode ? " " + std::to_string(*mode) : ""));
}

}  // namespace foothill::test
