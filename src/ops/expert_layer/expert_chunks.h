// How an expert layer's tensors are cut into the chunks that travel and are multiplied one after another.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor_view.h"

namespace foothill {

// The "routed" tensor is the first operator's x and the second's output: [ep * experts, tokens, width]. The tp ranks
// share out either each expert's tokens or their features.
struct ExpertShape {
  DType type = DType::kUndefined;
  int64_t ep = 1;
  int64_t tp = 1;
  bool shards_tokens = false;
  int64_t experts = 1;  // of this rank
  int64_t tokens = 1;
  int64_t width = 1;

  int64_t token_shards() const { return shards_tokens ? tp : 1; }
  int64_t hidden() const { return shards_tokens ? width : width * tp; }
  int64_t rows() const { return ep * token_shards() * tokens; }  // of one expert
};

// Some of this rank's experts, and the same few tokens from every rank, so that each chunk uses all links.
class ExpertChunk {
 public:
  ExpertChunk(const ExpertShape& shape, int64_t first_expert, int64_t experts, int64_t first_token, int64_t tokens)
      : shape_(shape), first_expert_(first_expert), experts_(experts), first_token_(first_token), tokens_(tokens) {}

  // Of the routed tensor, what goes to or comes from that ep rank: [experts, tokens, width].
  TensorView Routed(const TensorView& routed, int64_t ep_rank) const;
  // Of a tensor [shape.experts, shape.rows(), n]: [experts, token shards, ep, tokens, n], which is the matrix's order.
  TensorView Rows(const TensorView& tensor) const;
  // Of a tensor [shape.experts, ...].
  TensorView Experts(const TensorView& tensor) const;

  // Contiguous memory in the shape of Rows, and the same as [experts, rows, n].
  TensorView RowsAt(std::byte* memory, int64_t columns) const;
  TensorView MatrixAt(std::byte* memory, int64_t columns) const;

  // Of a matrix with hidden() columns, what one tp rank has: [experts, ep * tokens, width]. And such a share by itself.
  TensorView Share(std::byte* matrix, int64_t tp_rank) const;
  TensorView ShareAt(std::byte* memory) const;
  // Of a share, what one ep rank has: [experts, tokens, width].
  TensorView Part(const TensorView& share, int64_t ep_rank) const;

 private:
  ExpertShape shape_;
  int64_t first_expert_;
  int64_t experts_;
  int64_t first_token_;
  int64_t tokens_;
};

// No chunk is larger than the first. The cut changes no bit of a result.
class ExpertChunks {
 public:
  // Ranks that share their cores and their memory have no travel to hide, and so want fewer chunks.
  ExpertChunks(const ExpertShape& shape, bool hides_travel);

  int64_t count() const;
  ExpertChunk operator[](int64_t index) const;

 private:
  ExpertShape shape_;
  int64_t experts_ = 1;
  int64_t pieces_ = 1;  // of an expert's tokens
};

}  // namespace foothill
