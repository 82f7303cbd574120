// Quantised weights as 16-bit integers, two to a cell, for the tile in integers.cc.
//
// The depth is cut into slots of 32, each within one group. Shifts of 16-bit lanes take a 32-bit word of weights apart
// with no shuffle, and so pair weight i of its low half with weight i of its high half.
#pragma once

#include <utility>

#include "backend/cpu/matmul/passes.h"
#include "backend/cpu/matmul/weights.h"

namespace foothill::cpu::FOOTHILL_TARGET {

inline constexpr int64_t kSlotDepth = WeightScales::kLeastGroup;
inline constexpr int64_t kSlotCells = kSlotDepth / 2;
inline constexpr int64_t kSlotWords = kSlotCells + 1;  // on either side, a float that scales the cells follows them
inline constexpr int kStripVectors = kRegisters / 8;
inline constexpr int64_t kStripColumns = kStripVectors * kLanes;

// The layout is [strip][slot][word][column of the strip].
class IntegerPanel {
 public:
  static int64_t FloatsFor(int64_t depth) { return depth / kSlotDepth * kSlotWords * kPanelColumns; }

  IntegerPanel(const MatmulProblem& problem, const MatmulBlock& block, int64_t pass_depth, float* memory)
      : scales_(*problem.weight_scales),
        weights_(problem, block),
        first_column_(block.first_column),
        strip_floats_(pass_depth / kSlotDepth * kSlotWords * kStripColumns),
        memory_(memory) {}

  // How far apart the two weights of a cell lie.
  int64_t pair_distance() const { return 16 / weights_.bits; }

  float* Columns(int64_t first) const {
    return memory_ + first / kStripColumns * strip_floats_ + first % kStripColumns;
  }

  // Cells past the depth or the last column hold any integers.
  void Pack(const DepthPass& pass, int64_t first_column, int64_t columns) const {
    const auto pack = [&]<class T>(T) {
      along_columns() ? PackRows<T>(pass, first_column, columns) : PackColumns<T>(pass, first_column, columns);
    };
    weights_.bits == 4 ? pack(Nibbles()) : pack(int8_t());
    PackScales(pass, first_column, columns);
  }

  // One of `parts` equal parts of what Pack will read.
  void Fetch(const DepthPass& pass, int64_t first_column, int64_t columns, int64_t part, int64_t parts) const {
    const int64_t runs = along_columns() ? pass.depth : columns;
    const int64_t bytes = (along_columns() ? columns : pass.depth) * weights_.bits / 8;
    const TensorView& scale = scales_.scale;
    for (int64_t run = part * runs / parts, end = (part + 1) * runs / parts; run < end; ++run) {
      const int64_t depth = pass.first + (along_columns() ? run : 0);
      const int64_t column = first_column + (along_columns() ? 0 : run);
      FetchRun(weights_.At(depth, column), bytes);
      if (run % (along_columns() ? kSlotDepth : 1) == 0) {
        FetchRun(ScaleAt(scale, depth / scales_.group, first_column_ + column),
                 2 * (along_columns() ? columns : pass.depth / kSlotDepth));
      }
    }
  }

 private:
  using ShortsTag = hn::Repartition<int16_t, FloatTag>;

  bool along_columns() const { return weights_.column_stride == 1; }

  static int64_t OffsetOfCell(int64_t cell) { return (cell + cell / kSlotCells) * kStripColumns; }

  // Up to `bytes` bytes, where `kBytes` will be read.
  template <size_t kBytes>
  static HWY_INLINE const std::byte* Whole(const std::byte* from, int64_t bytes, std::array<std::byte, kBytes>& spare) {
    if (HWY_LIKELY(std::cmp_greater_equal(bytes, kBytes))) return from;
    std::memcpy(spare.data(), from, bytes);
    return spare.data();
  }

