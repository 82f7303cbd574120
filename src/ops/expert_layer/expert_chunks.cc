#include "ops/expert_layer/expert_chunks.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace foothill {
namespace {

TensorView ChunkCut(TensorView view, size_t axis, int64_t first, int64_t count) {
  if (view.data != nullptr) view.data += first * view.strides[axis] * SizeOf(view.type);
  view.shape[axis] = count;
  return view;
}

}  // namespace

TensorView ExpertChunk::Routed(const TensorView& routed, int64_t ep_rank) const {
  return ChunkCut(ChunkCut(routed, 0, ep_rank * shape_.experts + first_expert_, experts_), 1, first_token_, tokens_);
}

TensorView ExpertChunk::Rows(const TensorView& tensor) const {
  TensorView view = ChunkCut(Experts(tensor), 1, first_token_, tokens_);
  const int64_t shard_stride = shape_.tokens * tensor.strides[1];
  view.shape.insert(view.shape.begin() + 1, {shape_.token_shards(), shape_.ep});
  view.strides.insert(view.strides.begin() + 1, {shard_stride, shape_.token_shards() * shard_stride});
  return view;
}

TensorView ExpertChunk::Experts(const TensorView& tensor) const { return ChunkCut(tensor, 0, first_expert_, experts_); }

TensorView ExpertChunk::RowsAt(std::byte* memory, int64_t columns) const {
  return TensorView::Contiguous(memory, shape_.type, {experts_, shape_.token_shards(), shape_.ep, tokens_, columns});
}

TensorView ExpertChunk::MatrixAt(std::byte* memory, int64_t columns) const {
  return TensorView::Contiguous(memory, shape_.type, {experts_, shape_.token_shards() * shape_.ep * tokens_, columns});
}

TensorView ExpertChunk::Share(std::byte* matrix, int64_t tp_rank) const {
  const size_t axis = shape_.shards_tokens ? 1 : 2;
  const int64_t count = shape_.shards_tokens ? shape_.ep * tokens_ : shape_.width;
  return ChunkCut(MatrixAt(matrix, shape_.hidden()), axis, tp_rank * count, count);
}

TensorView ExpertChunk::ShareAt(std::byte* memory) const {
  return TensorView::Contiguous(memory, shape_.type, {experts_, shape_.ep * tokens_, shape_.width});
}

TensorView ExpertChunk::Part(const TensorView& share, int64_t ep_rank) const {
  return ChunkCut(share, 1, ep_rank * tokens_, tokens_);
}

ExpertChunks::ExpertChunks(const ExpertShape& shape, bool hides_travel) : shape_(shape) {
  // About one chunk's travel cannot be hidden, which asks for many. Each reads its experts' weights again and costs a
  // round of messages, which asks for large ones.
  constexpr int64_t kWantedChunks = 8;
  const int64_t least_rows = hides_travel ? 128 : 512;
  constexpr int64_t kMostRows = 2048;
  constexpr int64_t kLeastElements = 64 << 10;
  const int64_t rows = std::max(std::clamp(shape.experts * shape.rows() / kWantedChunks, least_rows, kMostRows),
                                kLeastElements / shape.hidden());
  if (rows >= shape.rows()) {
    experts_ = CeilDiv(shape.experts, CeilDiv(shape.experts, rows / shape.rows()));
  } else {
    pieces_ = std::min(shape.rows() / rows, shape.tokens);
  }
}

int64_t ExpertChunks::count() const { return CeilDiv(shape_.experts, experts_) * pieces_; }

ExpertChunk ExpertChunks::operator[](int64_t index) const {
  const int64_t first_expert = index / pieces_ * experts_;
  const int64_t piece = index % pieces_;
  const int64_t tokens = shape_.tokens / pieces_;
  const int64_t longer = shape_.tokens % pieces_;
  return {shape_, first_expert, std::min(experts_, shape_.experts - first_expert),
          piece * tokens + std::min(piece, longer), tokens + (piece < longer ? 1 : 0)};
}

}  // namespace foothill
