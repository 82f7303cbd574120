// One block of a product. A panel of weights stays in cache while the block's rows stream past it, a few at a time.
#include "backend/cpu/matmul/epilogue.h"
#include "backend/cpu/matmul/thin.h"
#include "backend/cpu/matmul/weight_panels.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// Their sums stay in cache until the epilogue. A narrow tile takes more, to use its strip of the panel for longer.
constexpr int64_t kRowsAtOnce = (PanelShape::kNarrowTile ? 8 : 4) * kTileRows;

// Rows that already are cells need no copy.
bool IsLeftInCells(const MatmulProblem& problem) {
  return kCellDepth == 2 && problem.depth() % 2 == 0 && reinterpret_cast<uintptr_t>(problem.left.data) % 4 == 0;
}

void PackLeft(const MatmulProblem& problem, const std::byte* first, int64_t rows, int64_t depth, float* to,
              int64_t pitch) {
  std::array<const std::byte*, kRowsAtOnce> starts;
  for (int64_t row = 0; row < rows; ++row) starts[row] = first + row * problem.depth() * 2;
  PackAlongRows({{starts.data(), static_cast<size_t>(rows)}, depth, 1, problem.left.type}, to, pitch);
}

// A last few rows alone would fill no tile, so the group before them is halved.
int64_t RowsToTake(int64_t left) {
  return left > kRowsAtOnce && left < kRowsAtOnce + kTileRows ? kRowsAtOnce / 2 : std::min(left, kRowsAtOnce);
}

void MultiplyByPanels(const MatmulProblem& problem, const MatmulBlock& block) {
  const PanelShape shape(problem);
  const bool in_place = IsLeftInCells(problem);
  const bool one_pass = shape.depth >= problem.depth();
  const int64_t left_pitch = in_place ? problem.depth() / kCellDepth : SpreadPitch(shape.depth / kCellDepth);
  const auto [panel_memory, staging, packed_left, all_sums, bias] = ScratchBuffers<5>(
      {2 * shape.floats(), WeightPanels::kStagingFloats, in_place ? 0 : block.rows * left_pitch,
       one_pass ? kRowsAtOnce * PanelShape::kColumns : block.rows * RoundUp(block.columns, PanelShape::kColumns),
       block.columns});
  WeightPanels panels(problem, block, shape, panel_memory, staging);
  const Epilogue epilogue(problem, block, bias);
  const std::byte* rows_start =
      problem.left.data + (block.batch * problem.rows() + block.first_row) * problem.depth() * 2;

  for (int64_t first_depth = 0; first_depth < problem.depth(); first_depth += shape.depth) {
    const int64_t depth = std::min(shape.depth, problem.depth() - first_depth);
    const bool last_pass = first_depth + depth == problem.depth();
    const std::byte* source = rows_start + first_depth * 2;
    const float* left = in_place ? reinterpret_cast<const float*>(source) : packed_left;
    for (int64_t column = 0; column < block.columns; column += PanelShape::kColumns) {
      const int64_t columns = std::min(PanelShape::kColumns, block.columns - column);
      const int64_t vectors = CeilDiv(columns, kLanes);
      const float* panel = panels.Take(CeilDiv(block.rows, kTileRows) * CeilDiv(vectors, kTileVectors));
      for (int64_t row = 0, rows = 0; row < block.rows; row += rows) {
        rows = RowsToTake(block.rows - row);
        if (!in_place && column == 0) {
          PackLeft(problem, source + row * problem.depth() * 2, rows, depth, packed_left + row * left_pitch,
                   left_pitch);
        }
        if (last_pass) epilogue.Prefetch(row, rows, column, columns);
        float* sums = one_pass ? all_sums : all_sums + column * block.rows + row * PanelShape::kColumns;
        const auto add = [sums, first = first_depth == 0](int64_t sum_row, int64_t lane, Floats sum) {
          float* to = sums + sum_row * PanelShape::kColumns + lane;
          Store(first ? sum : sum + Load(to), to);
        };
        Multiply({left + row * left_pitch, left_pitch, 1, panel, PanelShape::kPitch, rows, vectors,
                  CeilDiv(depth, kCellDepth)},
                 add, [&panels] { panels.Advance(); });
        if (last_pass) epilogue.Write(sums, PanelShape::kColumns, row, rows, column, columns);
      }
    }
  }
}

}  // namespace

void MultiplyBlock(const MatmulProblem& problem, const MatmulBlock& block) {
  // Up to here, packing the weights costs more than the tiles gain. AMX's tiles gain sooner, and so do the
  // portable ones, since the thin kernel is scalar there.
  const int64_t most_thin_rows = kLanes == 1 ? 2 : kTileRows > 8 ? 8 : problem.right.strides[2] == 1 ? 64 : 32;
  [[maybe_unused]] const FloatModeScope float_mode;
  if (problem.rows() > most_thin_rows) {
    MultiplyByPanels(problem, block);
  } else if (problem.left.type == DType::kBfloat16) {
    ThinBlock<Bfloat>(problem, block).Run();
  } else if constexpr (kCellDepth == 1) {
    ThinBlock<Half>(problem, block).Run();
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
