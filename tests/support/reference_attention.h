// Attention for one row, straight from the formula, in float64.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace foothill::test {

inline double Dot(const double* left, const double* right, int64_t count) {
  double sum = 0;
  for (int64_t index = 0; index < count; ++index) sum += left[index] * right[index];
  return sum;
}

struct VisibleKey {
  int64_t position;
  double score;
  const double* value;
};

// Writes the row's output, and returns its log-sum-exp.
inline double AttendRow(const std::vector<VisibleKey>& keys, int64_t value_size, double* output) {
  std::fill_n(output, value_size, 0.0);
  if (keys.empty()) return -INFINITY;
  const double largest = std::ranges::max(keys, {}, &VisibleKey::score).score;
  double total = 0;
  for (const VisibleKey& key : keys) total += std::exp(key.score - largest);
  for (const VisibleKey& key : keys) {
    const double weight = std::exp(key.score - largest) / total;
    for (int64_t feature = 0; feature < value_size; ++feature) output[feature] += weight * key.value[feature];
  }
  return largest + std::log(total);
}

}  // namespace foothill::test
