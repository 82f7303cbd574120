#include "../limit_kernels.h"

#include "backend/cpu/kernels/cells.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// The compiler must take the result for used, and the input for unknown.
void Keep(Floats vector) {
  [[maybe_unused]] const volatile float kept = hn::GetLane(hn::SumOfLanes(FloatTag(), vector));
}

Floats Opaque(float value) {
  const volatile float hidden = value;
  return Splat(hidden);
}

}  // namespace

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
