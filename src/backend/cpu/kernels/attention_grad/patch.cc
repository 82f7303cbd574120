// One patch of the backward pass. For each group of rows and each step of keys that it sees, five products:
//
//   S  = Q K^T      dP  = dO V^T      keys along the lanes; these two then become P and dS
//   dV += P^T dO    dK += dS^T Q      dQ += dS K      features along the lanes, as the results want them
#include <tuple>

#include "backend/cpu/attention_grad_kernels.h"
#include "backend/cpu/kernels/attention_grad/score_grads.h"
#include "backend/cpu/kernels/attention_grad/tensors.h"
#include "backend/cpu/kernels/tile.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// Brings a range into the second-level cache a few lines at a time, beside the arithmetic.
class RangePrefetcher {
 public:
  RangePrefetcher() = default;
  RangePrefetcher(const float* first, int64_t floats, int64_t calls)
      : next_(first), end_(first + floats), floats_per_call_(RoundUp(CeilDiv(floats, calls), kLineFloats)) {}

  HWY_INLINE void operator()() {
    const float* stop = next_ + std::min(floats_per_call_, end_ - next_);
    for (; next_ < stop; next_ += kLineFloats) __builtin_prefetch(next_, 0, 2);
  }

 private:
  const float* next_ = nullptr;
  const float* end_ = nullptr;
  int64_t floats_per_call_ = 0;
};

// The one sink of all five products, so that the tiles are compiled once for storing and once for adding.
template <bool kAdds>
HWY_NOINLINE void MultiplyInto(float* result, int64_t pitch, const Product& product, RangePrefetcher& prefetcher) {
  const auto keep = [result, pitch](int64_t row, int64_t column, Floats sum) {
    float* at = result + row * pitch + column;
    Store(kAdds ? Load(at) + sum : sum, at);
  };
  Multiply(product, keep, prefetcher);
}

class GradPatchTask {
 public:
  GradPatchTask(const AttentionGradProblem& problem, const MaskTiles& tiles, const GradPatch& patch)
      : problem_(problem),
        forward_(problem.forward),
        tiles_(tiles),
        patch_(patch),
        memory_(forward_, *patch.plane, patch.memory),
        tensors_(problem, *patch.plane, memory_),
        along_pitch_(PackedWidth(memory_.depth)) {
    constexpr int64_t kMatrix = kMostGradRows * kKeyLinePitch;
    constexpr int64_t kCopies = kCellDepth - 1;  // with one float to a cell, the two forms of a matrix are the same
    const int64_t along = kMostGradRows * along_pitch_ * kCopies;
    const int64_t across = kMostGradRows / kCellDepth * memory_.across_pitch;
    const auto buffers = ScratchBuffers<7>({along, across, along, across, kMatrix, kMatrix, kMatrix * kCopies});
    std::tie(queries_.along, queries_.across, output_grads_.along, output_grads_.across, matrices_.weights,
             matrices_.score_grads, matrices_.along_keys) = std::tuple_cat(buffers);
    if constexpr (kCellDepth == 1) {
      along_pitch_ = memory_.across_pitch;
      matrices_.along_keys = matrices_.score_grads;
    }
  }

  void Run() {
    const KeyRange keys = patch_.plane->KeysOf(patch_.key_part);
    if (patch_.first()) tensors_.ReadKeys(keys, queries_.across);
    for (const GradGroup& group : patch_.plane->GroupsOf(patch_.query_part())) {
      if (patch_.first()) tensors_.ReadRows(group);
      if ((group.key_parts >> patch_.key_part & 1) != 0) Visit(group, keys);
      if (patch_.last()) tensors_.WriteRows(group);
    }
    if (patch_.last()) tensors_.WriteKeys(keys);
    if (patch_.last() && patch_.key_part == 0) tensors_.WritePadding();
  }

 private:
  struct PackedRows {
    float* along;   // [row][cell of features]
    float* across;  // [cell of rows][feature]
  };

  void Pack(const HeadsView& view, const GradGroup& group, const PackedRows& to) {
    const SourceRows source = tensors_.RowsOf(view, group.queries);
    const float* origin = memory_.SumsOf(group).origin;
    std::array<const std::byte*, kMostGradRows> copies;
    PackAlongRows(source, to.along, along_pitch_);
    for (int64_t row = 0; row < group.queries.rows(); ++row) {
      float* copy = to.along + row * along_pitch_;
      // A row that sees no key may hold NaN, and adds 0 times itself to dK and dV.
      if (origin[row] == kInfinity) std::fill_n(copy, memory_.depth, 0.0F);
      copies[row] = reinterpret_cast<const std::byte*>(copy);
    }
    if constexpr (kCellDepth > 1) {
      PackAcrossRows({std::span(copies).first(group.queries.rows()), source.length, 1, source.type}, to.across,
                     memory_.across_pitch);
    }
  }

