#include <hwy/cache_control.h>

#include <bit>
#include <cstdlib>
#include <cstring>

#include "backend/cpu/copy/kernels.h"
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/tile/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {

#if HWY_TARGET == HWY_SCALAR

const CopyKernels kCopyKernels = {};

#else

namespace {

using WideBytes = hn::ScalableTag<uint8_t>;
using NarrowBytes = hn::Full128<uint8_t>;
constexpr int64_t kWideBytes = hn::MaxLanes(WideBytes());

template <class Tag>
HWY_INLINE auto LoadBytes(Tag tag, const std::byte* from) {
  return hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from));
}

template <class Tag>
HWY_INLINE void StoreBytes(hn::Vec<Tag> bytes, Tag tag, std::byte* to) {
  hn::StoreU(bytes, tag, reinterpret_cast<uint8_t*>(to));
}

// Each 16 bytes of the vector come from `stride` bytes further on.
template <class Tag>
HWY_INLINE hn::Vec<Tag> LoadPieces(Tag tag, const std::byte* from, int64_t stride) {
  constexpr int64_t kPieces = hn::MaxLanes(Tag()) / kShuffleBytes;
  if constexpr (kPieces == 1) {
    return LoadBytes(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, LoadPieces(half, from + kPieces / 2 * stride, stride), LoadPieces(half, from, stride));
  }
}

HWY_INLINE void PrefetchAt(const std::byte* from, int64_t offset) {
  // An integer, because the address may lie outside the tensor.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + offset));  // NOLINT(*-to-ptr)
}

// From a byte of the input to one that the walk reaches some time later. The hardware's own prefetcher loses track at
// each gap, and on rows that are read backwards it leaves a third of the speed.
int64_t LookAhead(const CopyBlock& block) {
  constexpr int64_t kDistance = 4096;
  const int64_t span = block.columns.count * block.columns.from_stride;
  if (std::abs(span) > 2 * kDistance) return span < 0 ? -kDistance : kDistance;
  return block.rows.from_stride * CeilDiv(kDistance, std::max<int64_t>(std::abs(span), kWideBytes));
}

// In both writers, `vector_at(tag, row, place)` gives the output from byte `place` of the row whose input is at `row`.
template <class Tag, class Source>
HWY_INLINE void StoreRows(Tag tag, const CopyBlock block, const Source vector_at) {
  constexpr int64_t kWidth = hn::MaxLanes(Tag());
  const int64_t last = block.columns.count * block.columns.to_stride - kWidth;
  for (int64_t row = 0; row < block.rows.count; ++row) {
    std::byte* to = block.to + row * block.rows.to_stride;
    const std::byte* from = block.from + row * block.rows.from_stride;
    for (int64_t place = 0; place < last; place += kWidth) StoreBytes(vector_at(tag, from, place), tag, to + place);
    StoreBytes(vector_at(tag, from, last), tag, to + last);
  }
}

// One ordinary store into a cache line would make the processor read that line, so a vector that lies across two
// rows is put together first.
template <class Source>
HWY_INLINE void StreamRows(const CopyBlock block, const Source vector_at) {
  const WideBytes tag;
  const int64_t bytes = block.columns.count * block.columns.to_stride;
  const bool joined = block.rows.to_stride == bytes;
  std::array<std::byte, 2 * kWideBytes> seam;  // the end of one row, and the start of the next
  std::byte* const middle = seam.data() + kWideBytes;
  for (int64_t row = 0; row < block.rows.count; ++row) {
    std::byte* to = block.to + row * block.rows.to_stride;
    const std::byte* from = block.from + row * block.rows.from_stride;
    auto place = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kWideBytes);
    if (place > 0) {
      StoreBytes(vector_at(tag, from, 0), tag, middle);
      if (joined && row > 0) {
        hn::Stream(LoadBytes(tag, seam.data() + place), tag, reinterpret_cast<uint8_t*>(to + place - kWideBytes));
      } else {
        std::memcpy(to, middle, place);
      }
    }
    for (; place + kWideBytes <= bytes; place += kWideBytes) {
      hn::Stream(vector_at(tag, from, place), tag, reinterpret_cast<uint8_t*>(to + place));
    }
    if (place == bytes) continue;
    StoreBytes(vector_at(tag, from, bytes - kWideBytes), tag, seam.data());
    if (!joined || row + 1 == block.rows.count) std::memcpy(to + place, middle - (bytes - place), bytes - place);
  }
}

template <class Source>
HWY_INLINE void WriteRows(const CopyBlock& block, const Source& vector_at) {
  if (block.columns.count * block.columns.to_stride < kWideBytes) return StoreRows(NarrowBytes(), block, vector_at);
  block.streams ? StreamRows(block, vector_at) : StoreRows(WideBytes(), block, vector_at);
}

