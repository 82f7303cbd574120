// Number formats by their definitions, in arithmetic that shares nothing with the library's bit tricks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "acl/acl_base.h"

namespace foothill::test {

// For float32, float16, bfloat16, int32 and the one-byte integers.
void Encode(double value, aclDataType type, std::byte* to);
double Decode(const std::byte* from, aclDataType type);

// The nearest number of that type, ties to even.
double RoundTo(aclDataType type, double value);

// NaN if `actual` holds one.
double RelativeL2(const std::vector<double>& actual, const std::vector<double>& expected);

// The bound on RelativeL2 against float64, for an output of this type from normal inputs.
double AccuracyBound(aclDataType type);

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t Between(int64_t low, int64_t high) { return std::uniform_int_distribution<int64_t>(low, high)(engine_); }
  double Uniform(double low, double high) { return std::uniform_real_distribution<double>(low, high)(engine_); }
  double Normal() { return normal_(engine_); }
  bool Chance(double probability) { return Uniform(0, 1) < probability; }

  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

}  // namespace foothill::test
