// Numbers and describes the panels of both sides, and reduces each row to the few facts that the passes need.
#include "backend/cuda/attention/backward/locate.cuh"
#include "backend/cuda/attention/score_rules.cuh"
#include "backend/cuda/attention/sm80/shared_tile.cuh"

namespace foothill::cuda::backward {
namespace {

constexpr int kRowLanes = 4;
constexpr int kFactThreads = kPanelRows * kRowLanes;

FOOTHILL_DEVICE TokenSpan SpanOf(const RowArguments& arguments, bool of_keys, int index) {
  const SequenceTable& table = arguments.table;
  const TiledSequence sequence = table.At(index);
  if (!of_keys) return {sequence.first_query, sequence.queries, sequence.written, 0};
  const int64_t rest = index + 1 == table.count ? arguments.last_key_end - sequence.first_key : 0;
  const auto written = Greatest<int64_t>(Greatest(sequence.keys, arguments.key_rows), rest);
  return {sequence.first_key, sequence.keys, static_cast<int32_t>(written), 0};
}

// A warp for each side.
__global__ void NumberPanels(const __grid_constant__ RowArguments arguments) {
  const bool of_keys = Block() == 1;
  const Side& side = of_keys ? arguments.grad.keys : arguments.grad.queries;
  if (Lane() == 0) *side.tiles_taken = 0;
  int total = 0;
  for (int index = Lane(); index - Lane() < arguments.table.count; index += kWarpSize) {
    TokenSpan span = index < arguments.table.count ? SpanOf(arguments, of_keys, index) : TokenSpan{};
    const auto panels = static_cast<int>(PanelsFor(span.written));
    int so_far = panels;
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const int earlier = __shfl_sync(kAllLanes, so_far, Greatest(Lane() - distance, 0));
      if (Lane() >= distance) so_far += earlier;
    }
    span.first_panel = total + so_far - panels;
    if (index < arguments.table.count) side.spans[index] = span;
    total += __shfl_sync(kAllLanes, so_far, kWarpSize - 1);
  }
}

// One row of a panel, which kRowLanes lanes read a chunk at a time. A row that is no token reads as zeros.
class PanelRow {
 public:
  FOOTHILL_DEVICE PanelRow(DType type, const Panel& panel) : type_(type), panel_(panel) {}

  static FOOTHILL_DEVICE int index() { return Thread() / kRowLanes; }
  FOOTHILL_DEVICE bool real() const { return index() < panel_.rows; }
  FOOTHILL_DEVICE float& In(const HeadsView& view) const { return reinterpret_cast<float*>(view.data)[OffsetIn(view)]; }

  // NaN if a feature is not finite, and otherwise 0.
  FOOTHILL_DEVICE float Poison(const Operand& operand, int size) const {
    return Sum(size, [&](int feature, float& sum) {
      FOOTHILL_UNROLLED
      for (const float value : Read(operand, feature, size)) sum = fmaf(value, 0, sum);
    });
  }

  // An output of 0 adds nothing, so that the gradient of a row with no key may hold anything.
  FOOTHILL_DEVICE float Dot(const Operand& output, const Operand& grad, int size) const {
    return Sum(size, [&](int feature, float& sum) {
      const Features outputs = Read(output, feature, size);
      const Features grads = Read(grad, feature, size);
      FOOTHILL_UNROLLED
      for (int at = 0; at < kChunkFeatures; ++at) sum = fmaf(outputs[at], outputs[at] == 0 ? 0 : grads[at], sum);
    });
  }

 private:
  using Features = std::array<float, kChunkFeatures>;

  FOOTHILL_DEVICE int64_t OffsetIn(const HeadsView& view) const {
    return view.Offset(panel_.sequence, panel_.head, panel_.token + index());
  }

  template <class Add>
  FOOTHILL_DEVICE float Sum(int size, const Add& add) const {
    float sum = 0;
    const int end = real() ? size : 0;
    FOOTHILL_ROLLED
    for (int feature = Lane() % kRowLanes * kChunkFeatures; feature < end; feature += kRowLanes * kChunkFeatures) {
      add(feature, sum);
    }
    sum += __shfl_xor_sync(kAllLanes, sum, 1);
    return sum + __shfl_xor_sync(kAllLanes, sum, 2);
  }

