// Picks the two axes that a kernel sees, cuts them into blocks, and shares the blocks among the threads.
#include "backend/cpu/prepare.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "backend/cpu/copy/kernels.h"
#include "backend/cpu/host_memory.h"
#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

constexpr int64_t kWidestElement = 8;
constexpr int64_t kCopyItemBytes = 256 << 10;  // about as long to copy as a thread takes to wake
constexpr int64_t kTransposedRows = 256;       // a line of each stays in the first-level cache
constexpr int64_t kCrossedSide = 32;           // the same with no padded buffer, where strides may share a cache set

template <size_t kSize>
void CopyElementsOf(CopyBlock block) {
  if (block.columns.count < 8 && block.rows.count > block.columns.count) std::swap(block.rows, block.columns);
  for (int64_t row = 0; row < block.rows.count; ++row) {
    std::byte* to = block.to + row * block.rows.to_stride;
    const std::byte* from = block.from + row * block.rows.from_stride;
#pragma GCC unroll 4
    for (int64_t column = 0; column < block.columns.count; ++column) {
      std::memcpy(to + column * block.columns.to_stride, from + column * block.columns.from_stride, kSize);
    }
  }
}

// Takes any strides at all.
void CopyElements(const CopyBlock& block, int64_t size) {
  switch (size) {
    case 1: return CopyElementsOf<1>(block);
    case 2: return CopyElementsOf<2>(block);
    case 4: return CopyElementsOf<4>(block);
    default: return CopyElementsOf<8>(block);
  }
}

class BlockedCopy {
 public:
  BlockedCopy(const TensorView& to, const TensorView& from, const Workers& workers)
      : workers_(workers),
        copy_(MergeAxes(to, from, kWidestElement)),
        size_(copy_.element_bytes),
        bytes_(to.elements() * SizeOf(to.type)) {}

  void Run() {
    columns_ = TakeInnermost();
    if (kernels_.runs != nullptr && columns_.to_stride == size_ && (TryRuns() || TryTransposed() || TryShuffled())) {
      return;
    }
    const bool crossed = TakeRows();
    ForEachBlock(size_, crossed ? kCrossedSide : 1, crossed ? kCrossedSide * kCrossedSide * size_ : kCopyItemBytes,
                 [&](const CopyBlock& block) { CopyElements(block, size_); });
  }

 private:
  bool TryRuns() {
    if (columns_.from_stride != size_ || columns_.count * size_ < kShuffleBytes) return false;
    columns_ = {columns_.count * size_, 1, 1};
    rows_ = TakeInnermost();
    ForEachBlock(1, 1, kCopyItemBytes, kernels_.runs);
    return true;
  }

  bool TryTransposed() {
    const auto along_input = std::ranges::find_if(copy_.axes, [&](const CopyAxis& axis) {
      return std::abs(axis.from_stride) == size_ && axis.count * size_ >= kShuffleBytes;
    });
    if (along_input == copy_.axes.end() || columns_.count * size_ < kShuffleBytes) return false;
    rows_ = *along_input;
    copy_.axes.erase(along_input);
    if (rows_.from_stride < 0) {
      copy_.to += (rows_.count - 1) * rows_.to_stride;
      copy_.from += (rows_.count - 1) * rows_.from_stride;
      rows_ = {rows_.count, -rows_.to_stride, size_};
    }
    ForEachBlock(size_, kTransposedRows, kCopyItemBytes, kernels_.transposed);
    return true;
  }

  bool TryShuffled() {
    // An innermost axis that is shorter than a vector becomes part of the columns of the next.
    const int64_t run = columns_.count * size_;
    const bool folds = run < kShuffleBytes && !copy_.axes.empty() && copy_.axes.back().to_stride == run;
    const CopyAxis columns = folds ? copy_.axes.back() : columns_;
    if (columns.count * columns.to_stride < kShuffleBytes) return false;
    const auto shuffle = ByteShuffle::For(size_, folds ? columns_ : CopyAxis(), columns.from_stride);
    if (!shuffle) return false;
    if (folds) columns_ = TakeInnermost();
    const bool crossed = TakeRows();
    ForEachBlock(columns_.to_stride, crossed ? kCrossedSide : 1, kCopyItemBytes,
                 [&](const CopyBlock& block) { kernels_.shuffled(block, *shuffle); });
    return true;
  }

  CopyAxis TakeInnermost() {
    if (copy_.axes.empty()) return {};
    const CopyAxis axis = copy_.axes.back();
    copy_.axes.pop_back();
    return axis;
  }

