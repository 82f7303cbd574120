// One patch of the backward pass. For each group of rows and each step of keys that it sees, five products:
//
//   S  = Q K^T      dP  = dO V^T      keys along the lanes; these two then become P and dS
//   dV += P^T dO    dK += dS^T Q      dQ += dS K      features along the lanes, as the results want them
#include <tuple>

#include "backend/cpu/attention/backward/hidden_rows.h"
#include "backend/cpu/attention/backward/kernels.h"
#include "backend/cpu/attention/backward/prefetch_queue.h"
#include "backend/cpu/attention/backward/score_grads.h"
#include "backend/cpu/attention/backward/tensors.h"
#include "backend/cpu/tile/tile.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// The one sink of all five products, so that the tiles are compiled once for storing and once for adding.
template <bool kAdds>
HWY_INLINE void MultiplyInto(float* result, int64_t pitch, const Product& product, PrefetchQueue& prefetcher) {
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
        keys_(patch.plane->KeysOf(patch.key_part)),
        groups_(patch.plane->GroupsOf(patch.query_part())),
        memory_(forward_, *patch.plane, patch.memory),
        tensors_(problem, *patch.plane, memory_) {
    constexpr int64_t kMatrix = kMostGradRows * kKeyLinePitch;
    constexpr int64_t kCopies = kCellDepth - 1;  // of forms that differ from another only in how cells are paired
    const int64_t along = kMostGradRows * PackedWidth(memory_.depth) * kCopies;
    const int64_t across = kMostGradRows / kCellDepth * memory_.across_pitch;
    const auto buffers = ScratchBuffers<7>({along, across, along, across, kMatrix, kMatrix, kMatrix * kCopies});
    std::tie(queries_.copy, queries_.across, output_grads_.copy, output_grads_.across, matrices_.weights,
             matrices_.score_grads, matrices_.along_keys) = std::tuple_cat(buffers);
    if constexpr (kCellDepth == 1) matrices_.along_keys = matrices_.score_grads;
  }

  void Run() {
    if (patch_.first()) tensors_.ReadKeys(keys_, queries_.across);
    Visit visit = FirstVisit(groups_.data());
    for (const GradGroup& group : groups_) {
      if (patch_.first()) tensors_.ReadRows(group);
      if (visit.group == &group) {
        Pack(forward_.query, group, queries_);
        Pack(problem_.output_grad, group, output_grads_);
      }
      while (visit.group == &group) {
        const Visit next = VisitAfter(visit);
        Step(group, visit.step, PlanPrefetch(visit, next));
        visit = next;
      }
      if (patch_.last()) tensors_.WriteRows(group);
    }
    if (patch_.last()) tensors_.WriteKeys(keys_);
    if (patch_.last() && patch_.key_part == 0) tensors_.WritePadding();
  }

 private:
  struct Visit {
    const GradGroup* group = nullptr;  // none after the last
    KeyStep step;
  };

  struct PackedRows {
    const float* along;  // [row][cell of features]: the tensor itself, or `copy`
    int64_t along_pitch;
    float* copy;
    float* across;  // [cell of rows][feature]
  };

  void Pack(const HeadsView& view, const GradGroup& group, PackedRows& to) {
    SourceRows source = tensors_.RowsOf(view, group.queries);
    const std::span<const float> origins(memory_.SumsOf(group).origin, group.queries.rows());
    std::array<const std::byte*, kMostGradRows> copies;
    if (kCellDepth > 1 && std::ranges::count(origins, kInfinity) == 0 && group.queries.heads == 1 &&
        source.stride == 1 && view.token_stride == memory_.depth * kCellDepth && source.length == view.token_stride &&
        reinterpret_cast<uintptr_t>(source.starts[0]) % sizeof(float) == 0) {
      to.along = reinterpret_cast<const float*>(source.starts[0]);
      to.along_pitch = memory_.depth;
    } else {
      // With one float to a cell, the two forms are the same.
      float* copy = kCellDepth == 1 ? to.across : to.copy;
      to.along = copy;
      to.along_pitch = kCellDepth == 1 ? memory_.across_pitch : PackedWidth(memory_.depth);
      PackAlongRows(source, copy, to.along_pitch);
      for (size_t row = 0; row < origins.size(); ++row, copy += to.along_pitch) {
        // A row that sees no key may hold NaN, and adds 0 times itself to dK and dV.
        if (origins[row] == kInfinity) std::fill_n(copy, memory_.depth, 0.0F);
        copies[row] = reinterpret_cast<const std::byte*>(copy);
      }
      source = {std::span(copies).first(origins.size()), source.length, 1, source.type};
    }
    if constexpr (kCellDepth > 1) PackAcrossRows(source, to.across, memory_.across_pitch);
  }

  Visit FirstVisit(const GradGroup* group) const {
    for (; group != groups_.data() + groups_.size(); ++group) {
      if ((group->key_parts >> patch_.key_part & 1) == 0) continue;
      const KeyStep step = KeyWalk(forward_, tiles_, group->queries).Next(keys_.begin);
      if (!step.empty() && step.begin < keys_.end) return {group, step};
    }
    return {};
  }

  Visit VisitAfter(const Visit& visit) const {
    if (visit.step.end < keys_.end) {
      const KeyStep step = KeyWalk(forward_, tiles_, visit.group->queries).Next(visit.step.end);
      if (!step.empty() && step.begin < keys_.end) return {visit.group, step};
    }
    return FirstVisit(visit.group + 1);
  }

  // What this step's last three products need, and then the next step's first two.
  PrefetchQueue PlanPrefetch(const Visit& visit, const Visit& next) const {
    const PackedStep packed = memory_.StepAt(visit.step.begin);
    const int64_t rows = visit.group->queries.rows();
    const int64_t keys = visit.step.size();
    PrefetchQueue ahead;
    ahead.Add(packed.value_grad, keys * memory_.sum_pitch);
    ahead.Add(packed.key_grad, keys * memory_.sum_pitch);
    ahead.Add(packed.keys_across, CeilDiv(keys, kCellDepth) * memory_.across_pitch);
    ahead.Add(memory_.SumsOf(*visit.group).query_grad, rows * memory_.sum_pitch);
    if (next.group != nullptr && next.group != visit.group) {
      tensors_.Prefetch(forward_.query, next.group->queries, ahead);
      tensors_.Prefetch(problem_.output_grad, next.group->queries, ahead);
    }
    if (next.group != nullptr && next.step.size() == kStepKeys) {
      ahead.Add(memory_.StepAt(next.step.begin).keys_transposed, 2 * memory_.transposed_floats);
    }
    const auto tiles = [](int64_t height, int64_t width) {
      return CeilDiv(height, kTileRows) * CeilDiv(width, kTileVectors * kLanes);
    };
    ahead.SpreadOver(2 * tiles(rows, keys) + 2 * tiles(keys, forward_.key_size) + tiles(rows, forward_.key_size));
    return ahead;
  }

  void Step(const GradGroup& group, const KeyStep& step, PrefetchQueue ahead) {
    const PackedStep packed = memory_.StepAt(step.begin);
    const RowSums sums = memory_.SumsOf(group);
    const int64_t rows = group.queries.rows();
    const int64_t keys = step.size();
    const int64_t key_vectors = CeilDiv(keys, kLanes);
    const int64_t feature_vectors = CeilDiv(forward_.key_size, kLanes);
    const int64_t pitch = memory_.sum_pitch;

    MultiplyInto<false>(matrices_.weights, kKeyLinePitch,
                        {queries_.along, queries_.along_pitch, 1, packed.keys_transposed, kKeyLinePitch, rows,
                         key_vectors, memory_.depth},
                        ahead);
    MultiplyInto<false>(matrices_.score_grads, kKeyLinePitch,
                        {output_grads_.along, output_grads_.along_pitch, 1, packed.values_transposed, kKeyLinePitch,
                         rows, key_vectors, memory_.depth},
                        ahead);

    if (step.banded || step.masked || rows % kCellDepth != 0 || keys % kCellDepth != 0) {
      ComputeScoreGrads<true>(forward_, group.queries, sums, step, matrices_);
    } else {
      ComputeScoreGrads<false>(forward_, group.queries, sums, step, matrices_);
    }

    const int64_t row_cells = CeilDiv(rows, kCellDepth);
    const int64_t key_cells = CeilDiv(keys, kCellDepth);
    const bool hides_from_spoiled_rows = (step.banded || step.masked) && AnyRowSpoiled(sums, rows);
    const auto add_rows = [&](float* key_sums, const float* matrix, const PackedRows& from) FOOTHILL_INLINE_LAMBDA {
      const Product product{matrix,          1,        kKeyLinePitch, from.across, memory_.across_pitch, keys,
                            feature_vectors, row_cells};
      hides_from_spoiled_rows ? AddProductWithoutZeros(key_sums, pitch, product)
                              : MultiplyInto<true>(key_sums, pitch, product, ahead);
    };
    add_rows(packed.value_grad, matrices_.weights, output_grads_);
    add_rows(packed.key_grad, matrices_.score_grads, queries_);
    MultiplyInto<true>(sums.query_grad, pitch,
                       {matrices_.along_keys, kKeyLinePitch, 1, packed.keys_across, memory_.across_pitch, rows,
                        feature_vectors, key_cells},
                       ahead);
  }

  const AttentionGradProblem& problem_;
  const AttentionProblem& forward_;
  const MaskTiles& tiles_;
  const GradPatch patch_;
  const KeyRange keys_;
  const std::span<const GradGroup> groups_;
  const PlaneMemory memory_;
  PlaneTensors tensors_;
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