  template <class T>
  HWY_NOINLINE void PackColumns(const DepthPass& pass, int64_t first_column, int64_t columns) const {
    constexpr int kBits = kWeightBits<T>;
    constexpr int kWordCells = 16 / kBits;
    const int64_t bytes = CeilDiv(pass.depth * kBits, 8);
    std::array<std::array<std::byte, 4 * kLanes>, kLanes> spare{};
    for (int64_t column = 0; column < columns; column += kLanes) {
      const std::byte* start = weights_.At(pass.first, first_column + column);
      const int64_t step = weights_.column_stride * kBits / 8;
      for (int64_t byte = 0; byte < bytes; byte += 4 * kLanes) {
        std::array<const std::byte*, kLanes> from;
        for (int64_t lane = 0; lane < kLanes; ++lane) {
          from[lane] = Whole(start + std::min(lane, columns - 1 - column) * step + byte, bytes - byte, spare[lane]);
        }
        Square words;
        FOOTHILL_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) std::memcpy(&words[lane].raw, from[lane], sizeof(Floats));
        Transpose(words);
        float* to = Columns(column) + OffsetOfCell(byte / 4 * kWordCells);
        FOOTHILL_UNROLL
        for (int word = 0; word < kLanes; ++word) {
          auto shorts = hn::BitCast(ShortsTag(), words[word]);
          FOOTHILL_UNROLL
          for (int cell = kWordCells - 1; cell >= 0; --cell, shorts = hn::ShiftLeft<kBits>(shorts)) {
            Store(hn::BitCast(FloatTag(), hn::ShiftRight<16 - kBits>(shorts)),
                  to + OffsetOfCell(word * kWordCells + cell));
          }
        }
      }
    }
  }

  template <class T>
  HWY_NOINLINE void PackRows(const DepthPass& pass, int64_t first_column, int64_t columns) const {
    constexpr int kBits = kWeightBits<T>;
    constexpr int kWordCells = 16 / kBits;
    std::array<std::byte, 2 * kLanes * kBits / 8> spare{};
    for (int64_t cell = 0; cell < RoundUp(pass.depth, kSlotDepth) / 2; ++cell) {
      const int64_t depth = cell / kWordCells * 2 * kWordCells + cell % kWordCells;
      for (int64_t column = 0; column < columns; column += 2 * kLanes) {
        const auto load = [&](int64_t row) FOOTHILL_INLINE_LAMBDA {
          const std::byte* from = weights_.At(pass.first + std::min(row, pass.depth - 1), first_column + column);
          return LoadStoredPair<T>(Whole(from, CeilDiv((columns - column) * kBits, 8), spare));
        };
        const std::array<Ints, 2> low = load(depth);
        const std::array<Ints, 2> high = load(depth + kWordCells);
        for (int half = 0; half < 2; ++half) {
          const Ints cells = (low[half] & hn::Set(IntTag(), 0xFFFF)) | hn::ShiftLeft<16>(high[half]);
          Store(hn::BitCast(FloatTag(), cells), Columns(column) + OffsetOfCell(cell) + half * kLanes);
        }
      }
    }
  }

  void PackScales(const DepthPass& pass, int64_t first_column, int64_t columns) const {
    const TensorView& scale = scales_.scale;
    std::array<float, kPanelColumns> widened{};
    for (int64_t slot = 0; slot < CeilDiv(pass.depth, kSlotDepth); ++slot) {
      const int64_t depth = pass.first + slot * kSlotDepth;
      if (slot == 0 || depth % scales_.group == 0) {
        WidenRun(scale.type, ScaleAt(scale, depth / scales_.group, first_column_ + first_column), scale.strides[1],
                 columns, widened.data());
      }
      for (int64_t column = 0; column < kPanelColumns; column += kLanes) {
        Store(Load(&widened[column]), Columns(column) + (slot * kSlotWords + kSlotCells) * kStripColumns);
      }
    }
  }

  const WeightScales& scales_;
  const BlockWeights weights_;
  const int64_t first_column_;
  const int64_t strip_floats_;
  float* const memory_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
