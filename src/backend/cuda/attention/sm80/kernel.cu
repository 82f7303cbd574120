// Flash attention on tensor cores, for sm_80 and later. A step's values arrive while its scores are multiplied, and
// the next step's keys while its values are.
#include "backend/cuda/attention/sm80/poison.cuh"
#include "backend/cuda/attention/sm80/running_rows.cuh"
#include "backend/cuda/attention/sm80/scores.cuh"

namespace foothill::cuda {
namespace {

template <class V>
class TileAttention {
 public:
  FOOTHILL_DEVICE explicit TileAttention(const AttentionArguments& arguments)
      : arguments_(arguments), memory_(BlockMemory<V>::Get()) {
    const Tiling& tiling = arguments.tiling;
    const int slices = V::kGeneral ? tiling.value_slices : 1;
    const QueryTile tile = LocateTile(arguments, Block() / slices, tiling.head_groups);
    if (Thread() < V::kRows) memory_.rows[Thread()] = DescribeRow(arguments, tile, Thread());
    memory_.poisoned[Thread()] = {};
    if (Thread() == 0) {
      const int head = tile.first_head / arguments.group;
      memory_.tile = tile;
      if (arguments.lists.data != nullptr) memory_.tile.steps = arguments.lists.List(tile.list)[0];
      memory_.first_value_feature = Block() % slices * V::kFeatures;
      memory_.key_offset = arguments.key.view.Offset(tile.sequence_index, head, tile.sequence.first_key);
      memory_.value_offset = arguments.value.view.Offset(tile.sequence_index, head, tile.sequence.first_key) +
                             memory_.first_value_feature * arguments.value.view.feature_stride;
    }
    __syncthreads();
  }

  FOOTHILL_DEVICE void Run() {
    RunningRows<V> running;
    int entry = WarpUniform(EntryAt(0));
    if (entry != kNoEntry) {
      LoadQueries(0);
      LoadKeys(entry, 0);
    }
    for (int place = 1; entry != kNoEntry; ++place) {
      ptx::WaitForCopies();
      __syncthreads();  // the keys are here, and the last values are used
      entry = Step(entry, EntryAt(place), running);
    }
    running.Finish(arguments_, memory_);
    PutBackPoison(memory_);
    __syncwarp();
    StoreOutputs();
  }

 private:
  static constexpr int kNoEntry = -1;

  // In the form of StepLists.
  FOOTHILL_DEVICE int EntryAt(int place) const {
    const QueryTile& tile = memory_.tile;
    if (place >= tile.steps) return kNoEntry;
    return arguments_.lists.data != nullptr ? arguments_.lists.List(tile.list)[1 + place]
                                            : 2 * (tile.first_step + place);
  }
  static FOOTHILL_DEVICE int FirstKey(int entry) { return (entry >> 1) * V::kKeys; }
  static FOOTHILL_DEVICE bool IsMasked(int entry) { return (entry & 1) != 0; }

  // Returns `next`, which may still be on its way from memory when the step starts.
  FOOTHILL_DEVICE int Step(int entry, int next, RunningRows<V>& running) {
    const int first_key = FirstKey(entry);
    LoadValues(entry);
    Scores<V> scores{};
    AddProducts(memory_, arguments_.key_size, scores);
    const bool sliced = V::kGeneral && arguments_.key_size > V::kFeatures;
    for (int feature = V::kFeatures; sliced && feature < arguments_.key_size; feature += V::kFeatures) {
      __syncthreads();
      LoadQueries(feature);
      LoadKeys(entry, feature);
      ptx::WaitForCopies();
      __syncthreads();
      AddProducts(memory_, arguments_.key_size - feature, scores);
    }

    const KeyRange seen = memory_.tile.seen_by_all;
    const bool banded = first_key < seen.begin || first_key + V::kKeys > seen.end;
    const bool hides = WarpUniform(banded || IsMasked(entry) ? 1 : 0) != 0;
    next = WarpUniform(next);
    ptx::WaitForCopies();
    const bool poisons = hides && OwnValuesArePoisoned(memory_);
    const int poisoned = __syncthreads_or(poisons ? 1 : 0);  // the values are here, and the keys are used
    if (next != kNoEntry) {
      if (sliced) LoadQueries(0);
      LoadKeys(next, 0);
    }

    const bool plain = arguments_.plain && !hides;
    if (!plain) {
      ApplyRowRules(arguments_, memory_, first_key, scores);
      if (IsMasked(entry)) ApplyMasks(arguments_, memory_, first_key, scores);
      if (WarpUniform(poisoned) != 0) TakeOutPoison(memory_, scores);
    }
    running.Weigh(scores, plain ? arguments_.scale : 1);
    if (V::kGeneral && arguments_.input_type == DType::kInt8) Quantize(scores);
    running.AddValues(memory_, scores);
    return next;
  }

