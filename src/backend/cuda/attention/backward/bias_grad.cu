// The bias's gradient. A block owns a square of it, and visits in turn every square of scores that adds to that one.
#include "backend/cuda/attention/backward/general_square.cuh"

namespace foothill::cuda::backward {
namespace {

// All the places along an axis that is summed, and otherwise the block's own.
FOOTHILL_DEVICE KeyRange PlacesAlong(int64_t stride, int own, int count) {
  return stride == 0 ? KeyRange{0, count} : KeyRange{own, Least(own + 1, count)};
}

FOOTHILL_DEVICE void AddPanel(const Arguments& grad, int number, KeyRange key_places, SquareSums& sums) {
  const Panel& panel = grad.queries.panels[number];
  for (int place = key_places.begin; place < key_places.end; ++place) {
    const SquareBits bits = SquaresAt(grad.queries.squares, panel, panel.head, place / SquareBits::kSquares);
    const Visit visit{panel.other_head, place * kPanelRows, VerdictOn(panel, bits, place)};
    if (visit.verdicts == 0) continue;
    auto dots = GradsOfSquare<false, Derivative::kBias>(grad, panel, grad.query_facts[number], visit, false);
    sums.ForEach([&](float& sum, int strip, int index) { sum += dots[1].At(strip, index); });
  }
}

// For the whole block: leaves each sum over a broadcast axis in the first row or column.
FOOTHILL_DEVICE void SumBroadcastAxes(const HeadsView& view, FloatTile& square) {
  const bool adds = Thread() < kPanelRows;
  __syncthreads();
  for (int column = 1; adds && view.feature_stride == 0 && column < kPanelRows; ++column) {
    square[Thread()][0] += square[Thread()][column];
  }
  __syncthreads();
  for (int row = 1; adds && view.token_stride == 0 && row < kPanelRows; ++row) {
    square[0][Thread()] += square[row][Thread()];
  }
  __syncthreads();
}

__global__ void __launch_bounds__(kGeneralThreads) SumBiasGrads(const __grid_constant__ BiasArguments arguments) {
  const Arguments& grad = arguments.grad;
  const HeadsView& view = arguments.bias_grad;
  const std::array<int, 4>& blocks = arguments.blocks;
  const int key_place = Block() % blocks[3];
  const int query_place = Block() / blocks[3] % blocks[2];
  const int own_head = Block() / blocks[3] / blocks[2] % blocks[1];
  const int own_sequence = Block() / blocks[3] / blocks[2] / blocks[1];

  SquareSums sums{};
  const KeyRange sequences = PlacesAlong(view.sequence_stride, own_sequence, grad.sequences);
  const KeyRange heads = PlacesAlong(view.head_stride, own_head, grad.queries.heads);
  for (int sequence = sequences.begin; sequence < sequences.end; ++sequence) {
    const TokenSpan queries = grad.queries.spans[sequence];
    const auto panels = static_cast<int>(PanelsFor(queries.written));
    const KeyRange query_places = PlacesAlong(view.token_stride, query_place, panels);
    const KeyRange key_places =
        PlacesAlong(view.feature_stride, key_place, static_cast<int>(PanelsFor(grad.keys.spans[sequence].tokens)));
    for (int head = heads.begin; head < heads.end; ++head) {
      for (int place = query_places.begin; place < query_places.end; ++place) {
        AddPanel(grad, queries.first_panel * grad.queries.heads + head * panels + place, key_places, sums);
      }
    }
  }

  FloatTile& square = GeneralMemory::Get().left;
  PutSums(sums, square);
  SumBroadcastAxes(view, square);
  // The gradient holds zeros already. Leaving them out keeps the stores inside it, whose sizes are not known here.
  const int column = Thread() % kPanelRows;
  const int rows = view.feature_stride == 0 && column > 0 ? 0 : view.token_stride == 0 ? 1 : kPanelRows;
  for (int row = Thread() / kPanelRows; row < rows; row += kGeneralThreads / kPanelRows) {
    const int64_t offset = view.Offset(own_sequence, own_head, query_place * kPanelRows + row) +
                           (key_place * kPanelRows + column) * view.feature_stride;
    if (square[row][column] != 0) reinterpret_cast<float*>(view.data)[offset] = square[row][column];
  }
}

}  // namespace

cudaError_t LaunchBiasGrad(const BiasArguments& arguments, cudaStream_t stream) {
  Grid grid{1, kGeneralThreads, sizeof(GeneralMemory)};
  for (const int count : arguments.blocks) grid.blocks *= count;
  return grid.blocks == 0 ? cudaSuccess : Launch(SumBiasGrads, grid, stream, arguments);
}

}  // namespace foothill::cuda::backward