  FOOTHILL_DEVICE Features Read(const Operand& from, int feature, int size) const {
    const HeadsView& view = from.view;
    const int64_t offset = OffsetIn(view) + feature * view.feature_stride;
    Features features{};
    if (from.chunked && IsHalf(type_)) {
      const Chunk chunk = *reinterpret_cast<const Chunk*>(view.data + 2 * offset);
      FOOTHILL_UNROLLED
      for (int at = 0; at < kChunkFeatures; ++at) {
        features[at] = FromBits(chunk.pairs[at / 2] >> (at % 2 * 16) & 0xFFFF, type_);
      }
      return features;
    }
    FOOTHILL_UNROLLED
    for (int at = 0; at < kChunkFeatures; ++at) {
      if (feature + at < size) features[at] = LoadFloat(view.data, offset + at * view.feature_stride, type_);
    }
    return features;
  }

  DType type_;
  const Panel& panel_;
};

// Each warp has the rows of one byte.
FOOTHILL_DEVICE void NoteBadRows(uint64_t& bad_rows, bool bad) {
  const unsigned votes = __ballot_sync(kAllLanes, bad ? 1 : 0);
  unsigned byte = 0;
  FOOTHILL_UNROLLED
  for (int row = 0; row < 8; ++row) byte |= (votes >> (row * kRowLanes) & 1) << row;
  if (Lane() == 0) reinterpret_cast<uint8_t*>(&bad_rows)[Warp()] = static_cast<uint8_t>(byte);
}

FOOTHILL_DEVICE void WriteQueryFacts(const RowArguments& arguments, const Panel& panel, QueryFacts& facts) {
  const Arguments& grad = arguments.grad;
  const auto& [query, output_grad] = grad.queries.inputs;
  const PanelRow row(grad.type, panel);
  float delta = row.Dot(arguments.output, output_grad, grad.sizes[1]);
  const float poison = grad.hides ? row.Poison(query, grad.sizes[0]) + row.Poison(output_grad, grad.sizes[1]) : 0;
  NoteBadRows(facts.bad_rows, poison != 0);
  if (Lane() % kRowLanes != 0) return;

  const float lse = row.real() ? row.In(arguments.lse) : -kInfinity;
  const bool empty = lse == -kInfinity;
  if (arguments.lse_grad.data != nullptr && !empty) delta -= row.In(arguments.lse_grad);
  facts.origins[PanelRow::index()] = empty ? kInfinity : InPowersOfTwo(lse) + poison;
  facts.deltas[PanelRow::index()] = delta;
  if (grad.dropout.present()) {
    facts.dropout[PanelRow::index()] =
        Dropout::Row(DropoutPlane(grad.dropout, panel.sequence, panel.head), panel.first + PanelRow::index());
  }
  if (arguments.sink_grad.data == nullptr || PanelRow::index() >= panel.written) return;
  const float sink = FactorAt(arguments.sinks, panel.head, -kInfinity);
  row.In(arguments.sink_grad) = empty ? 0 : -expf(sink - lse) * delta;
}

// A block for each panel of queries, and then for each of keys. Memory sets its rate, so several must fit at once.
__global__ void __launch_bounds__(kFactThreads, 3) DescribePanels(const __grid_constant__ RowArguments arguments) {
  const Arguments& grad = arguments.grad;
  const bool of_keys = Block() >= grad.queries.panel_count();
  const Side& side = of_keys ? grad.keys : grad.queries;
  const int number = Block() - (of_keys ? grad.queries.panel_count() : 0);
  const Panel panel = LocatePanel(grad, of_keys, number, side.heads);
  if (Thread() == 0) side.panels[number] = panel;
  if (panel.written == 0) return;
  if (of_keys) {
    const float poison = grad.hides ? PanelRow(grad.type, panel).Poison(side.inputs[0], grad.sizes[0]) : 0;
    NoteBadRows(grad.key_facts[number].bad_rows, poison != 0);
  } else {
    WriteQueryFacts(arguments, panel, grad.query_facts[number]);
  }
}

}  // namespace

cudaError_t LaunchPanels(const RowArguments& arguments, cudaStream_t stream) {
  if (const cudaError_t status = Launch(NumberPanels, {2, kWarpSize}, stream, arguments); status != cudaSuccess) {
    return status;
  }
  const int panels = arguments.grad.queries.panel_count() + arguments.grad.keys.panel_count();
  return Launch(DescribePanels, {panels, kFactThreads}, stream, arguments);
}

}  // namespace foothill::cuda::backward
