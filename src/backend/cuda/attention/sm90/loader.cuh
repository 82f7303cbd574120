// The warp that takes tiles until none is left, and turns them into one unbroken stream of steps.
#pragma once

#include "backend/cuda/attention/sm90/block_memory.cuh"

namespace foothill::cuda::sm90 {

template <int kFeatures>
class Loader {
 public:
  FOOTHILL_DEVICE explicit Loader(const Arguments& arguments) : arguments_(arguments) {}

  // Each lane holds one word of a line of the record. The next tile's first line is fetched a tile ahead.
  FOOTHILL_DEVICE void Run() {
    const TileRecords& records = arguments_.schedule.records;
    int32_t word = records.Record(Block())[Lane()];
    for (int tile = Block(); tile < records.count;) {
      int next = Lane() == 0 ? static_cast<int>(gridDim.x) + atomicAdd(arguments_.schedule.tiles_taken, 1) : 0;
      int32_t next_word = 0;
      const TileHeader& header = Open(word);
      const int steps = WarpUniform(header.steps);
      for (int step = 0; step < steps; ++step) {
        const int at = TileRecords::kHeaderWords + 2 * step;
        Halves halves{header.first_half + step * kStepKeys, header.first_half + step * kStepKeys + kHalfKeys};
        if (arguments_.attention.lists.data != nullptr) {
          halves = {__shfl_sync(kAllLanes, word, at % kWarpSize), __shfl_sync(kAllLanes, word, at % kWarpSize + 1)};
          if ((at + 2) % kWarpSize == 0 && step + 1 < steps) word = records.Record(tile)[at + 2 + Lane()];
        }
        Send(header, halves, step == 0 ? Step::kOpensTile : 0);
        if (step > 0) continue;
        next = WarpUniform(next);
        if (next < records.count) next_word = records.Record(next)[Lane()];
      }
      tile = WarpUniform(next);
      word = next_word;
    }
    Send(*last_header_, {kNoHalf, kNoHalf}, Step::kOpensTile | Step::kEndsStream);
  }

 private:
  using Tile = SwizzledTile<kFeatures>;
  using Halves = std::array<int32_t, 2>;
  static_assert(TileRecords::kLineWords == kWarpSize && TileRecords::kHeaderWords % 2 == 0);

  FOOTHILL_DEVICE const TileHeader& Open(int32_t word) {
    TileHeader& header = memory_.header(tiles_);
    memory_.queries().WaitEmpty(tiles_);
    if (Lane() < TileRecords::kHeaderWords) reinterpret_cast<int32_t*>(&header)[Lane()] = word;
    memory_.queries().Fill(tiles_++, [&](uint32_t to, uint64_t& full) {
      const TokenRun run{header.sequence, header.head, header.query_token, header.queries};
      Tile::template Load<kTileRows>(to, 0, arguments_.query, run, full);
    });
    return header;
  }

  FOOTHILL_DEVICE void Send(const TileHeader& header, Halves halves, int flags) {
    const KeyRange seen_by_all{header.band_begin + header.queries - 1, header.band_end};
    Step step{flags, {}};
    FOOTHILL_UNROLLED
    for (int half = 0; half < 2; ++half) {
      const int key = step.first_keys[half] = halves[half] & -kHalfKeys;
      step.flags |= halves[half] - key;
      if (key < seen_by_all.begin || key + kHalfKeys > seen_by_all.end) step.flags |= Step::kCut;
    }

    memory_.keys().WaitEmpty(turn_);
    if (Lane() == 0) memory_.step(turn_) = step;
    memory_.keys().Fill(turn_, [&](uint32_t to, uint64_t& full) { Load(to, arguments_.key, header, step, full); });
    memory_.values().WaitEmpty(turn_);
    memory_.values().Fill(turn_, [&](uint32_t to, uint64_t& full) {
      // The first turn has no step before it, and nobody reads its values.
      const bool first = tiles_ == 1 && flags == Step::kOpensTile;
      Load(to, arguments_.value, *last_header_, memory_.step(first ? 0 : turn_ - 1), full);
    });
    last_header_ = &header;
    ++turn_;
  }

  static FOOTHILL_DEVICE void Load(uint32_t to, const TokenMap& from, const TileHeader& header, const Step& step,
                                   uint64_t& full) {
    FOOTHILL_UNROLLED
    for (int half = 0; half < 2; ++half) {
      const int first = Least(step.first_keys[half], header.keys);
      const TokenRun run{header.sequence, header.key_head, header.key_token + first,
                         Least(header.keys - first, kHalfKeys)};
      Tile::template Load<kHalfKeys>(to, half * kHalfKeys, from, run, full);
    }
  }

  const Arguments& arguments_;
  BlockMemory<kFeatures>& memory_ = BlockMemory<kFeatures>::Get();
  unsigned turn_ = 0;
  unsigned tiles_ = 0;
  const TileHeader* last_header_ = &memory_.header(0);
};

}  // namespace foothill::cuda::sm90
