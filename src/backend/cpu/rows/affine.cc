#include "backend/cpu/rows/affine.h"

#include <hwy/cache_control.h>

#include "backend/cpu/simd/elements.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

constexpr int64_t kStreamedRowBytes = 16 << 20;  // an output that would not stay in the cache beside its input

template <class T>
HWY_INLINE void StreamAs(Floats vector, T* to) {
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  const hn::Rebind<Bits, FloatTag> tag;
  std::array<T, kLanes> converted;
  Store(vector, converted.data());
  hn::Vec<decltype(tag)> bits;
  std::memcpy(static_cast<void*>(&bits), converted.data(), sizeof converted);
  hn::Stream(bits, tag, reinterpret_cast<Bits*>(to));
}

template <class T>
HWY_NOINLINE void StoreAffine(const Affine affine, int64_t count, T* to, bool streams, const Upcoming upcoming) {
  const Floats centre = Splat(affine.centre);
  const Floats factor = Splat(affine.factor);
  const Floats offset = Splat(affine.offset);
  for (int64_t column = 0; column < count; column += kLanes) {
    upcoming.Prefetch(column);
    const Floats result = hn::MulAdd((Load(affine.values + column) - centre) * factor,
                                     affine.scale != nullptr ? Load(affine.scale + column) : Splat(1),
                                     affine.shift != nullptr ? Load(affine.shift + column) : offset);
    kLanes > 1 && streams ? StreamAs(result, to + column) : Store(result, to + column);
  }
}

}  // namespace

// In place, the lines are in the cache already.
AffineWriter::AffineWriter(const Rows& rows, const RowOperand& output, const RowOperand& input, PieceBuffers& buffers)
    : RowWriter(rows, output, buffers),
      streams_(rows.count() * rows.length() * element_bytes_ >= kStreamedRowBytes && output.data != input.data) {}

AffineWriter::~AffineWriter() {
  if (streams_) hwy::FlushStream();
}

void AffineWriter::Write(int64_t row, Piece piece, const Affine& affine, Upcoming upcoming) const {
  if (upcoming.data == nullptr) upcoming.data = operand_.data;
  std::byte* const whole = Whole(row, piece);
  if (whole == nullptr) {
    StoreAffine(affine, piece.padded(), buffer_, false, upcoming);
    return Commit(row, piece, buffer_);
  }
  WithFloatElement(type(), [&]<class T>(T) {
    const bool aligned = reinterpret_cast<uintptr_t>(whole) % (kLanes * sizeof(T)) == 0;
    StoreAffine(affine, piece.count, reinterpret_cast<T*>(whole), streams_ && aligned, upcoming);
  });
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
