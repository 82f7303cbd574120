// What is fixed for one query of one head, and how its softmax ends.
#pragma once

#include "backend/cuda/attention/query_tile.cuh"
#include "backend/cuda/attention/score_rules.cuh"

namespace foothill::cuda {

struct Row {
  KeyRange band;  // empty for a row that is no query
  int query;
  int head;
  int block_row;
  // Only the full kernels fill in the rest.
  float scale = 0;
  float slope = 0;
  int alibi_origin = 0;
  DropoutRow dropout = {};
};

// For a row that is a query.
FOOTHILL_DEVICE void AddModifiers(const AttentionArguments& arguments, int sequence, int diagonal, Row& row) {
  const auto& [row_scales, head_scales, soft_cap, alibi, bias] = arguments.modifiers;
  row.scale = arguments.scale * FactorAt(row_scales, row.query, 1) * FactorAt(head_scales, row.head, 1);
  row.slope = SlopeOf(alibi, sequence, row.head);
  row.alibi_origin = alibi.distance == PositionBias::Distance::kAbsolute ? diagonal : row.query;
  if (arguments.dropout.present()) {
    row.dropout = Dropout::Row(DropoutPlane(arguments.dropout, sequence, row.head), row.query);
  }
}

// A row's weights are 2^(score - origin), and sum to `total`. Until it meets a key its origin is -infinity.
struct RowTotal {
  float origin;
  float total;
};

// Subtracting -infinity would give NaN.
FOOTHILL_DEVICE float FiniteOrigin(float origin) { return origin == -kInfinity ? 0 : origin; }

struct RowEnd {
  bool empty;    // its output is 0, whatever its sums hold
  float factor;  // for its weighted sums
  float lse;
};

template <bool kFull>
FOOTHILL_DEVICE RowEnd EndRow(const AttentionArguments& arguments, int head, bool is_query, RowTotal row) {
  constexpr float kLn2 = std::numbers::ln2_v<float>;
  const float sink = kFull && is_query ? FactorAt(arguments.sinks, head, -kInfinity) : -kInfinity;
  // Steps that hide nothing weigh the rows of padding too.
  if (row.total == 0 || !is_query) return {true, 0, sink};
  if constexpr (!kFull) return {false, __fdividef(1, row.total), (row.origin + ptx::Log2(row.total)) * kLn2};
  const float top = fmaxf(row.origin, sink * kLog2E);
  const float share = ptx::Exp2(row.origin - top);
  const float total = fmaf(row.total, share, ptx::Exp2(sink * kLog2E - top));
  return {false, __fdividef(share * arguments.dropout.scale, total), (top + ptx::Log2(total)) * kLn2};
}

FOOTHILL_DEVICE void StoreLse(const HeadsView& view, int sequence, int head, int64_t token, float lse) {
  if (view.data != nullptr) reinterpret_cast<float*>(view.data)[view.Offset(sequence, head, token)] = lse;
}

}  // namespace foothill::cuda