  void Visit(const GradGroup& group, KeyRange keys) {
    Pack(forward_.query, group, queries_);
    Pack(problem_.output_grad, group, output_grads_);
    const KeyWalk walk(forward_, tiles_, group.queries);
    for (KeyStep step = walk.Next(keys.begin); !step.empty();) {
      KeyStep next = step.end < keys.end ? walk.Next(step.end) : KeyStep();
      if (next.begin >= keys.end) next = {};
      Step(group, step, next);
      step = next;
    }
  }

  void Step(const GradGroup& group, const KeyStep& step, const KeyStep& next) {
    const PackedStep packed = memory_.StepAt(step.begin);
    const RowSums sums = memory_.SumsOf(group);
    const int64_t rows = group.queries.rows();
    const int64_t keys = step.size();
    const int64_t key_vectors = CeilDiv(keys, kLanes);
    const int64_t feature_vectors = CeilDiv(forward_.key_size, kLanes);
    const int64_t tiles = CeilDiv(rows, kTileRows) * CeilDiv(key_vectors, kTileVectors);
    const int64_t pitch = memory_.sum_pitch;

    RangePrefetcher ahead(packed.value_grad, keys * pitch, tiles);
    MultiplyInto<false>(
        matrices_.weights, kKeyLinePitch,
        {queries_.along, along_pitch_, 1, packed.keys_transposed, kKeyLinePitch, rows, key_vectors, memory_.depth},
        ahead);
    ahead = {packed.key_grad, keys * pitch, tiles};
    MultiplyInto<false>(matrices_.score_grads, kKeyLinePitch,
                        {output_grads_.along, along_pitch_, 1, packed.values_transposed, kKeyLinePitch, rows,
                         key_vectors, memory_.depth},
                        ahead);

    if (step.banded || step.masked || rows % kCellDepth != 0 || keys % kCellDepth != 0) {
      ComputeScoreGrads<true>(forward_, group.queries, sums, step, matrices_);
    } else {
      ComputeScoreGrads<false>(forward_, group.queries, sums, step, matrices_);
    }

    const int64_t row_cells = CeilDiv(rows, kCellDepth);
    const int64_t key_cells = CeilDiv(keys, kCellDepth);
    ahead = {packed.keys_across, key_cells * memory_.across_pitch, tiles};
    MultiplyInto<true>(packed.value_grad, pitch,
                       {matrices_.weights, 1, kKeyLinePitch, output_grads_.across, memory_.across_pitch, keys,
                        feature_vectors, row_cells},
                       ahead);
    ahead = {sums.query_grad, rows * pitch, tiles};
    MultiplyInto<true>(packed.key_grad, pitch,
                       {matrices_.score_grads, 1, kKeyLinePitch, queries_.across, memory_.across_pitch, keys,
                        feature_vectors, row_cells},
                       ahead);
    ahead = {};
    if (!next.empty()) ahead = {memory_.StepAt(next.begin).keys_transposed, 2 * memory_.transposed_floats, tiles};
    MultiplyInto<true>(sums.query_grad, pitch,
                       {matrices_.along_keys, kKeyLinePitch, 1, packed.keys_across, memory_.across_pitch, rows,
                        feature_vectors, key_cells},
                       ahead);
  }

  const AttentionGradProblem& problem_;
  const AttentionProblem& forward_;
  const MaskTiles& tiles_;
  const GradPatch patch_;
  const PlaneMemory memory_;
  PlaneTensors tensors_;
  int64_t along_pitch_;
  PackedRows queries_;
  PackedRows output_grads_;
  StepMatrices matrices_;
};

int64_t GradPlaneFloats(const AttentionProblem& problem, const GradPlane& plane) {
  return PlaneMemory(problem, plane, nullptr).floats();
}

void RunGradPatch(const AttentionGradProblem& problem, const MaskTiles& tiles, const GradPatch& patch) {
  [[maybe_unused]] const FloatModeScope float_mode;
  GradPatchTask(problem, tiles, patch).Run();
}

}  // namespace

const AttentionGradKernel kAttentionGrad = {GradPlaneFloats, RunGradPatch};

}  // namespace foothill::cpu::FOOTHILL_TARGET
