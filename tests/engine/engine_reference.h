// A scene's results in float64, one score at a time.
#pragma once

#include <cmath>

#include "engine/engine_scene.h"
#include "support/reference_attention.h"

namespace foothill::test {

// The generator once more, so that the pattern cannot change unnoticed.
inline bool SurvivesDropout(uint64_t seed, const Shape& sequence_head_query, int64_t key, uint32_t threshold) {
  uint64_t state = seed;
  for (const int64_t index : sequence_head_query) {
    state += 0x9E3779B97F4A7C15 * (index + 1);
    for (const auto& [shift, factor] :
         {std::pair<int, uint64_t>{30, 0xBF58476D1CE4E5B9}, {27, 0x94D049BB133111EB}, {31, 1}}) {
      state ^= state >> shift;
      state *= factor;
    }
  }
  auto word = static_cast<uint32_t>(state + 0x9E3779B9 * static_cast<uint64_t>(key >> 1));
  word ^= word >> 16;
  word *= 0x21F0AAAD;
  word ^= (word >> 15) ^ static_cast<uint32_t>(state >> 32);
  word *= 0x735A2D97;
  word ^= word >> 16;
  return (key % 2 == 0 ? word & 0xFFFF : word >> 16) >= threshold;
}

struct ReferenceWeight {
  int64_t column;
  int64_t key_at;  // in the values of the scene's key
  int64_t value_at;
  double softmax;
  double kept;       // dropout's factor
  double cap_slope;  // of the score, by the scaled dot product
};

struct ReferenceRow {
  int64_t sequence;
  int64_t head;
  int64_t query;
  int64_t token;
  double lse = 0;
  double sink_weight = 0;
  std::vector<ReferenceWeight> weights = {};
};

inline void Weigh(const EngineScene& scene, ReferenceRow& row) {
  const AttentionProblem& problem = scene.problem;
  const Sequence& sequence = scene.sequences[row.sequence];
  const int64_t kv_head = row.head * problem.kv_heads / problem.heads;
  const int64_t diagonal = row.query + (problem.band.bottom_right ? sequence.keys - sequence.queries : 0);
  const Shape place = {row.sequence, row.head, row.query};
  const double sink = scene.sinks ? std::exp(scene.sinks->values[row.head]) : 0;
  double total = sink;
  for (int64_t column = 0; column < sequence.keys; ++column) {
    if (!scene.Sees(row.sequence, row.head, row.query, column)) continue;
    const auto [plane, token] = scene.PlaceOfKey(row.sequence, column);
    ReferenceWeight weight{
        column, scene.key->Index(plane, kv_head, token), scene.value->Index(plane, kv_head, token), 0, 1, 1};
    double score = problem.scale * Dot(&scene.query->At(row.sequence, row.head, row.token),
                                       &scene.key->values[weight.key_at], problem.key_size);
    if (const double cap = problem.modifiers.soft_cap; cap != 0) {
      weight.cap_slope = std::pow(std::cosh(score / cap), -2);
      score = cap * std::tanh(score / cap);
    }
    if (scene.slopes) score -= scene.slopes->At(row.sequence, 0, 0, row.head) * std::fabs(diagonal - column);
    if (scene.bias) score += scene.bias->At(row.sequence, row.head, row.query, column);
    if (const Dropout& dropout = problem.dropout; dropout.present()) {
      weight.kept = SurvivesDropout(scene.dropout_seed, place, column, dropout.threshold) ? dropout.scale : 0;
    }
    total += weight.softmax = std::exp(score);
    row.weights.push_back(weight);
  }
  for (ReferenceWeight& weight : row.weights) weight.softmax /= total;
  row.lse = std::log(total);
  row.sink_weight = total == 0 ? 0 : sink / total;
}

inline std::vector<ReferenceRow> ReferenceRows(const EngineScene& scene) {
  std::vector<ReferenceRow> rows;
  for (int64_t index = 0; index < std::ssize(scene.sequences); ++index) {
    for (int64_t head = 0; head < scene.problem.heads; ++head) {
      for (int64_t query = 0; query < scene.sequences[index].queries; ++query) {
        Weigh(scene, rows.emplace_back(ReferenceRow{index, head, query, scene.sequences[index].first_query + query}));
      }
    }
  }
  return rows;
}

struct ReferenceOutputs {
  ReferenceOutputs(const EngineScene& scene, const std::vector<ReferenceRow>& rows)
      : output(scene.output->values.size()), lse(scene.lse->values.size(), -INFINITY) {
    for (const ReferenceRow& row : rows) {
      lse[scene.lse->Index(row.sequence, row.head, row.token)] = row.lse;
      double* sums = &output[scene.output->Index(row.sequence, row.head, row.token)];
      for (const ReferenceWeight& weight : row.weights) {
        const double* value = &scene.value->values[weight.value_at];
        const double factor = weight.softmax * weight.kept;
        for (int64_t feature = 0; feature < scene.problem.value_size; ++feature)
          sums[feature] += factor * value[feature];
      }
    }
  }

  std::vector<double> output, lse;
};

}  // namespace foothill::test