  // Prefers an axis that lies inside the columns in the input, so that a block uses the whole of each line it reads.
  bool TakeRows() {
    const auto distance = [](const CopyAxis& axis) { return std::abs(axis.from_stride); };
    const auto nearest = std::ranges::min_element(copy_.axes, {}, distance);
    const bool crossed = nearest != copy_.axes.end() && distance(*nearest) < distance(columns_);
    if (crossed) std::rotate(nearest, nearest + 1, copy_.axes.end());
    rows_ = TakeInnermost();
    return crossed;
  }

  bool Streams(int64_t column_bytes) const {
    const int64_t row_bytes = columns_.count * column_bytes;
    uint64_t places = reinterpret_cast<uintptr_t>(copy_.to) | rows_.to_stride;
    for (const CopyAxis& axis : copy_.axes) places |= axis.to_stride;
    return kernels_.flush != nullptr && bytes_ >= kStreamedBytes && (places & (column_bytes - 1)) == 0 &&
           row_bytes * (rows_.to_stride == row_bytes ? rows_.count : 1) >= kShortestStreamedRun;
  }

  // Blocks have about `block_bytes`, and `least_rows` rows if there are so many. The last along each axis takes the
  // remainder too, so that none is too small for its kernel.
  void ForEachBlock(int64_t column_bytes, int64_t least_rows, int64_t block_bytes,
                    FunctionRef<void(const CopyBlock&)> kernel) {
    const int64_t width = std::min(columns_.count, block_bytes / column_bytes / std::min(least_rows, rows_.count));
    const int64_t height = std::clamp<int64_t>(block_bytes / column_bytes / width, 1, rows_.count);
    const bool streams = Streams(column_bytes);
    std::vector<CopyAxis>& grid = copy_.axes;
    grid.push_back({rows_.count / height, height * rows_.to_stride, height * rows_.from_stride});
    grid.push_back({columns_.count / width, width * columns_.to_stride, width * columns_.from_stride});
    int64_t blocks = 1;
    for (const CopyAxis& axis : grid) blocks *= axis.count;
    const int64_t per_item = std::max<int64_t>(kCopyItemBytes / (width * height * column_bytes), 1);

    workers_.ParallelFor(CeilDiv(blocks, per_item), [&](int64_t item) {
      const size_t rank = grid.size();
      std::array<int64_t, 50> index;  // NOLINT(*-member-init): only `rank` are used
      int64_t to = 0;
      int64_t from = 0;
      const auto move = [&](size_t axis, int64_t steps) {
        index[axis] += steps;
        to += steps * grid[axis].to_stride;
        from += steps * grid[axis].from_stride;
      };
      for (int64_t axis = std::ssize(grid) - 1, rest = item * per_item; axis >= 0; rest /= grid[axis--].count) {
        index[axis] = 0;
        move(axis, rest % grid[axis].count);
      }
      const auto share = [&](size_t axis, int64_t each, int64_t all) {
        return index[axis] + 1 < grid[axis].count ? each : all - index[axis] * each;
      };
      for (int64_t left = std::min(per_item, blocks - item * per_item); left > 0; --left) {
        CopyBlock block{copy_.to + to, copy_.from + from, rows_, columns_, streams};
        block.rows.count = share(rank - 2, height, rows_.count);
        block.columns.count = share(rank - 1, width, columns_.count);
        kernel(block);
        size_t axis = rank - 1;
        for (; axis > 0 && index[axis] + 1 == grid[axis].count; --axis) move(axis, -index[axis]);
        move(axis, 1);
      }
      if (streams) kernels_.flush();
    });
  }

  const Workers& workers_;
  const CopyKernels& kernels_ = ActiveCopyKernels();
  StridedCopy copy_;  // its axes are those that are neither rows nor columns
  const int64_t size_;
  const int64_t bytes_;
  CopyAxis rows_;
  CopyAxis columns_;
};

void RunCopy(const CopyProblem& problem, const Workers& workers) {
  const auto& [to, from] = problem;
  if (to.empty()) return;
  if (!ExtentsOverlap(to, from)) return BlockedCopy(to, from, workers).Run();
  const HostMemory buffer = AllocateHost(to.elements() * SizeOf(to.type));
  const TensorView staged = TensorView::Contiguous(buffer.get(), to.type, to.shape);
  BlockedCopy(staged, from, workers).Run();
  BlockedCopy(to, staged, workers).Run();
}

}  // namespace

Prepared Prepare(CopyProblem problem) { return MakeKernel<Workers>(std::move(problem), "copy", 0, RunCopy); }

Prepared Prepare(ClearProblem problem) {
  return MakeKernel<Workers>(std::move(problem), "fill", 0, [](const ClearProblem& bound, const Workers& /*workers*/) {
    std::ranges::fill(bound.to.extent(), std::byte{0});
  });
}

}  // namespace foothill::cpu
