// Copies tensor rows into the cell layouts that Multiply reads. A target with bfloat16 or int8 cells packs only that
// type; a float target converts any.
#pragma once

#include <cstddef>
#include <span>

#include "backend/cpu/simd/elements.h"
#include "backend/cpu/tile/cells.h"
#include "core/arithmetic.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Rows of equal length, each anywhere in memory.
struct SourceRows {
  std::span<const std::byte* const> starts;
  int64_t length;
  int64_t stride;  // between a row's elements
  DType type;
};

// The floats that a packed row of `cells` cells may touch.
constexpr int64_t PackedWidth(int64_t cells) { return RoundUp(cells, kLanes); }

using CellPart = hwy::UnsignedFromSize<4 / kCellDepth>;

inline constexpr int64_t kVectorParts = kLanes * kCellDepth;

// A vector of a dense row's own bytes, from this cell on.
HWY_INLINE Floats LoadCells(const std::byte* row, int64_t cell) {
  Floats cells;
  std::memcpy(&cells.raw, row + cell * sizeof(float), sizeof cells.raw);
  return cells;
}

#if FOOTHILL_CELL_DEPTH > 1
// kVectorParts columns of kCellDepth dense rows, from this cell on, to as many cells.
HWY_INLINE void InterleaveRows(const std::byte* const* rows, int64_t cell, float* to) {
  // Interleaving stays inside 128-bit blocks, so each block is first given the columns that it must end up with.
  constexpr auto kOrder = [] {
    constexpr int kRun = 4 / kCellDepth;
    std::array<int32_t, kLanes> order{};
    for (int lane = 0; lane < kLanes; ++lane)
      order[lane] = (lane % 4 / kRun * (kLanes / 4) + lane / 4) * kRun + lane % kRun;
    return order;
  }();
  const hn::Repartition<CellPart, FloatTag> parts;
  const auto load = [&](int row) FOOTHILL_INLINE_LAMBDA {
    return hn::BitCast(
        parts, hn::TableLookupLanes(LoadCells(rows[row], cell), hn::SetTableIndices(FloatTag(), kOrder.data())));
  };
  const auto store_both = [&](auto even, auto odd, float* at) FOOTHILL_INLINE_LAMBDA {
    const hn::Repartition<uint16_t, FloatTag> shorts;
    Store(hn::BitCast(FloatTag(), hn::InterleaveLower(shorts, hn::BitCast(shorts, even), hn::BitCast(shorts, odd))),
          at);
    Store(hn::BitCast(FloatTag(), hn::InterleaveUpper(shorts, hn::BitCast(shorts, even), hn::BitCast(shorts, odd))),
          at + kLanes);
  };
  if constexpr (kCellDepth == 2) {
    store_both(load(0), load(1), to);
  } else {
    const std::array bytes = {load(0), load(1), load(2), load(3)};
    store_both(hn::InterleaveLower(parts, bytes[0], bytes[1]), hn::InterleaveLower(parts, bytes[2], bytes[3]), to);
    store_both(hn::InterleaveUpper(parts, bytes[0], bytes[1]), hn::InterleaveUpper(parts, bytes[2], bytes[3]),
               to + 2 * kLanes);
  }
}
#endif

