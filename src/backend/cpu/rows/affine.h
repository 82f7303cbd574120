// The last pass of norms, softmax and gates, and the sums that come before it.
#pragma once

#include "backend/cpu/rows/pieces.h"
#include "backend/cpu/simd/simd.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// (values - centre) * factor * scale + shift, or + offset if there is no shift. The arrays are padded pieces.
struct Affine {
  const float* values;
  float centre = 0;
  float factor = 1;
  const float* scale = nullptr;
  const float* shift = nullptr;
  float offset = -0.0F;  // keeps the sign of a zero
};

// Converts as it stores, and sends a large output past the caches.
class AffineWriter : RowWriter<float> {
 public:
  AffineWriter(const Rows& rows, const RowOperand& output, const RowOperand& input, PieceBuffers& buffers);
  AffineWriter(const AffineWriter&) = delete;
  AffineWriter& operator=(const AffineWriter&) = delete;
  ~AffineWriter();

  using RowWriter::present;

  // The piece may be the memory of any of the arrays.
  void Write(int64_t row, Piece piece, const Affine& affine, Upcoming upcoming = {}) const;

 private:
  bool streams_;
};

// Of term(column) for each vector of a padded piece. Adding in blocks keeps the error small in long rows.
template <class Term>
HWY_INLINE double SumOfTerms(Piece piece, const Term& term) {
  constexpr int64_t kBlock = 256 * kLanes;
  double total = 0;
  for (int64_t column = 0; column < piece.padded();) {
    const int64_t end = std::min(column + kBlock, piece.padded());
    std::array<Floats, 4> sums = {Zeros(), Zeros(), Zeros(), Zeros()};
    for (; column + 4 * kLanes <= end; column += 4 * kLanes) {
      FOOTHILL_UNROLL
      for (int chain = 0; chain < 4; ++chain) sums[chain] += term(column + chain * kLanes);
    }
    for (; column < end; column += kLanes) sums[0] += term(column);
    total += hn::GetLane(hn::SumOfLanes(FloatTag(), (sums[0] + sums[1]) + (sums[2] + sums[3])));
  }
  return total;
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
