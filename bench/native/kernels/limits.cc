#include "../limit_kernels.h"

#include "backend/cpu/tile/tile.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// The compiler must take the result for used, and the input for unknown.
void Keep(Floats vector) {
  [[maybe_unused]] const volatile float kept = hn::GetLane(hn::SumOfLanes(FloatTag(), vector));
}

[[maybe_unused]] Floats Opaque(float value) {
  const volatile float hidden = value;
  return Splat(hidden);
}

}  // namespace

#ifdef FOOTHILL_AMX
double MultiplyInRegisters(int64_t rounds) {
  // Not zeros, which draw less power and so allow a higher clock.
  std::array<float, kAmxSide * kAmxSide> cells;
  for (size_t first = 0; first < cells.size(); first += kLanes) {
    Store(MakeCells({hn::Iota(FloatTag(), first), hn::Iota(FloatTag(), -1.0F * first)}), &cells[first]);
  }
  const AmxScope registers;
  AmxLoad<4>(cells.data(), kAmxSide);
  AmxLoad<5>(cells.data(), kAmxSide);
  const int64_t tiles = rounds / 8;  // each takes several times as long as a round of vectors
  for (int64_t tile = 0; tile < tiles; ++tile) {
    AmxAddProduct<0, 4, 5>();
    AmxAddProduct<1, 4, 5>();
    AmxAddProduct<2, 4, 5>();
    AmxAddProduct<3, 4, 5>();
  }
  return static_cast<double>(2 * kCellDepth * kAmxSide * kAmxSide * kAmxSide * 4 * tiles);
}
#elif HWY_TARGET == HWY_SCALAR
// A multiplication and an addition apart, so the product must not be one that the compiler can work out once.
double MultiplyInRegisters(int64_t rounds) {
  std::array<Quad, 12> sums;
  for (Quad& sum : sums) sum = Quad{0, 1, 2, 3} + Opaque(1).raw;
  const float half = Opaque(0.5F).raw;
  for (int64_t round = 0; round < rounds; ++round) {
    FOOTHILL_UNROLL
    for (Quad& sum : sums) sum = sum * half + half;
  }
  FOOTHILL_UNROLL
  for (const Quad sum : sums) Keep(Splat(sum[0] + sum[1] + sum[2] + sum[3]));
  return static_cast<double>(2 * 4 * std::ssize(sums) * rounds);
}
#else
double MultiplyInRegisters(int64_t rounds) {
  std::array<Floats, kRegisters * 3 / 4> sums;
  FOOTHILL_UNROLL
  for (Floats& sum : sums) sum = Opaque(1);
  const Floats left = Opaque(0x1.8p-20F);
  const Floats right = Opaque(0x1.8p-20F);
  for (int64_t round = 0; round < rounds; ++round) {
    FOOTHILL_UNROLL
    for (Floats& sum : sums) sum = AddDot(sum, left, right);
  }
  FOOTHILL_UNROLL
  for (const Floats sum : sums) Keep(sum);
  return static_cast<double>(2 * kCellDepth * kLanes * std::ssize(sums) * rounds);
}
#endif

double MultiplyInCache(int64_t rounds) {
  constexpr int64_t kDepth = 64;
  constexpr int64_t kColumns = kTileVectors * kLanes;
  alignas(64) std::array<float, kDepth * kTileRows> left;
  alignas(64) std::array<float, kDepth * kColumns> right;
  alignas(64) std::array<float, kTileRows * kColumns> sums{};
  // Ordinary numbers, whether read as floats or as pairs of bfloat16.
  const auto cell = [seed = uint32_t{1}]() mutable {
    seed = seed * 1664525 + 1013904223;
    return std::bit_cast<float>((seed & 0x807F807F) | 0x3F003F00);
  };
  std::ranges::generate(left, cell);
  std::ranges::generate(right, cell);
  const auto add = [to = sums.data()](int64_t row, int64_t column, Floats sum) {
    Store(Load(to + row * kColumns + column) + sum, to + row * kColumns + column);
  };
  const int64_t tiles = rounds / kDepth;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    Multiply({left.data(), kDepth, 1, right.data(), kColumns, kTileRows, kTileVectors, kDepth}, add, [] {});
  }
  Keep(Load(sums.data()));
  return static_cast<double>(2 * kCellDepth * kDepth * kTileRows * kColumns * tiles);
}

void ReadAll(const std::byte* data, int64_t bytes) {
  // One core draws more from memory along several streams than along one.
  constexpr int kStreams = 4;
  const auto* floats = reinterpret_cast<const float*>(data);
  const int64_t length = bytes / kStreams / 4;
  Words seen = hn::Zero(WordTag());
  for (int64_t index = 0; index < length; index += kLanes) {
    FOOTHILL_UNROLL
    for (int stream = 0; stream < kStreams; ++stream) seen = seen | BitsOf(Load(floats + stream * length + index));
  }
  Keep(FromBits(seen));
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
