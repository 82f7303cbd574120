// Which weights dropout keeps: a function of the seed and a weight's place, so every kernel of every backend, forward
// and backward, makes the same pattern and none stores it.
//
// Each row gets a 64-bit key from SplitMix64. A keyed hash of a counter then gives 32 bits to each pair of neighbouring
// keys, which is how a bfloat16 cell and a GPU's fragment hold weights. It takes two 32-bit multiplications, where
// Philox takes twenty wide ones for four words.
#pragma once

#include <cstddef>
#include <cstdint>

namespace foothill {

struct DropoutRow {
  static constexpr uint32_t kPairStride = 0x9E3779B9;
  static constexpr uint32_t kFirstFactor = 0x21F0AAAD;
  static constexpr uint32_t kSecondFactor = 0x735A2D97;

  uint32_t start;
  uint32_t whitening;

  // The low half is key 2 * pair's, and the high half the next key's.
  constexpr uint32_t Bits(uint32_t pair) const {
    uint32_t bits = start + pair * kPairStride;
    bits = (bits ^ bits >> 16) * kFirstFactor;
    bits = (bits ^ bits >> 15 ^ whitening) * kSecondFactor;
    return bits ^ bits >> 16;
  }
};

struct Dropout {
  static constexpr uint32_t kOutcomes = 1 << 16;

  const std::byte* seed = nullptr;  // one uint64 in device memory, so that a graph's replay sees a new one
  uint32_t threshold = 0;           // a weight whose 16 bits are below it is dropped; at most kOutcomes
  float scale = 1;                  // of the kept weights

  constexpr bool present() const { return seed != nullptr; }

  static constexpr uint64_t Absorb(uint64_t state, uint64_t word) {
    state += (word + 1) * 0x9E3779B97F4A7C15;
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9;
    state = (state ^ state >> 27) * 0x94D049BB133111EB;
    return state ^ state >> 31;
  }

  static constexpr uint64_t PlaneKey(uint64_t seed_value, int64_t sequence, int64_t head) {
    return Absorb(Absorb(seed_value, sequence), head);
  }

  static constexpr DropoutRow Row(uint64_t plane_key, int64_t query) {
    const uint64_t key = Absorb(plane_key, query);
    return {static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32)};
  }

  constexpr bool Keeps(DropoutRow row, int64_t key) const {
    return (row.Bits(static_cast<uint32_t>(key / 2)) >> (key % 2 * 16)) % kOutcomes >= threshold;
  }
};

}  // namespace foothill
