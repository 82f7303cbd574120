// A hidden key has weight 0, and 0 times NaN or infinity is NaN. So a step that hides keys looks for such poison in
// its values. It clears any that it finds, and notes which outputs would rightly have met it.
#pragma once

#include "backend/cuda/attention/sm80/block_memory.cuh"

namespace foothill::cuda {

// The sign bit of each number of the pair that is not finite: only the top exponent carries that far.
template <DType kType>
FOOTHILL_DEVICE uint32_t PoisonIn(uint32_t pair) {
  constexpr uint32_t kExponents = kType == DType::kFloat16 ? 0x7C007C00 : 0x7F807F80;
  constexpr uint32_t kSigns = 0x80008000;
  return ((pair & kExponents) + (kSigns - kExponents)) & kSigns;
}

template <class V>
FOOTHILL_DEVICE bool OwnValuesArePoisoned(BlockMemory<V>& memory) {
  uint32_t poison = 0;
  memory.values.ForEachOwnChunk([&](const Chunk chunk) {
    FOOTHILL_UNROLLED
    for (const uint32_t pair : chunk.pairs) poison |= PoisonIn<V::kType>(pair);
  });
  return poison != 0;
}

// For the whole block.
template <class V>
FOOTHILL_DEVICE void TakeOutPoison(BlockMemory<V>& memory, Scores<V>& scores) {
  using FeatureBits = BlockMemory<V>::FeatureBits;
  FOOTHILL_UNROLLED
  for (int strip = 0; strip < V::kStrips; ++strip) {
    uint32_t visible = 0;
    FOOTHILL_UNROLLED
    for (int index = 0; index < Scores<V>::kPerLane; ++index) {
      visible |= scores.At(strip, index) == -kInfinity ? 0 : 1U << index;
    }
    memory.visible_keys[Thread()][strip] = visible;
  }
  __syncwarp();

  FOOTHILL_ROLLED
  for (int key = 0; key < V::kKeys; ++key) {
    FeatureBits features = 0;
    FOOTHILL_ROLLED
    for (int chunk = 0; chunk < V::kFeatures / kChunkFeatures; ++chunk) {
      const uint32_t poison = PoisonIn<V::kType>(memory.values.At(key, chunk).pairs[Lane() % 4]);
      features |= FeatureBits{(poison >> 15 & 1) | poison >> 30} << (2 * chunk);
    }
    const auto& visible = memory.visible_keys[Thread() / 4 * 4 + key % 8 / 2];
    FOOTHILL_ROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      memory.poisoned[Thread()][strip] |= (visible[strip] >> (key / 8 * 2 + key % 2) & 1) * features;
    }
  }

  __syncthreads();
  memory.values.ForEachOwnChunk([](Chunk& chunk) {
    FOOTHILL_UNROLLED
    for (uint32_t& pair : chunk.pairs) pair &= ~((PoisonIn<V::kType>(pair) >> 15) * 0xFFFF);
  });
  __syncthreads();
}

// Calls visit(row of the tile, index in WarpSums) for each of this thread's outputs that met poison.
template <class V, class Visit>
FOOTHILL_DEVICE void ForEachPoisonedOutput(const BlockMemory<V>& memory, const Visit& visit) {
  FOOTHILL_ROLLED
  for (int strip = 0; strip < V::kStrips; ++strip) {
    int index = 0;
    for (auto features = memory.poisoned[Thread()][strip]; features != 0; features >>= 1, ++index) {
      if ((features & 1) != 0) visit(memory.OwnPlace(strip), index);
    }
  }
}

}  // namespace foothill::cuda
