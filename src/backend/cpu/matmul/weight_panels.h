// The right-hand matrix is multiplied one packed panel at a time. While a panel is in use, the next is fetched and
// packed in small pieces between the tiles, so that the multiplier does not wait for memory.
#pragma once

#include <array>

#include "backend/cpu/matmul/matmul.h"
#include "backend/cpu/tile/pack.h"
#include "backend/cpu/tile/scratch.h"
#include "backend/cpu/tile/tile.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Depends on the problem alone, because the depth of a panel sets the order of summation.
struct PanelShape {
  // A wide tile streams the panel from the second-level cache, and wants it deep, so that sums stay long in registers.
  // A narrow one would starve that way, so its strip of the panel must fit the first-level cache. With float cells the
  // left rows are packed too, and share the second-level cache with two panels.
  static constexpr bool kNarrowTile = kTileVectors * kLanes <= 16;
  static constexpr int64_t kMostDepth = (kNarrowTile ? 256 : kCellDepth == 1 ? 512 : 1024) * kCellDepth;
  static constexpr int64_t kColumns = 64;
  static constexpr int64_t kPitch = PanelPitch(kColumns);

  explicit PanelShape(const MatmulProblem& problem)
      : transposed(problem.right.strides[2] != 1),
        depth(RoundUp(CeilDiv(problem.depth(), CeilDiv(problem.depth(), kMostDepth)), kLanes * kCellDepth)) {}

  int64_t floats() const { return depth / kCellDepth * kPitch; }

  bool transposed;
  int64_t depth;  // in elements
};

// Gives a block's panels from left to right, and then those of the next depth.
class WeightPanels {
 public:
  static constexpr int64_t kPieceCells = 32;
  static constexpr int64_t kStagingFloats = kLanes * kPieceCells;

  WeightPanels(const MatmulProblem& problem, const MatmulBlock& block, const PanelShape& shape, float* panels,
               float* staging)
      : shape_(shape),
        type_(problem.right.type),
        depth_(problem.depth()),
        columns_(block.columns),
        depth_bytes_(problem.right.strides[1] * kElementBytes),
        column_bytes_(problem.right.strides[2] * kElementBytes),
        weights_(problem.right.data + block.batch * problem.right.strides[0] * kElementBytes +
                 block.first_column * column_bytes_),
        piece_depth_(shape.transposed ? kPieceCells * kCellDepth : 16),
        piece_columns_(shape.transposed ? kLanes : PanelShape::kColumns),
        packing_(panels),
        in_use_(panels + shape.floats()),
        staging_(staging) {
    fetch_ = pack_ = StartOfPanel(0, 0);
  }

  // The next panel, [cell][column]. Advance will be called about `steps` times while it is in use.
  const float* Take(int64_t steps) {
    while (!complete_) PackPieces(4);
    std::swap(packing_, in_use_);
    complete_ = pack_.depth >= depth_;
    const int64_t pieces =
        CeilDiv(pack_.depth_end - pack_.depth, piece_depth_) * CeilDiv(pack_.column_end - pack_.column, piece_columns_);
    pieces_per_step_ = CeilDiv(pieces, steps);
    return in_use_;
  }

  void Advance() { PackPieces(pieces_per_step_); }

 private:
  static constexpr int64_t kElementBytes = 2;
  static constexpr int64_t kLeastLead = 3;

  // A piece, and the panel that it is in.
  struct Cursor {
    int64_t depth;
    int64_t column;
    int64_t depth_begin;
    int64_t depth_end;
    int64_t column_begin;
    int64_t column_end;
  };

  Cursor StartOfPanel(int64_t depth, int64_t column) const {
    return {depth,  column,
            depth,  std::min(depth + shape_.depth, depth_),
            column, std::min(column + PanelShape::kColumns, columns_)};
  }

  // Returns whether that ended a panel.
  bool Step(Cursor& at) const {
    at.depth += piece_depth_;
    if (at.depth < at.depth_end) return false;
    at.depth = at.depth_begin;
    at.column += piece_columns_;
    if (at.column < at.column_end) return false;
    at = at.column_end < columns_ ? StartOfPanel(at.depth_begin, at.column_end) : StartOfPanel(at.depth_end, 0);
    return true;
  }

  // A piece is some runs of neighbouring elements.
  struct Runs {
    const std::byte* first;
    int64_t step;
    int64_t count;
    int64_t length;
  };

  Runs RunsOf(const Cursor& at) const {
    const std::byte* first = weights_ + at.depth * depth_bytes_ + at.column * column_bytes_;
    const int64_t depth = std::min(piece_depth_, at.depth_end - at.depth);
    const int64_t columns = std::min(piece_columns_, at.column_end - at.column);
    return shape_.transposed ? Runs{first, column_bytes_, columns, depth} : Runs{first, depth_bytes_, depth, columns};
  }

  static HWY_INLINE void Fetch(const Runs& runs) {
    for (int64_t run = 0; run < runs.count; ++run) {
      const auto begin = reinterpret_cast<uintptr_t>(runs.first + run * runs.step);
      for (uintptr_t line = begin & ~uintptr_t{63}; line < begin + runs.length * kElementBytes; line += 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      }
    }
  }

  HWY_INLINE void Pack(const Cursor& at) const {
    const Runs runs = RunsOf(at);
    std::array<const std::byte*, 16> starts;
    for (int64_t run = 0; run < runs.count; ++run) starts[run] = runs.first + run * runs.step;
    const SourceRows rows{{starts.data(), static_cast<size_t>(runs.count)}, runs.length, 1, type_};
    float* to =
        packing_ + (at.depth - at.depth_begin) / kCellDepth * PanelShape::kPitch + (at.column - at.column_begin);
    if (shape_.transposed) {
      PackTransposed(rows, to, PanelShape::kPitch, staging_);
    } else {
      PackAcrossRows(rows, to, PanelShape::kPitch);
    }
  }

  // What a step packs, the step before it fetched.
  HWY_NOINLINE void PackPieces(int64_t count) {
    for (int64_t piece = 0; piece < count && !complete_; ++piece) {
      for (; lead_ <= std::max(count, kLeastLead) && fetch_.depth < depth_; ++lead_, Step(fetch_))
        Fetch(RunsOf(fetch_));
      Pack(pack_);
      --lead_;
      complete_ = Step(pack_);
    }
  }

  const PanelShape shape_;
  const DType type_;
  const int64_t depth_;
  const int64_t columns_;
  const int64_t depth_bytes_;
  const int64_t column_bytes_;
  const std::byte* const weights_;
  const int64_t piece_depth_;
  const int64_t piece_columns_;
  float* packing_;
  float* in_use_;
  float* const staging_;
  Cursor fetch_{};
  Cursor pack_{};
  int64_t lead_ = 0;  // of fetch_ over pack_, in pieces
  int64_t pieces_per_step_ = 0;
  bool complete_ = false;  // the panel that is being packed
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
