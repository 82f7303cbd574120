// The one way from an attention operator to the engine. aclnn, ATB and Python each translate their arguments into a
// request, after the checks that are theirs alone. What the engine needs is checked here, in CANN's names.
#pragma once

#include <optional>
#include <variant>

#include "ops/attention/layout.h"
#include "ops/plan_builder.h"

namespace foothill {

inline constexpr int64_t kLargestTrainedHead = 256;

// It borrows what it points to. Null is absent.
struct AttentionRequest {
  const TensorView& query;
  const TensorView& key;
  const TensorView& value;
  const TensorView& output;  // like the query, with the head size of the values
  Layout layout;
  Layout key_layout;
  const TensorView* lse = nullptr;  // like the query, with a head size of 1
  // Demands what the backward pass needs: values like the keys, with at most kLargestTrainedHead features.
  bool one_head_size = true;

  // Both or neither, except that pages need only the second. Without them, each sequence fills its rows.
  const Dims* query_lengths = nullptr;
  const Dims* key_lengths = nullptr;
  const TensorView* page_table = nullptr;  // key and value are then pools, whose sequence axis counts pages

  const TensorView* block_mask = nullptr;  // [sequences, heads, query blocks, key blocks]
  Lengths block_shape = {128, 128};
  Band band = {};
  // [queries, keys], alone or after [sequences or 1, heads or 1]. One-byte types hold flags, and float types a bias. A
  // translator whose masks are stored in other ways checks them itself.
  std::variant<std::monostate, const TensorView*, TokenMask> token_mask = {};

  float scale = 1;
  ScoreModifiers modifiers = {};
  Quantization quantization = {};
};

struct AttentionGradViews {
  const TensorView& output;
  const TensorView& query;
  const TensorView& key;
  const TensorView& value;
};

// Only a pass that writes the output and the LSE needs them free of overlaps.
enum class Pass : uint8_t { kForward, kBackward };

FOOTHILL_PRIVATE AttentionProblem ReadAttention(const AttentionRequest& request, Pass pass = Pass::kForward);
// `forward` is what ReadAttention made of the request, which has an LSE.
FOOTHILL_PRIVATE AttentionGradProblem ReadAttentionGrad(const AttentionRequest& request, AttentionProblem forward,
                                                        const AttentionGradViews& grads);

// These add nothing where there is nothing to write.
FOOTHILL_PRIVATE void AddAttention(const AttentionRequest& request, AttentionProblem problem, PlanBuilder& builder);
FOOTHILL_PRIVATE void AddAttention(const AttentionRequest& request, AttentionGradProblem problem, PlanBuilder& builder);

// The factors of a vector that has one for each of `count` things.
FOOTHILL_PRIVATE Factors FactorsOf(const TensorView& vector, std::string_view name, int64_t count);

}  // namespace foothill
