// The backward pass for whatever the fast shapes leave. A block sums one slice of one gradient's features for a panel,
// so each slice repeats the scores.
#include "backend/cuda/attention/backward/general_square.cuh"

namespace foothill::cuda::backward {
namespace {

constexpr int kSliceParts = 3;
constexpr int kSliceFeatures = kSliceParts * kPanelRows;

constexpr int SlicesOf(int size) { return (size + kSliceFeatures - 1) / kSliceFeatures; }

template <bool kForKeys>
constexpr int SlicesOfPanel(const Arguments& arguments) {
  return SlicesOf(arguments.sizes[0]) + (kForKeys ? SlicesOf(arguments.sizes[1]) : 0);
}

// Each warp stores its own rows, with lanes along the features.
FOOTHILL_DEVICE void StoreFloats(const FloatTile& from, const HeadsView& view, DType type, const Panel& panel,
                                 int first_feature, int size) {
  const int end = Least<int>((Warp() + 1) * kWarpRows, panel.written);
  FOOTHILL_ROLLED
  for (int row = Warp() * kWarpRows; row < end; ++row) {
    for (int column = Lane(); column < Least(size - first_feature, kPanelRows); column += kWarpSize) {
      const int64_t offset =
          view.Offset(panel.sequence, panel.head, panel.token + row) + (first_feature + column) * view.feature_stride;
      if (type == DType::kFloat32) {
        reinterpret_cast<float*>(view.data)[offset] = from[row][column];
      } else {
        reinterpret_cast<uint16_t*>(view.data)[offset] = static_cast<uint16_t>(PackAs(type, from[row][column], 0));
      }
    }
  }
}

template <bool kForKeys>
__global__ void __launch_bounds__(kGeneralThreads) SumGeneralGrads(const __grid_constant__ Arguments arguments) {
  GeneralMemory& memory = GeneralMemory::Get();
  const Side& side = arguments.side<kForKeys>();
  const int number = InOrderOfCost<kForKeys>(Block() / SlicesOfPanel<kForKeys>(arguments), side.panel_count());
  const Panel& panel = side.panels[number];
  if (panel.written == 0) return;
  const int slice = Block() % SlicesOfPanel<kForKeys>(arguments);
  const int grad = kForKeys && slice >= SlicesOf(arguments.sizes[0]) ? 1 : 0;
  const int first_feature = (slice - grad * SlicesOf(arguments.sizes[0])) * kSliceFeatures;
  const int size = arguments.sizes[grad];

  std::array<SquareSums, kSliceParts> sums{};
  SquareWalk<kForKeys, 1> walk(arguments, &panel);
  for (Visit visit = walk.Next(); visit.verdicts != 0; visit = walk.Next()) {
    const int other = panel.OtherPanel(visit.head, visit.first / kPanelRows);
    const QueryFacts& facts = arguments.query_facts[kForKeys ? other : number];
    auto dots = GradsOfSquare<kForKeys, Derivative::kExact>(arguments, panel, facts, visit, grad == 1);
    if (grad == 1) dots[1] = dots[0];
    PutSums(dots[1], memory.left);
    TokenRows rows = OtherRows(panel, visit);
    rows.real &= ~arguments.facts<!kForKeys>(other).bad_rows;
    FOOTHILL_UNROLLED
    for (int part = 0; part < kSliceParts; ++part) {
      const int feature = first_feature + part * kPanelRows;
      if (feature >= size) break;
      __syncthreads();
      LoadFloats<true>(memory.right, arguments.side<!kForKeys>().inputs[grad].view, arguments.type, rows, feature,
                       size);
      __syncthreads();
      AddDots(memory, arguments.product_type, panel, panel.others - visit.first, sums[part]);
    }
  }

  FOOTHILL_UNROLLED
  for (int part = 0; part < kSliceParts; ++part) {
    FinishSums(panel, Warp() * kWarpRows, grad == 0 ? arguments.scale : 1, sums[part]);
    PutSums(sums[part], memory.left);
    __syncwarp();
    StoreFloats(memory.left, side.grads[grad].view, arguments.type, panel, first_feature + part * kPanelRows, size);
  }
}

template <bool kForKeys>
cudaError_t LaunchGeneralPass(const Arguments& arguments, cudaStream_t stream) {
  const Grid grid{int64_t{arguments.side<kForKeys>().panel_count()} * SlicesOfPanel<kForKeys>(arguments),
                  kGeneralThreads, sizeof(GeneralMemory)};
  return grid.blocks == 0 ? cudaSuccess : Launch(SumGeneralGrads<kForKeys>, grid, stream, arguments);
}

}  // namespace

cudaError_t LaunchGeneralShape(const Arguments& arguments, cudaStream_t stream) {
  const cudaError_t status = LaunchGeneralPass<false>(arguments, stream);
  return status != cudaSuccess ? status : LaunchGeneralPass<true>(arguments, stream);
}

}  // namespace foothill::cuda::backward