// to[row * pitch + c] holds elements c * kCellDepth onward of that row. The last cell is filled up with zeros.
inline void PackAlongRows(const SourceRows& source, float* to, int64_t pitch) {
  const int64_t length = source.length;
  const int64_t stride = source.stride;
  if constexpr (kCellDepth == 1) {
    WithElement(source.type, [&]<class T>(T) {
      for (const std::byte* start : source.starts) {
        const T* row = reinterpret_cast<const T*>(start);
        ForEachVector(length, [&](int64_t first, int64_t count) FOOTHILL_INLINE_LAMBDA {
          Store(LoadSome(row + first * stride, stride, count), to + first);
        });
        to += pitch;
      }
    });
  } else {
    for (const std::byte* start : source.starts) {
      auto* parts = reinterpret_cast<std::byte*>(to);
      if (stride == 1 && length % kVectorParts == 0) {
        for (int64_t cell = 0; cell < length / kCellDepth; cell += kLanes) Store(LoadCells(start, cell), to + cell);
        to += pitch;
        continue;
      }
      to[(length - 1) / kCellDepth] = 0;
      if (stride == 1) {
        std::memcpy(parts, start, length * sizeof(CellPart));
      } else {
        for (int64_t index = 0; index < length; ++index) {
          std::memcpy(parts + index * sizeof(CellPart), start + index * stride * sizeof(CellPart), sizeof(CellPart));
        }
      }
      to += pitch;
    }
  }
}

// to[c * pitch + column] holds that column of rows c * kCellDepth onward. Rows past the last count as zeros.
inline void PackAcrossRows(const SourceRows& source, float* to, int64_t pitch) {
#if FOOTHILL_CELL_DEPTH == 1
  PackAlongRows(source, to, pitch);
#else
  const int64_t length = source.length;
  const int64_t stride = source.stride;
  for (size_t first_row = 0; first_row < source.starts.size(); first_row += kCellDepth, to += pitch) {
    const auto rows = source.starts.subspan(first_row);
    int64_t done = 0;
    if (stride == 1 && rows.size() >= kCellDepth) {
      std::array<const std::byte*, kCellDepth> starts;
      std::copy_n(rows.begin(), kCellDepth, starts.begin());
      for (; done + kVectorParts <= length; done += kVectorParts)
        InterleaveRows(starts.data(), done / kCellDepth, to + done);
      if (done == length) continue;
      done = std::max<int64_t>(std::min(done, length - kLanes), 0);
    }
    ForEachVector(length - done, [&](int64_t offset, int64_t count) FOOTHILL_INLINE_LAMBDA {
      const int64_t first = done + offset;
      Words cells = hn::Zero(WordTag());
      FOOTHILL_UNROLL
      for (size_t part = 0; part < kCellDepth; ++part) {
        if (part >= rows.size()) break;
        const CellPart* from = reinterpret_cast<const CellPart*>(rows[part]) + first * stride;
        const Words bits =
            stride == 1 && count == kLanes ? LoadBits(from) : LoadBits(Gather(from, stride, count).data());
        cells = cells | hn::ShiftLeftSame(bits, static_cast<int>(part * 32 / kCellDepth));
      }
      Store(FromBits(cells), to + first);
    });
  }
#endif
}

// to[c * pitch + row] is the cell that PackAlongRows would put at [row][c]. Both extents are rounded up to whole
// vectors, with unspecified cells. `staging` holds kLanes packed rows.
inline void PackTransposed(const SourceRows& source, float* to, int64_t pitch, float* staging) {
  const int64_t width = PackedWidth(CeilDiv(source.length, kCellDepth));
  const int64_t rows = std::ssize(source.starts);
  for (int64_t first_row = 0; first_row < rows; first_row += kLanes) {
    SourceRows some = source;
    some.starts = source.starts.subspan(first_row, std::min(kLanes, rows - first_row));
    const bool in_place = SizeOf(source.type) == sizeof(CellPart) && source.stride == 1 &&
                          source.length % kVectorParts == 0 && some.starts.size() == kLanes;
    std::array<const std::byte*, kLanes> starts;
    for (int lane = 0; lane < kLanes; ++lane) {
      starts[lane] = in_place ? some.starts[lane] : reinterpret_cast<const std::byte*>(staging + lane * width);
    }
    if (!in_place) PackAlongRows(some, staging, width);
    for (int64_t cell = 0; cell < width; cell += kLanes) {
      Square square;
      FOOTHILL_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) square[lane] = LoadCells(starts[lane], cell);
      Transpose(square);
      FOOTHILL_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) Store(square[lane], to + (cell + lane) * pitch + first_row);
    }
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
