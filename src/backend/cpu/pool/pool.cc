// A window's rows are combined first, for a whole line at once, and then its columns.
#include <cmath>
#include <vector>

#include "backend/cpu/rows/row_kernel.h"

namespace foothill::cpu {
namespace {

template <bool kAverages>
float CombinePixels(float a, float b) {
  if constexpr (kAverages) return a + b;
  const float greater = a > b ? a : b;
  return std::isnan(a) ? a : greater;
}

template <bool kAverages>
void CombineLines(const float* __restrict next, int64_t count, float* __restrict line) {
  const int64_t padded = Piece{0, count}.padded();
  for (int64_t x = 0; x < padded; ++x) line[x] = CombinePixels<kAverages>(line[x], next[x]);
}

// The units are the output's lines, counted through all planes.
template <bool kAverages>
void PoolLines(const PoolProblem& problem, int64_t first, int64_t end) {
  const PoolAxis& height = problem.height;
  const PoolAxis& width = problem.width;
  const auto read = ConvertersOfTarget().For<float>().reader_of(problem.input.type);
  const auto write = ConvertersOfTarget().For<float>().writer_of(problem.output.type);
  const auto line_of = [&](const RowOperand& operand, int64_t plane, int64_t offset) {
    return operand.data + (problem.rows.StartOf(operand, plane) + offset) * SizeOf(operand.type);
  };
  PieceBuffers buffers(3, std::max(width.input_size, width.output_size));
  auto* const line = buffers.Take<float>();
  auto* const next = buffers.Take<float>();
  auto* const results = buffers.Take<float>();
  std::vector<PoolWindow> columns(width.output_size);
  for (int64_t x = 0; x < width.output_size; ++x) columns[x] = width.WindowOf(x);

  PoolWindow before{};
  for (int64_t unit = first; unit < end; ++unit) {
    const int64_t plane = unit / height.output_size;
    const int64_t y = unit % height.output_size;
    const PoolWindow window = height.WindowOf(y);
    // An enlarged image repeats its lines.
    if (std::exchange(before, window) != window || y == 0) {
      for (int64_t source = window.first; source < window.end; ++source) {
        read(line_of(problem.input, plane, source * height.input_stride), width.input_stride, width.input_size,
             source == window.first ? line : next);
        if (source > window.first) CombineLines<kAverages>(next, width.input_size, line);
      }
      for (int64_t x = 0; x < width.output_size; ++x) {
        float pixel = line[columns[x].first];
        for (int64_t source = columns[x].first + 1; source < columns[x].end; ++source) {
          pixel = CombinePixels<kAverages>(pixel, line[source]);
        }
        results[x] = kAverages ? pixel / problem.DivisorOf(window, columns[x]) : pixel;
      }
    }
    write(results, width.output_size, line_of(problem.output, plane, y * height.output_stride), width.output_stride);
  }
}

}  // namespace

Prepared Prepare(const PoolProblem& problem) {
  return MakeRowKernel(problem, "pool", problem.averages ? PoolLines<true> : PoolLines<false>,
                       problem.rows.count() * problem.height.output_size,
                       problem.height.kernel * problem.width.input_size + problem.width.output_size);
}

}  // namespace foothill::cpu
