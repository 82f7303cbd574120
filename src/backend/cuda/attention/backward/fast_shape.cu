// The backward pass on mma, for sm_80 and later. A block keeps one panel, and the other side's next rows arrive while
// the present ones are multiplied.
#include "backend/cuda/attention/backward/score_grads.cuh"
#include "backend/cuda/attention/sm80/shared_tile.cuh"

namespace foothill::cuda::backward {
namespace {

template <int kFeatures, bool kForKeys>
struct FastShape {
  static constexpr int kColumns =
      4096 / kFeatures;  // so a stage has 16 KiB, and two blocks of 128 features fit an A100
  static constexpr int kBoxFeatures = kFeatures < 128 ? kFeatures : 128;
  static constexpr int kBoxes = kFeatures / kBoxFeatures;
  static constexpr int kGrads = kForKeys ? 2 : 1;
  // The registers hold 256 features of sums. Beyond that, each box of the gradients has a block of its own.
  static constexpr int kSlices = kForKeys ? kBoxes : 1;
  static constexpr int kSumFeatures = kFeatures / kSlices;
  static constexpr bool kHoldsOwn = kGrads * kFeatures <= 128;  // in registers

  template <int kRows>
  using Inputs = std::array<std::array<SharedTile<kRows, kBoxFeatures>, kBoxes>, 2>;

  struct Memory {
    Inputs<kPanelRows> own;  // and at the end the gradients
    std::array<Inputs<kColumns>, 2> others;
    Facts<kForKeys> own_facts;
    std::array<Facts<!kForKeys>, 2> other_facts;
    Panel panel;
  };
  static_assert(sizeof(Memory) <= 99 << 10, "the most that a block gets on sm_86 and sm_89");
};

template <DType kType, int kFeatures, bool kForKeys>
class FastPass {
 public:
  using Shape = FastShape<kFeatures, kForKeys>;

  FOOTHILL_DEVICE explicit FastPass(const Arguments& arguments) : arguments_(arguments) {}

  FOOTHILL_DEVICE void Run() {
    const int number = InOrderOfCost<kForKeys>(Block() / Shape::kSlices, own_side().panel_count());
    if (Thread() == 0) memory_.panel = own_side().panels[number];
    __syncthreads();
    if (panel().written == 0) return;

    SquareWalk<kForKeys, 1> walk(arguments_, &panel());
    Visit visit = walk.Next();
    if (visit.verdicts != 0) {
      Load(memory_.own, own_side(), panel().head, panel().token, panel().rows);
      CopyFacts(memory_.own_facts, arguments_.facts<kForKeys>(number));
      LoadOthers(visit, 0);
      if constexpr (Shape::kHoldsOwn) HoldOwn();
    }
    const bool has_rows = WarpUniform(panel().rows - first_row()) > 0;
    for (int stage = 0; visit.verdicts != 0; stage ^= 1) {
      Visit next{visit.head, visit.first + kColumns, visit.verdicts};
      if (next.first % kPanelRows == 0 || next.first >= panel().others) next = walk.Next();
      ptx::WaitForCopies();
      __syncthreads();  // this stage is here, and the other is used
      if (next.verdicts != 0) LoadOthers(next, stage ^ 1);
      ReplaceBadRows(visit, stage);
      if (has_rows) Add(visit, stage);
      visit = next;
    }
    Store();
  }

 private:
  static constexpr int kColumns = Shape::kColumns;
  static constexpr int kBoxSquares = Shape::kBoxFeatures / 16;
  using Scores = WarpSums<2, kColumns>;

  FOOTHILL_DEVICE const Side& own_side() const { return arguments_.side<kForKeys>(); }
  FOOTHILL_DEVICE const Panel& panel() const { return memory_.panel; }
  static FOOTHILL_DEVICE int first_row() { return Warp() * kWarpRows; }
  static FOOTHILL_DEVICE int first_box() { return Block() % Shape::kSlices; }

