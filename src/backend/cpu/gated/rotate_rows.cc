#include "backend/cpu/gated/kernels.h"
#include "backend/cpu/rows/pieces.h"
#include "backend/cpu/simd/simd.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// One whole row of each. `to` may be `x`.
struct RotatedRow {
  const float* x;
  const float* cos;
  const float* sin;
  float* to;

  // The pairs at `a` and at `b`, as many as the tag has lanes.
  template <class Tag>
  HWY_INLINE void Rotate(Tag tag, int64_t a, int64_t b) const {
    const auto first = hn::LoadU(tag, x + a);
    const auto second = hn::LoadU(tag, x + b);
    const auto new_first = hn::NegMulAdd(second, hn::LoadU(tag, sin + a), first * hn::LoadU(tag, cos + a));
    hn::StoreU(hn::MulAdd(first, hn::LoadU(tag, sin + b), second * hn::LoadU(tag, cos + b)), tag, to + b);
    hn::StoreU(new_first, tag, to + a);
  }

  void RotateHalves(int64_t half) const {
    int64_t pair = 0;
    for (; pair + kLanes <= half; pair += kLanes) Rotate(FloatTag(), pair, pair + half);
    for (; pair < half; ++pair) Rotate(hn::CappedTag<float, 1>(), pair, pair + half);
  }

  void RotateNeighbours(int64_t padded) const {
#if HWY_TARGET == HWY_SCALAR
    for (int64_t column = 0; column < padded; column += 2) Rotate(FloatTag(), column, column + 1);
#else
    const Floats signs = hn::OddEven(Zeros(), Splat(-0.0F));
    for (int64_t column = 0; column < padded; column += kLanes) {
      const Floats own = Load(x + column);
      const Floats partners = hn::Xor(hn::Reverse2(FloatTag(), own), signs);
      Store(hn::MulAdd(partners, Load(sin + column), own * Load(cos + column)), to + column);
    }
#endif
  }
};

}  // namespace

void RotateRows(const RotaryProblem& problem, int64_t first, int64_t end) {
  const Rows& rows = problem.rows;
  const Piece whole{0, rows.length()};
  const int64_t half = whole.count / 2;
  PieceBuffers buffers(5, whole.count);
  RowReader<float> input(rows, problem.input, buffers);
  RowReader<float> cos(rows, problem.cos, buffers);
  RowReader<float> sin(rows, problem.sin, buffers);
  const RowWriter<float> output(rows, problem.output, buffers);
  auto* const parted = buffers.Take<float>();

  for (int64_t row = first; row < end; ++row) {
    RotatedRow rotated{input.Read(row, whole), cos.Read(row, whole), sin.Read(row, whole), output.Target(row, whole)};
    if (problem.pairing == Pairing::kNeighboursToHalves) {
      for (int64_t pair = 0; pair < half; ++pair) {
        parted[pair] = rotated.x[2 * pair];
        parted[half + pair] = rotated.x[2 * pair + 1];
      }
      rotated.x = parted;
    }
    problem.pairing == Pairing::kNeighbours ? rotated.RotateNeighbours(whole.padded()) : rotated.RotateHalves(half);
    output.Commit(row, whole, rotated.to);
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