  FOOTHILL_DEVICE void Quantize(Scores<V>& weights) const {
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      const float steps_per_unit = 1 / WeightStep(arguments_, memory_.OwnRow(strip));
      FOOTHILL_UNROLLED
      for (int index = 0; index < Scores<V>::kPerLane; ++index) {
        weights.At(strip, index) = rintf(fminf(weights.At(strip, index) * steps_per_unit, 127));
      }
    }
  }

  FOOTHILL_DEVICE int64_t RowOffset(const HeadsView& view, int index, int feature) const {
    const Row& row = memory_.rows[index];
    return view.Offset(memory_.tile.sequence_index, row.head, memory_.tile.sequence.first_query + row.query) +
           feature * view.feature_stride;
  }

  FOOTHILL_DEVICE void LoadQueries(int feature) {
    memory_.queries.template Load<V::kGeneral>(
        arguments_.query, arguments_.input_type, memory_.tile.queries * arguments_.tiling.tile_heads,
        arguments_.key_size - feature, [&](int row) { return RowOffset(arguments_.query.view, row, feature); });
  }

  FOOTHILL_DEVICE void LoadTokens(SharedTile<V::kKeys, V::kFeatures>& tile, const Operand& from, int64_t offset,
                                  int entry, int features) {
    const int64_t stride = from.view.token_stride;
    const int64_t first = offset + FirstKey(entry) * stride;
    tile.template Load<V::kGeneral>(from, arguments_.input_type, memory_.tile.sequence.keys - FirstKey(entry), features,
                                    [&](int row) { return first + row * stride; });
  }

  FOOTHILL_DEVICE void LoadKeys(int entry, int feature) {
    const int64_t offset = memory_.key_offset + feature * arguments_.key.view.feature_stride;
    LoadTokens(memory_.keys, arguments_.key, offset, entry, arguments_.key_size - feature);
  }

  FOOTHILL_DEVICE void LoadValues(int entry) {
    LoadTokens(memory_.values, arguments_.value, memory_.value_offset, entry, ValueFeatures());
  }

  FOOTHILL_DEVICE int ValueFeatures() const {
    return arguments_.value_size - (V::kGeneral ? memory_.first_value_feature : 0);
  }

  // Each warp stores its own rows, a chunk to a lane.
  FOOTHILL_DEVICE void StoreOutputs() {
    constexpr int kChunks = V::kFeatures / kChunkFeatures;
    const HeadsView& view = arguments_.output.view;
    const int chunk = Lane() % kChunks;
    const int count = Least(ValueFeatures() - chunk * kChunkFeatures, kChunkFeatures);
    const int end = Least(memory_.FirstRow(V::kStrips), memory_.tile.written * arguments_.tiling.tile_heads);
    if (count <= 0) return;
    for (int row = memory_.FirstRow(0) + Lane() / kChunks; row < end; row += kWarpSize / kChunks) {
      const Chunk& outputs = memory_.queries.At(row, chunk);
      uint16_t* const to = reinterpret_cast<uint16_t*>(view.data) +
                           RowOffset(view, row, memory_.first_value_feature + chunk * kChunkFeatures);
      if (arguments_.output.chunked) {
        *reinterpret_cast<Chunk*>(to) = outputs;
        continue;
      }
      for (int index = 0; index < count; ++index) {
        to[index * view.feature_stride] = static_cast<uint16_t>(outputs.pairs[index / 2] >> (index % 2 * 16));
      }
    }
  }

  const AttentionArguments& arguments_;
  BlockMemory<V>& memory_;
};

template <class V>
__global__ void __launch_bounds__(kAttentionThreads) Attend(const __grid_constant__ AttentionArguments arguments) {
  if (V::kGeneral && arguments.wanted_tiles != nullptr && arguments.wanted_tiles[Block()] == 0) return;
  TileAttention<V>(arguments).Run();
}

template <const TileShape& kShape>
cudaError_t LaunchShape(const AttentionArguments& arguments, cudaStream_t stream) {
  using Float16 = Variant<DType::kFloat16, kShape>;
  using Bfloat16 = Variant<DType::kBfloat16, kShape>;
  static_assert(sizeof(BlockMemory<Float16>) <= 99 << 10, "the most that a block gets on sm_86 and sm_89");
  const Tiling& tiling = arguments.tiling;
  const Grid grid{int64_t{tiling.tiles} * tiling.head_groups * tiling.value_slices, kAttentionThreads,
                  sizeof(BlockMemory<Float16>)};
  return Launch(arguments.input_type == DType::kBfloat16 ? Attend<Bfloat16> : Attend<Float16>, grid, stream, arguments);
}

}  // namespace

cudaError_t LaunchAttention(const AttentionArguments& arguments, cudaStream_t stream) {
  if (const cudaError_t status = LaunchStepLists(arguments, stream); status != cudaSuccess) return status;
  if (arguments.tiling.shape == kShape64) return LaunchShape<kShape64>(arguments, stream);
  if (arguments.tiling.shape == kShape128) return LaunchShape<kShape128>(arguments, stream);
  return LaunchShape<kShapeGeneral>(arguments, stream);
}

}  // namespace foothill::cuda