void CopyRuns(const CopyBlock& block) {
  WriteRows(block, [ahead = LookAhead(block)](auto tag, const std::byte* row, int64_t place) FOOTHILL_INLINE_LAMBDA {
    PrefetchAt(row + place, ahead);
    return LoadBytes(tag, row + place);
  });
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> ShuffledBytes(Tag tag, const ByteShuffle& shuffle, const std::byte* from, int64_t stride) {
  auto bytes = hn::Zero(tag);
  for (int64_t index = 0; index < shuffle.load_count; ++index) {
    const ByteShuffle::Load& load = shuffle.loads[index];
    const auto pieces = LoadPieces(tag, from + load.offset, stride);
    bytes = bytes | hn::TableLookupBytesOr0(pieces, hn::LoadDup128(tag, load.picks.data()));
  }
  return bytes;
}

// For columns that do not divide a vector, such as RGB pixels, and for rows that do not fill one. Each store also
// writes the start of the column that the next begins with.
void CopyShuffledUnevenly(const CopyBlock block, const ByteShuffle& shuffle) {
  const auto [count, size, stride] = block.columns;
  const int64_t whole = kShuffleBytes / size;
  const int64_t touched = CeilDiv(kShuffleBytes, size);
  const int64_t ahead = LookAhead(block);
  for (int64_t row = 0; row < block.rows.count; ++row) {
    std::byte* to = block.to + row * block.rows.to_stride;
    const std::byte* from = block.from + row * block.rows.from_stride;
    int64_t column = 0;
    for (; column + touched <= count; column += whole) {
      PrefetchAt(from + column * stride, ahead);
      StoreBytes(ShuffledBytes(NarrowBytes(), shuffle, from + column * stride, 0), NarrowBytes(), to + column * size);
    }
    for (int64_t byte = 0; byte < (count - column) * size; ++byte) {
      to[column * size + byte] = from[column * stride + shuffle.sources[byte]];
    }
  }
}

void CopyShuffled(const CopyBlock& block, const ByteShuffle& shuffle) {
  const auto size = static_cast<uint64_t>(block.columns.to_stride);
  if (!std::has_single_bit(size) || block.columns.count * size < kShuffleBytes) {
    return CopyShuffledUnevenly(block, shuffle);
  }
  const int shift = std::countr_zero(size);
  const int64_t stride = block.columns.from_stride;
  const int64_t piece_stride = (kShuffleBytes >> shift) * stride;
  const int64_t ahead = LookAhead(block);
  WriteRows(block, [=, &shuffle]<class Tag>(Tag tag, const std::byte* row, int64_t place) FOOTHILL_INLINE_LAMBDA {
    const std::byte* from = row + (place >> shift) * stride;
    constexpr int64_t kPieces = hn::MaxLanes(Tag()) / kShuffleBytes;
    for (int64_t piece = 0; piece < kPieces; ++piece) PrefetchAt(from, piece * piece_stride + ahead);
    return ShuffledBytes(tag, shuffle, from, piece_stride);
  });
}

// In squares of 16 bytes a side. The last square along each axis overlaps the one before it.
template <class T>
void TransposeInto(std::byte* to, int64_t pitch, const CopyBlock block) {
  constexpr int64_t kSide = kShuffleBytes / sizeof(T);
  constexpr int64_t kColumnsAhead = std::max<int64_t>(kSide, 8);
  const hn::Full128<T> tag;
  const int64_t stride = block.columns.from_stride;
  for (int64_t next_column = 0; next_column < block.columns.count; next_column += kSide) {
    const int64_t column = std::min(next_column, block.columns.count - kSide);
    for (int64_t next_row = 0; next_row < block.rows.count; next_row += kSide) {
      const int64_t row = std::min(next_row, block.rows.count - kSide);
      const std::byte* from = block.from + column * stride + row * int64_t{sizeof(T)};
      std::array<hn::Vec128<T>, kSide> square;
      FOOTHILL_UNROLL
      for (int64_t line = 0; line < kSide; ++line) {
        square[line] = hn::BitCast(tag, LoadBytes(NarrowBytes(), from + line * stride));
        if (next_row % (4 * kSide) == 0) PrefetchAt(from, (line + kColumnsAhead) * stride);
      }
      FOOTHILL_UNROLL
      for (int64_t round = 1; round < kSide; round *= 2) {
        const auto before = square;
        FOOTHILL_UNROLL
        for (int64_t pair = 0; pair < kSide / 2; ++pair) {
          square[2 * pair] = hn::InterleaveLower(tag, before[pair], before[pair + kSide / 2]);
          square[2 * pair + 1] = hn::InterleaveUpper(tag, before[pair], before[pair + kSide / 2]);
        }
      }
      FOOTHILL_UNROLL
      for (int64_t line = 0; line < kSide; ++line) {
        std::byte* place = to + (row + line) * pitch + column * int64_t{sizeof(T)};
        StoreBytes(hn::BitCast(NarrowBytes(), square[line]), NarrowBytes(), place);
      }
    }
  }
}

// Through a buffer, so that memory sees long runs on both sides and the scattered stores stay in the cache.
void CopyTransposed(const CopyBlock& block) {
  const int64_t size = block.columns.to_stride;
  const int64_t pitch = SpreadPitch(CeilDiv(block.columns.count * size, sizeof(float))) * int64_t{sizeof(float)};
  std::byte* const buffer = ThreadScratch(block.rows.count * pitch);
  switch (size) {
    case 1: TransposeInto<uint8_t>(buffer, pitch, block); break;
    case 2: TransposeInto<uint16_t>(buffer, pitch, block); break;
    case 4: TransposeInto<uint32_t>(buffer, pitch, block); break;
    default: TransposeInto<uint64_t>(buffer, pitch, block);
  }
  CopyBlock runs = block;
  runs.from = buffer;
  runs.rows.from_stride = pitch;
  runs.columns.from_stride = size;
  CopyRuns(runs);
}

}  // namespace

const CopyKernels kCopyKernels = {CopyRuns, CopyShuffled, CopyTransposed, hwy::FlushStream};

#endif

}  // namespace foothill::cpu::FOOTHILL_TARGET
