// Copies tensor rows into the cell layouts that Multiply reads. A target with bfloat16 or int8 cells packs only that
// type; a float target converts any.
#pragma once

#include <cstddef>
#include <span>

#include "backend/cpu/kernels/cells.h"
#include "backend/cpu/kernels/elements.h"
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
  const int64_t stride = source.stride;
  for (size_t first_row = 0; first_row < source.starts.size(); first_row += kCellDepth, to += pitch) {
    const auto rows = source.starts.subspan(first_row);
    ForEachVector(source.length, [&](int64_t first, int64_t count) FOOTHILL_INLINE_LAMBDA {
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
    PackAlongRows(some, staging, width);
    for (int64_t cell = 0; cell < width; cell += kLanes) {
      Square square;
      FOOTHILL_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) square[lane] = Load(staging + lane * width + cell);
      Transpose(square);
      FOOTHILL_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) Store(square[lane], to + (cell + lane) * pitch + first_row);
    }
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
