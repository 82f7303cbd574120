#include "backend/cuda/attention/backward/grad_layout.h"

#include <algorithm>
#include <numbers>

#include "backend/cuda/attention/layout.h"
#include "core/arithmetic.h"

namespace foothill::cuda::backward {
namespace {

constexpr int64_t kPartAlignment = 128;
constexpr int kMostBlocksOfAPanel = 8;

// Hands out the workspace's parts. Without a workspace it only counts them.
class WorkspaceParts {
 public:
  explicit WorkspaceParts(std::byte* workspace)
      : start_(workspace + -reinterpret_cast<uintptr_t>(workspace) % kPartAlignment) {}

  template <class T>
  void Take(T*& part, int64_t count) {
    if (start_ != nullptr && count > 0) part = reinterpret_cast<T*>(start_ + used_);
    used_ += RoundUp(count * int64_t{sizeof(T)}, kPartAlignment);
  }

  // Returns where the table of sequences lies.
  std::byte* TakeAll(Arguments& arguments, const SequenceLayout& sequences) {
    for (Side* side : {&arguments.queries, &arguments.keys}) {
      Take(side->spans, arguments.sequences);
      Take(side->panels, side->panel_count());
      Take(side->squares.words, int64_t{side->head_panels} * side->squares.heads * side->squares.row_words);
      Take(side->tiles_taken, 1);
    }
    Take(arguments.query_facts, arguments.queries.panel_count());
    Take(arguments.key_facts, arguments.keys.panel_count());
    std::byte* table = nullptr;
    Take(table, static_cast<int64_t>(sequences.bytes()));
    return table;
  }

  size_t bytes() const { return used_ + kPartAlignment; }