  template <class Inputs>
  FOOTHILL_DEVICE void Load(Inputs& to, const Side& side, int head, int64_t token, int rows) {
    FOOTHILL_UNROLLED
    for (int part = 0; part < 2 * Shape::kBoxes; ++part) {
      const int input = part % 2;
      const int feature = part / 2 * Shape::kBoxFeatures;
      const HeadsView& view = side.inputs[input].view;
      const int64_t first = view.Offset(panel().sequence, head, token) + feature;
      to[input][part / 2].template Load<false>(side.inputs[input], kType, rows, arguments_.sizes[input] - feature,
                                               [&](int row) { return first + row * view.token_stride; });
    }
  }

  template <class Copied>
  static FOOTHILL_DEVICE void CopyFacts(Copied& to, const Copied& from) {
    if (Thread() >= int{sizeof(Copied) / sizeof(Chunk)}) return;
    ptx::CopyAsync(reinterpret_cast<Chunk*>(&to) + Thread(), reinterpret_cast<const Chunk*>(&from) + Thread(), true);
  }

  FOOTHILL_DEVICE void LoadOthers(const Visit& visit, int stage) {
    Load(memory_.others[stage], arguments_.side<!kForKeys>(), visit.head, panel().other_token + visit.first,
         panel().others - visit.first);
    CopyFacts(memory_.other_facts[stage],
              arguments_.facts<!kForKeys>(panel().OtherPanel(visit.head, visit.first / kPanelRows)));
  }

  FOOTHILL_DEVICE Fragment ReadOwn(int input, int square) const {
    return memory_.own[input][square / kBoxSquares].AsRows(first_row(), square % kBoxSquares);
  }

  FOOTHILL_DEVICE void HoldOwn() {
    ptx::WaitForCopies();
    __syncthreads();
    FOOTHILL_UNROLLED
    for (int part = 0; part < 2 * kFeatures / 16; ++part) held_[part % 2][part / 2] = ReadOwn(part % 2, part / 2);
  }

  // For the whole block.
  FOOTHILL_DEVICE void ReplaceBadRows(const Visit& visit, int stage) {
    constexpr int kChunks = Shape::kBoxFeatures / kChunkFeatures;
    const uint64_t bad = memory_.other_facts[stage].bad_rows >> visit.first % kPanelRows;
    if (bad << (kPanelRows - kColumns) == 0) return;
    const int input = Thread() / kChunks % 2;
    const int box = Thread() / (2 * kChunks);
    const uint32_t filling = BadRowFilling<kForKeys>(input);
    FOOTHILL_ROLLED
    for (int row = 0; row < kColumns && box < Shape::kBoxes; ++row) {
      if ((bad >> row & 1) == 0) continue;
      memory_.others[stage][input][box].At(row, Thread() % kChunks) = {{filling, filling, filling, filling}};
    }
    __syncthreads();
  }

  FOOTHILL_DEVICE const QueryFacts& query_facts(int stage) const {
    if constexpr (kForKeys) {
      return memory_.other_facts[stage];
    } else {
      return memory_.own_facts;
    }
  }

  FOOTHILL_DEVICE void Add(const Visit& visit, int stage) {
    ScoreGrads<kForKeys, kColumns> rules(arguments_, {panel(), first_row(), visit}, query_facts(stage), visit.verdicts);
    const auto& others = memory_.others[stage];
    std::array<Scores, 2> dots{};
    FOOTHILL_UNROLLED
    for (int part = 0; part < 2 * kFeatures / 16; ++part) {
      const int input = part % 2;
      const int square = part / 2;
      const Fragment own = Shape::kHoldsOwn ? held_[input][square] : ReadOwn(input, square);
      FOOTHILL_UNROLLED
      for (int n = 0; n < kColumns / 16; ++n) {
        Multiply(dots[input], n, own, others[input][square / kBoxSquares].AsColumns(16 * n, square % kBoxSquares));
      }
    }
    rules.template Apply<Derivative::kFast>(dots[0], dots[1]);
    FOOTHILL_UNROLLED
    for (int part = 0; part < Shape::kGrads * kColumns / 16; ++part) {
      const int grad = part % Shape::kGrads;
      const int depth = part / Shape::kGrads;
      const Fragment factors = dots[1 - grad].template Packed<kType>(0, depth);
      FOOTHILL_UNROLLED
      for (int n = 0; n < Shape::kSumFeatures / 16; ++n) {
        const auto& box = others[grad][first_box() + n / kBoxSquares];
        Multiply(sums_[grad], n, factors, box.AsSummands(16 * depth, n % kBoxSquares));
      }
    }
  }

