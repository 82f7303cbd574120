// Brings a tile's queries, and a step's keys and values, to shared memory. All of it is for the whole block.
#pragma once

#include "backend/cuda/attention/sm80/block_memory.cuh"

namespace foothill::cuda {

template <class V>
class TileLoads {
 public:
  FOOTHILL_DEVICE explicit TileLoads(const AttentionArguments& arguments) : arguments_(arguments) {}

  // For one thread, once the tile is in shared memory.
  FOOTHILL_DEVICE void FindHead() const {
    const QueryTile& tile = memory_.tile;
    const bool paged = V::kFull && arguments_.pages.present();
    const auto start = [&](const HeadsView& view) {
      return view.Offset(paged ? 0 : tile.sequence_index, tile.first_head / arguments_.group,
                         paged ? 0 : tile.sequence.first_key);
    };
    memory_.key_offset = start(arguments_.key.view);
    memory_.value_offset =
        start(arguments_.value.view) + memory_.first_value_feature * arguments_.value.view.feature_stride;
  }

  // In a full kernel, this and a barrier come before the step's loads. `turn` counts the block's steps.
  FOOTHILL_DEVICE void FindTokens(int first_key, int turn) const {
    static_assert(V::kKeys <= V::kThreads);
    if (!V::kFull || Thread() >= V::kKeys) return;
    int token = first_key + Thread();
    int page = 0;
    if (const Pages& pages = arguments_.pages; pages.present() && token < memory_.tile.sequence.keys) {
      const auto size = static_cast<int>(Least(pages.size, kLongestSequence + 0));
      const int64_t entry = memory_.tile.sequence_index * pages.sequence_stride + token / size * pages.entry_stride;
      page = reinterpret_cast<const int32_t*>(pages.table)[entry];
      token %= size;
    }
    memory_.key_offsets[turn % 2][Thread()] = memory_.key_offset + arguments_.key.view.Offset(page, 0, token);
    memory_.value_offsets[turn % 2][Thread()] = memory_.value_offset + arguments_.value.view.Offset(page, 0, token);
  }

  FOOTHILL_DEVICE void Queries(int feature) const {
    memory_.queries.template Load<V::kGeneral>(
        arguments_.query, arguments_.input_type, memory_.tile.queries * arguments_.tiling.tile_heads,
        arguments_.key_size - feature, [&](int row) { return memory_.RowOffset(arguments_.query.view, row, feature); });
  }

  FOOTHILL_DEVICE void Keys(int first_key, int turn, int feature) const {
    const int64_t skipped = feature * arguments_.key.view.feature_stride;
    Tokens(memory_.keys, arguments_.key, V::kFull ? skipped : memory_.key_offset, memory_.key_offsets[turn % 2].data(),
           first_key, arguments_.key_size - feature);
  }

  FOOTHILL_DEVICE void Values(int first_key, int turn) const {
    Tokens(memory_.values, arguments_.value, V::kFull ? 0 : memory_.value_offset,
           memory_.value_offsets[turn % 2].data(), first_key, memory_.ValueFeatures(arguments_));
  }

 private:
  FOOTHILL_DEVICE void Tokens(V::template Tile<V::kKeys>& tile, const Operand& from, int64_t start,
                              const int64_t* offsets, int first_key, int features) const {
    const int64_t stride = from.view.token_stride;
    const int64_t first = start + first_key * stride;
    tile.template Load<V::kGeneral>(from, arguments_.input_type, memory_.tile.sequence.keys - first_key, features,
                                    [&](int row) { return V::kFull ? start + offsets[row] : first + row * stride; });
  }

  const AttentionArguments& arguments_;
  BlockMemory<V>& memory_ = BlockMemory<V>::Get();
};

}  // namespace foothill::cuda