 private:
  std::byte* start_;
  int64_t used_ = 0;
};

int64_t KeyRowsOf(const AttentionGradProblem& problem, const Sequence& sequence) {
  const bool last = &sequence == &problem.forward.sequences.back();
  return std::max(sequence.keys + (last ? problem.spare_keys : 0), problem.key_rows);
}

// Of one head. Each border between packed sequences may cut a tile in two.
int64_t HeadPanels(const AttentionGradProblem& problem, bool of_keys) {
  const std::vector<Sequence>& sequences = problem.forward.sequences;
  if (const DeviceLengths& lengths = problem.forward.device_lengths; lengths.present() && !sequences.empty()) {
    const int64_t rows = BlockCount(of_keys ? std::max(lengths.rows.keys, problem.key_rows) : lengths.rows.queries);
    const bool packed = of_keys ? lengths.packed_keys : lengths.packed_queries;
    return PanelsFor(rows) + (std::ssize(sequences) - 1) * (packed ? kTilePanels : PanelsFor(rows));
  }
  int64_t panels = 0;
  for (const Sequence& sequence : sequences) {
    panels += PanelsFor(BlockCount(of_keys ? KeyRowsOf(problem, sequence) : sequence.queries + sequence.padding));
  }
  return panels;
}

Side SideOf(const AttentionGradProblem& problem, bool of_keys) {
  const AttentionProblem& forward = problem.forward;
  const auto operands = [&](const HeadsView& first, const HeadsView& second) {
    return std::array{OperandOf(first, forward.input_type, forward.key_size),
                      OperandOf(second, forward.input_type, forward.value_size)};
  };
  Side side{};
  side.inputs = of_keys ? operands(forward.key, forward.value) : operands(forward.query, problem.output_grad);
  side.grads = of_keys ? operands(problem.key_grad, problem.value_grad) : operands(problem.query_grad, {});
  side.heads = BlockCount(of_keys ? forward.kv_heads : forward.heads);
  side.head_panels = BlockCount(HeadPanels(problem, of_keys));
  BlockCount(int64_t{kMostBlocksOfAPanel} * BlockCount(side.head_panels * forward.heads));
  if (!forward.blocks.present && !forward.mask.present()) return side;

  const Lengths longest = LongestOf(forward.sequences);
  const int64_t head_strides =
      forward.blocks.kept.head_stride | forward.blocks.patterns.ids.head_stride | forward.mask.values.head_stride;
  side.squares.heads = head_strides == 0 ? 1 : static_cast<int>(forward.heads);
  side.squares.row_words =
      static_cast<int>(CeilDiv(of_keys ? longest.queries : longest.keys, SquareBits::kSquares * int64_t{kPanelRows}));
  BlockCount(int64_t{side.head_panels} * side.squares.heads * side.squares.row_words);
  return side;
}

bool MayHideScores(const AttentionProblem& problem) {
  const Lengths longest = LongestOf(problem.sequences);
  return problem.blocks.present || problem.mask.present() || problem.modifiers.bias.present() ||
         std::min(problem.band.before, problem.band.after) < std::max(longest.queries, longest.keys) - 1;
}

}  // namespace

Arguments ArgumentsOf(const AttentionGradProblem& problem) {
  const AttentionProblem& forward = problem.forward;
  const float cap = forward.modifiers.soft_cap;
  // With so few features, too little averages out the rounding of P and dX.
  const bool tiny = std::min(forward.key_size, forward.value_size) < kChunkFeatures;
  return {.type = forward.input_type,
          .product_type = tiny ? DType::kFloat32 : forward.input_type,
          .group = BlockCount(forward.heads / forward.kv_heads),
          .sizes = {static_cast<int>(forward.key_size), static_cast<int>(forward.value_size)},
          .sequences = static_cast<int>(forward.sequences.size()),
          .queries = SideOf(problem, false),
          .keys = SideOf(problem, true),
          .query_facts = nullptr,
          .key_facts = nullptr,
          .blocks = forward.blocks,
          .band = forward.band,
          .mask = forward.mask,
          .hides = MayHideScores(forward),
          .scale = forward.scale,
          .scale_to_powers = forward.scale * std::numbers::log2e_v<float>,
          .cap_in_powers = cap * std::numbers::log2e_v<float>,
          .scale_over_cap = cap != 0 ? forward.scale / cap : 0,
          .plain = forward.modifiers.IsPlain() && !forward.dropout.present(),
          .modifiers = forward.modifiers,
          .dropout = forward.dropout};
}

std::array<int, 4> BiasBlocks(const AttentionGradProblem& problem) {
  const HeadsView& view = problem.bias_grad;
  const Lengths longest = LongestOf(problem.forward.sequences);
  int64_t blocks = 1;
  const auto along = [&](int64_t stride, int64_t count) {
    const int own = stride == 0 ? 1 : BlockCount(count);
    blocks = BlockCount(blocks * own);
    return own;
  };
  return {along(view.sequence_stride, std::ssize(problem.forward.sequences)),
          along(view.head_stride, problem.forward.heads),
          along(view.token_stride, CeilDiv(longest.queries, kPanelRows)),
          along(view.feature_stride, CeilDiv(longest.keys, kPanelRows))};
}

Reach QueryReach(const AttentionGradProblem& problem) {
  const DeviceLengths& lengths = problem.forward.device_lengths;
  if (lengths.present()) return {lengths.rows.queries, lengths.rows.queries};
  Reach reach;
  for (const Sequence& sequence : problem.forward.sequences) {
    reach.read = std::max(reach.read, sequence.first_query + sequence.queries);
    reach.written = std::max(reach.written, sequence.first_query + sequence.queries + sequence.padding);
  }
  return reach;
}

Reach KeyReach(const AttentionGradProblem& problem) {
  const DeviceLengths& lengths = problem.forward.device_lengths;
  if (lengths.present()) return {lengths.rows.keys, std::max(lengths.rows.keys, problem.key_rows)};
  Reach reach;
  for (const Sequence& sequence : problem.forward.sequences) {
    reach.read = std::max(reach.read, sequence.first_key + sequence.keys);
    reach.written = std::max(reach.written, sequence.first_key + KeyRowsOf(problem, sequence));
  }
  return reach;
}

size_t WorkspaceBytes(const AttentionGradProblem& problem) {
  Arguments arguments = ArgumentsOf(problem);
  WorkspaceParts parts(nullptr);
  parts.TakeAll(arguments, SequenceLayout(problem.forward));
  return parts.bytes();
}

void FillWorkspace(const AttentionGradProblem& problem, Arguments& arguments, std::byte* workspace,
                   const GpuStream& stream) {
  const AttentionProblem& forward = problem.forward;
  const SequenceLayout sequences(forward);
  std::byte* const table = WorkspaceParts(workspace).TakeAll(arguments, sequences);
  const DeviceLengths& lengths = forward.device_lengths;
  const Sequence& last = forward.sequences.back();
  RowArguments rows{.grad = arguments,
                    .table = sequences.Prepare(forward, table, stream),
                    .key_rows = static_cast<int>(problem.key_rows),
                    .last_key_end = last.first_key + KeyRowsOf(problem, last),
                    .output = OperandOf(forward.output, forward.input_type, forward.value_size),
                    .lse = forward.lse,
                    .lse_grad = problem.lse_grad,
                    .sinks = forward.sinks,
                    .sink_grad = problem.sink_grad};
  if (lengths.present()) {
    rows.last_key_end = lengths.packed_keys ? lengths.rows.keys : 0;
    rows.key_rows = lengths.packed_keys ? 0 : static_cast<int>(KeyReach(problem).written);
  }
  Check(LaunchPanels(rows, stream.handle), "launch the reading of attention's rows");
  Check(LaunchSquareMaps(arguments, stream.handle), "launch the reading of the masks");
}

}  // namespace foothill::cuda::backward