  template <class Sums>
  static FOOTHILL_DEVICE void Multiply(Sums& sums, int square, const Fragment& left, const Fragment& right) {
    ptx::Mma<kType>(sums.tiles[0][2 * square], left, right[0], right[1]);
    ptx::Mma<kType>(sums.tiles[0][2 * square + 1], left, right[2], right[3]);
  }

  // Each warp stores its own rows, a chunk to a lane.
  FOOTHILL_DEVICE void Store() {
    constexpr int kBoxChunks = Shape::kBoxFeatures / kChunkFeatures;
    constexpr int kChunks = Shape::kSumFeatures / kChunkFeatures;
    __syncwarp();
    FOOTHILL_UNROLLED
    for (int grad = 0; grad < Shape::kGrads; ++grad) {
      const auto staged = [&](int row, int chunk) -> Chunk& {
        return memory_.own[grad][chunk / kBoxChunks].At(first_row() + row, chunk % kBoxChunks);
      };
      FinishSums(panel(), first_row(), grad == 0 ? arguments_.scale : 1, sums_[grad]);
      sums_[grad].ForEach([&](float sum, int strip, int index) {
        if (index % 2 == 1) return;
        staged(8 * strip + Lane() / 4, index / 2).pairs[Lane() % 4] =
            ptx::Pack<kType>(sum, sums_[grad].At(strip, index | 1));
      });
      __syncwarp();
      const HeadsView& view = own_side().grads[grad].view;
      const int feature = first_box() * Shape::kBoxFeatures + Lane() % kChunks * kChunkFeatures;
      const int rows = feature < arguments_.sizes[grad] ? Least(panel().written - first_row(), kWarpRows) : 0;
      for (int row = Lane() / kChunks; row < rows; row += kWarpSize / kChunks) {
        const int64_t offset = view.Offset(panel().sequence, panel().head, panel().token + first_row() + row) + feature;
        *reinterpret_cast<Chunk*>(view.data + 2 * offset) = staged(row, Lane() % kChunks);
      }
    }
  }

  const Arguments& arguments_;
  Shape::Memory& memory_ = *reinterpret_cast<Shape::Memory*>(ptx::SharedMemory());
  std::array<std::array<Fragment, kFeatures / 16>, 2> held_{};
  std::array<WarpSums<2, Shape::kSumFeatures>, Shape::kGrads> sums_{};
};

template <DType kType, int kFeatures, bool kForKeys>
__global__ void __launch_bounds__(kAttentionThreads) SumFastGrads(const __grid_constant__ Arguments arguments) {
  FastPass<kType, kFeatures, kForKeys>(arguments).Run();
}

template <int kFeatures, bool kForKeys>
cudaError_t LaunchFastPass(const Arguments& arguments, cudaStream_t stream) {
  using Shape = FastShape<kFeatures, kForKeys>;
  const Grid grid{int64_t{arguments.side<kForKeys>().panel_count()} * Shape::kSlices, kAttentionThreads,
                  sizeof(typename Shape::Memory)};
  if (grid.blocks == 0) return cudaSuccess;
  return Launch(arguments.type == DType::kBfloat16 ? SumFastGrads<DType::kBfloat16, kFeatures, kForKeys>
                                                   : SumFastGrads<DType::kFloat16, kFeatures, kForKeys>,
                grid, stream, arguments);
}

template <int kFeatures>
cudaError_t LaunchFastPasses(const Arguments& arguments, cudaStream_t stream) {
  const cudaError_t status = LaunchFastPass<kFeatures, false>(arguments, stream);
  return status != cudaSuccess ? status : LaunchFastPass<kFeatures, true>(arguments, stream);
}

}  // namespace

cudaError_t LaunchFastShape(const Arguments& arguments, cudaStream_t stream) {
  const int features = std::max(arguments.sizes[0], arguments.sizes[1]);
  if (features <= 64) return LaunchFastPasses<64>(arguments, stream);
  if (features <= 128) return LaunchFastPasses<128>(arguments, stream);
  return LaunchFastPasses<kMostFastFeatures>(arguments, stream);
}

}  // namespace foothill::cuda::backward
