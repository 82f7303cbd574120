// The one way from an attention operator to the engine. aclnn, ATB and Python each translate their arguments into a
// request, after the checks that are theirs alone. What the engine needs is checked here.
#pragma once

#include <optional>
#include <variant>

#include "ops/attention/layout.h"
#include "ops/plan_builder.h"

namespace foothill {

// Lengths that planning cannot read: int32 vectors in device memory.
struct LengthTensors {
  const TensorView& queries;
  const TensorView& keys;
};

// It borrows what it points to. Null is absent.
struct AttentionRequest {
  const TensorView& query;
  const TensorView& key;
  const TensorView& value;
  const TensorView& output;  // like the query, with the head size of the values
  Layout layout;
  Layout key_layout;
  const TensorView* lse = nullptr;  // like the query, with a head size of 1

  // Both or neither, except that pages need only the second. Without them, each sequence fills its rows.
  const Dims* query_lengths = nullptr;
  const Dims* key_lengths = nullptr;
  const LengthTensors* length_tensors = nullptr;  // in place of those two
  std::optional<Lengths> most_lengths = {};       // the caller's bound, by which it may have sized a block mask
  const TensorView* page_table = nullptr;         // key and value are then pools, whose sequence axis counts pages

  // Whether the block mask and the token mask may have a size of 1 on any axis, and leave out the first ones. A bias
  // always may.
  bool masks_broadcast = false;
  const TensorView* block_mask = nullptr;  // [sequences, heads, query blocks, key blocks]
  Lengths block_shape = {128, 128};
  const TensorView* key_counts = nullptr;   // [sequences, key blocks]. It and the patterns need a block mask
  const TensorView* pattern_ids = nullptr;  // like the block mask
  const TensorView* patterns = nullptr;     // [ids, queries of a block, keys of a block]
  Band band = {};
  // Flags: [queries, keys], alone or after [sequences or 1, heads or 1], with room for at least the longest lengths. A
  // translator whose masks are stored in other ways checks them itself.
  std::variant<std::monostate, const TensorView*, TokenMask> token_mask = {};
  bool flags_show = false;           // non-zero shows a key, and does not hide it
  const TensorView* bias = nullptr;  // shaped like the token mask

  float scale = 1;
  ScoreModifiers modifiers = {};             // but for the bias
  const TensorView* alibi_slopes = nullptr;  // [sequences, heads], for the distance from the diagonal
  const TensorView* sinks = nullptr;         // [heads]
  double dropout = 0;                        // the share of the weights to drop
  const TensorView* dropout_seed = nullptr;  // one int64
  Quantization quantization = {};
};

struct AttentionGradViews {
  const TensorView& output;
  const TensorView& query;
  const TensorView& key;
  const TensorView& value;
  // All float32.
  const TensorView* lse = nullptr;
  const TensorView* sinks = nullptr;  // each row's share, like the LSE
  const TensorView* bias = nullptr;   // contiguous, and zero to begin with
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

}  // namespace foothill
