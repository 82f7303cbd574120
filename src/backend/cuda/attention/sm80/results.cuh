// Where a block's rows go at its end. Each warp stores its own.
#pragma once

#include "backend/cuda/attention/sm80/poison.cuh"
#include "backend/cuda/attention/sm80/running_rows.cuh"

namespace foothill::cuda {

// From the place of the queries, a chunk to a lane.
template <class V>
FOOTHILL_DEVICE void StoreOutputTile(const AttentionArguments& arguments, BlockMemory<V>& memory) {
  constexpr int kChunks = V::kFeatures / kChunkFeatures;
  const HeadsView& view = arguments.output.view;
  const int chunk = Lane() % kChunks;
  const int count = Least(memory.ValueFeatures(arguments) - chunk * kChunkFeatures, kChunkFeatures);
  const int end = Least(memory.FirstRow(V::kStrips), memory.tile.written * arguments.tiling.tile_heads);
  if (count <= 0) return;
  for (int row = memory.FirstRow(0) + Lane() / kChunks; row < end; row += kWarpSize / kChunks) {
    const Chunk& outputs = memory.queries.At(row, chunk);
    uint16_t* const to = reinterpret_cast<uint16_t*>(view.data) +
                         memory.RowOffset(view, row, memory.first_value_feature + chunk * kChunkFeatures);
    if (arguments.output.chunked) {
      *reinterpret_cast<Chunk*>(to) = outputs;
      continue;
    }
    for (int index = 0; index < count; ++index) {
      to[index * view.feature_stride] = static_cast<uint16_t>(outputs.pairs[index / 2] >> (index % 2 * 16));
    }
  }
}

template <class V>
FOOTHILL_DEVICE void StoreResults(const AttentionArguments& arguments, BlockMemory<V>& memory,
                                  RunningRows<V>& running) {
  const QueryTile& tile = memory.tile;
  const int heads = arguments.tiling.tile_heads;
  FOOTHILL_UNROLLED
  for (int strip = 0; strip < V::kStrips; ++strip) {
    const int place = memory.OwnPlace(strip);
    const Row& row = memory.rows[place];
    const bool written = place < tile.written * heads;
    RowEnd end = EndRow<V::kFull>(arguments, row.head, place < tile.queries * heads, running.Total(strip));
    if (written && Lane() % 4 == 0 && memory.first_value_feature == 0) {
      StoreLse(arguments.lse, tile.sequence_index, row.head, tile.sequence.first_query + row.query, end.lse);
    }
    if (V::kGeneral && arguments.input_type == DType::kInt8) {
      end.factor *= WeightStep(arguments, row) * FactorAt(arguments.quantization.output_scales, row.head, 1);
    }
    const auto output = [&](int index) { return running.sums.At(strip, index) * end.factor; };
    if constexpr (V::kFloat) {
      const HeadsView& view = arguments.output.view;
      const int64_t first = memory.RowOffset(view, place, memory.first_value_feature + Sums<V>::FirstColumn());
      const int count = written ? memory.ValueFeatures(arguments) - Sums<V>::FirstColumn() : 0;
      FOOTHILL_UNROLLED
      for (int index = 0; index < Sums<V>::kPerLane; ++index) {
        const int step = Sums<V>::ColumnStep(index);
        if (step >= count) continue;
        reinterpret_cast<float*>(view.data)[first + step * view.feature_stride] = end.empty ? 0 : output(index);
      }
    } else {
      FOOTHILL_UNROLLED
      for (int chunk = 0; chunk < V::kFeatures / kChunkFeatures; ++chunk) {
        const uint32_t pair =
            PackAs(V::kGeneral ? arguments.output_type : V::kType, output(2 * chunk), output(2 * chunk + 1));
        memory.queries.At(place, chunk).pairs[Lane() % 4] = end.empty ? 0 : pair;
      }
    }
  }
  if constexpr (!V::kFloat) {
    ForEachPoisonedOutput(memory, [&](int place, int index) {
      constexpr uint32_t kNan = 0x7FFF;  // in both types
      memory.queries.At(place, index / 2).pairs[Lane() % 4] |= kNan << (index % 2 * 16);
    });
    __syncwarp();
    StoreOutputTile(arguments, memory);
  }
}

// For LaunchMerge to finish.
template <class V>
FOOTHILL_DEVICE void StoreSplit(const AttentionArguments& arguments, BlockMemory<V>& memory, RunningRows<V>& running) {
  const Splits& splits = arguments.splits;
  const int part = Block() / arguments.tiling.value_slices;
  const int rows = memory.tile.queries * arguments.tiling.tile_heads;
  const auto record = [&](int place) { return splits.Record(part / splits.count, place, part % splits.count); };
  const int first = Splits::kHeaderFloats + memory.first_value_feature + Sums<V>::FirstColumn();
  FOOTHILL_UNROLLED
  for (int strip = 0; strip < V::kStrips; ++strip) {
    const RowTotal total = running.Total(strip);
    if (memory.OwnPlace(strip) >= rows) continue;
    float* const to = record(memory.OwnPlace(strip));
    if (Lane() % 4 == 0 && memory.first_value_feature == 0) *reinterpret_cast<RowTotal*>(to) = total;
    FOOTHILL_UNROLLED
    for (int index = 0; index < Sums<V>::kPerLane; index += 2) {
      if (Sums<V>::ColumnStep(index) >= memory.ValueFeatures(arguments)) break;
      *reinterpret_cast<Run<float, 2>*>(to + first + Sums<V>::ColumnStep(index)) = {running.sums.At(strip, index),
                                                                                    running.sums.At(strip, index + 1)};
    }
  }
  ForEachPoisonedOutput(memory, [&](int place, int index) {
    record(place)[first + Sums<V>::ColumnStep(index)] = std::numeric_limits<float>::quiet_NaN();
  });
}

}  // namespace foothill::cuda
