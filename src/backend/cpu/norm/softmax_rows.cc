#include <cmath>
#include <numbers>

#include "backend/cpu/norm/kernels.h"
#include "backend/cpu/rows/affine.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// A longer row has its exponentials computed twice.
constexpr int64_t kSoftmaxPiece = 1 << 16;

// It may miss a NaN, which the sum will not.
float GreatestOfPiece(const float* values, Piece piece) {
  std::array<Floats, 4> greatest = {Load(values), Load(values), Load(values), Load(values)};
  int64_t column = 0;
  for (; column + 4 * kLanes <= piece.padded(); column += 4 * kLanes) {
    FOOTHILL_UNROLL
    for (int chain = 0; chain < 4; ++chain) {
      greatest[chain] = hn::Max(greatest[chain], Load(values + column + chain * kLanes));
    }
  }
  for (; column < piece.padded(); column += kLanes) greatest[0] = hn::Max(greatest[0], Load(values + column));
  const Floats all = hn::Max(hn::Max(greatest[0], greatest[1]), hn::Max(greatest[2], greatest[3]));
  return hn::GetLane(hn::MaxOfLanes(FloatTag(), all));
}

// Stores exp(values - greatest), and returns their sum.
HWY_NOINLINE double StoreExponentials(const float* values, Piece piece, float greatest, float* to,
                                      const Upcoming upcoming) {
  return SumOfTerms(piece, [&](int64_t column) FOOTHILL_INLINE_LAMBDA {
    upcoming.Prefetch(column);
    const Floats power = Exp2<true>((Load(values + column) - Splat(greatest)) * Splat(std::numbers::log2e_v<float>));
    Store(power, to + column);
    return power;
  });
}

}  // namespace

void SoftmaxRows(const SoftmaxProblem& problem, int64_t first, int64_t end) {
  const FloatModeScope float_mode;
  const Rows& rows = problem.rows;
  const int64_t length = rows.length();
  PieceBuffers buffers(4, std::min(length, kSoftmaxPiece));
  RowReader<float> input(rows, problem.input, buffers);
  auto* const powers = buffers.Take<float>();
  const AffineWriter output(rows, problem.output, problem.input, buffers);
  RowReader<float> labels(rows, problem.labels, buffers);

  for (int64_t row = first; row < end; ++row) {
    // Finite, so that a piece of nothing but -infinity adds 0.
    float greatest = std::numeric_limits<float>::lowest();
    double sum = 0;
    ForEachPiece(0, length, kSoftmaxPiece, [&](Piece piece) {
      const float* values = input.Read(row, piece, -kInfinity);
      const float before = std::exchange(greatest, std::max(greatest, GreatestOfPiece(values, piece)));
      if (piece.first > 0) sum *= std::exp(double{before} - greatest);
      sum += StoreExponentials(values, piece, greatest, powers, input.After(row, piece));
    });
    const float log_sum = problem.form == SoftmaxForm::kPlain ? 0 : static_cast<float>(std::log(sum));

    double loss = 0;
    ForEachPiece(0, length, kSoftmaxPiece, [&](Piece piece) {
      if (problem.form == SoftmaxForm::kLog) {
        return output.Write(row, piece, {.values = input.Read(row, piece), .centre = greatest, .offset = -log_sum});
      }
      if (length > kSoftmaxPiece) {
        StoreExponentials(input.Read(row, piece, -kInfinity), piece, greatest, powers, input.After(row, piece));
      }
      const auto factor = static_cast<float>(1 / sum);
      if (problem.form == SoftmaxForm::kPlain) return output.Write(row, piece, {.values = powers, .factor = factor});

      const float* values = input.Read(row, piece, greatest);
      const float* wanted = labels.Read(row, piece);
      loss -= SumOfTerms(piece, [&](int64_t column) {
        Store(hn::MulSub(Load(powers + column), Splat(factor), Load(wanted + column)), powers + column);
        return Load(wanted + column) * (Load(values + column) - Splat(greatest) - Splat(log_sum));
      });
      output.Write(row, piece, {powers}, labels.After(row, piece));
    });
    WriteStatistic(rows, problem.loss, row, loss);
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
