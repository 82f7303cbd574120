#include <cmath>

#include "backend/cpu/norm/kernels.h"
#include "backend/cpu/rows/affine.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

constexpr int64_t kNormPiece = 8192;

struct RowMoments {
  double mean = 0;
  double squares = 0;  // of the distances from the mean
};

// Each piece is centred on its own mean while it is in the cache, and then merged by Chan's formula.
RowMoments MomentsOfRow(RowReader<float>& x, int64_t row, int64_t length, bool centres) {
  RowMoments moments;
  ForEachPiece(0, length, kNormPiece, [&](Piece piece) {
    const auto count = static_cast<double>(piece.count);
    const float* values = x.Read(row, piece);
    if (!centres) {
      moments.squares +=
          SumOfTerms(piece, [&](int64_t column) { return Load(values + column) * Load(values + column); });
      return;
    }
    const double mean = SumOfTerms(piece, [&](int64_t column) { return Load(values + column); }) / count;
    const auto centre = static_cast<float>(mean);
    if (piece.count != piece.padded()) values = x.Read(row, piece, centre);
    const double squares = SumOfTerms(piece, [&](int64_t column) {
      const Floats distance = Load(values + column) - Splat(centre);
      return distance * distance;
    });
    const double step = mean - moments.mean;
    const double share = count / static_cast<double>(piece.first + piece.count);
    moments.mean += step * share;
    moments.squares += squares + step * step * share * static_cast<double>(piece.first);
  });
  return moments;
}

}  // namespace

void NormaliseRows(const NormProblem& problem, int64_t first, int64_t end) {
  const Rows& rows = problem.rows;
  const int64_t length = rows.length();
  PieceBuffers buffers(7, std::min(length, kNormPiece));
  RowReader<float> input(rows, problem.input, buffers);
  RowReader<float> scale(rows, problem.scale, buffers);
  RowReader<float> shift(rows, problem.shift, buffers);
  const AffineWriter output(rows, problem.output, problem.input, buffers);
  RowReader<float> addend(rows, problem.addend, buffers);
  RowReader<float> stored_sum(rows, problem.sum, buffers);
  const AffineWriter sum(rows, problem.sum, problem.sum, buffers);  // it is read again, so it stays in the cache
  RowReader<float>& x = sum.present() ? stored_sum : input;

  // A group norm has one weight for each channel's pixels, which is cheaper as a number than as an array.
  const int inner = rows.along.first;
  const bool by_channel =
      problem.scale.strides[inner] == 0 && problem.shift.strides[inner] == 0 && rows.sizes[inner] >= 8 * kPieceGrain;
  const int64_t stretch = by_channel ? rows.sizes[inner] : length;

  for (int64_t row = first; row < end; ++row) {
    ForEachPiece(0, sum.present() ? length : 0, kNormPiece, [&](Piece piece) {
      sum.Write(row, piece, {.values = input.Read(row, piece), .shift = addend.Read(row, piece)},
                addend.After(row, piece));
    });
    const RowMoments moments = MomentsOfRow(x, row, length, problem.centres);
    const double rstd = 1 / std::sqrt(moments.squares / static_cast<double>(length) + problem.epsilon);
    const Upcoming next_row = input.After(row, {0, length});
    const auto write = [&](Piece piece) {
      Affine affine{x.Read(row, piece), static_cast<float>(moments.mean), static_cast<float>(rstd)};
      if (!by_channel) {
        affine.scale = scale.Read(row, piece);
        affine.shift = shift.Read(row, piece);
      } else {
        if (scale.present()) affine.factor *= *scale.Read(row, {piece.first, 1});
        if (shift.present()) affine.offset = *shift.Read(row, {piece.first, 1});
      }
      output.Write(row, piece, affine, next_row.From(piece.first));
    };
    for (int64_t start = 0; start < length; start += stretch) ForEachPiece(start, start + stretch, kNormPiece, write);
    WriteStatistic(rows, problem.mean, row, moments.mean);
    WriteStatistic(rows, problem.rstd, row, rstd);
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
