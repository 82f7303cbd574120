#include "backend/cpu/index/moves.h"

#include "backend/index_failure.h"
#include "core/error.h"

namespace foothill::cpu {
namespace {

[[noreturn]] void FailIndexLaunch(const IndexProblem& problem, int64_t position = 0, int64_t number = 0) {
  Fail(Fault::kKernelFailed, "{}",
       fmt::format(fmt::runtime(IndexFailureText(problem.kind)), problem.picked_count, position, number,
                   fmt::arg("name", problem.index_name)));
}

// Calls visit(position, number, offset of the listed slice in elements).
template <class Number, class Visit>
void ForEachSliceNumber(const IndexProblem& problem, const Visit& visit) {
  const TensorView& index = problem.index;
  const auto* numbers = reinterpret_cast<const Number*>(index.data);
  if (index.rank() == 0) return visit(0, *numbers, 0);
  const int64_t last = index.rank() - 1;
  const int64_t columns = index.shape[last];
  const int64_t number_step = index.strides[last];
  const int64_t listed_step = problem.listed_strides[last];
  for (int64_t row = 0, rows = index.elements() / columns; row < rows; ++row) {
    int64_t number = 0;
    int64_t listed = 0;
    for (int64_t axis = last - 1, rest = row; rest > 0; rest /= index.shape[axis--]) {
      number += rest % index.shape[axis] * index.strides[axis];
      listed += rest % index.shape[axis] * problem.listed_strides[axis];
    }
    for (int64_t column = 0; column < columns; ++column) {
      visit(row * columns + column, numbers[number + column * number_step], listed + column * listed_step);
    }
  }
}

template <class Number>
std::vector<SliceMove> MovesOfIndices(const IndexProblem& problem) {
  const int64_t size = SizeOf(problem.to.type);
  const int64_t count = problem.picked_count;
  const int64_t lowest = problem.wraps ? -count : 0;
  const int64_t pitch = problem.picked_stride * size;
  const bool gathers = problem.kind == IndexProblem::Kind::kGather;
  std::vector<SliceMove> moves(problem.index.elements());
  ForEachSliceNumber<Number>(problem, [&](int64_t position, int64_t number, int64_t listed) {
    if (number < lowest || number >= count) FailIndexLaunch(problem, position, number);
    const int64_t picked = (number < 0 ? number + count : number) * pitch;
    moves[position] = gathers ? SliceMove{listed * size, picked} : SliceMove{picked, listed * size};
  });
  return moves;
}

template <class Number>
std::vector<SliceMove> MovesOfCounts(const IndexProblem& problem) {
  const int64_t size = SizeOf(problem.to.type);
  std::vector<SliceMove> moves;
  moves.reserve(problem.picked_count);
  ForEachSliceNumber<Number>(problem, [&](int64_t /*position*/, int64_t copies, int64_t listed) {
    if (copies < 0 || copies > problem.picked_count - std::ssize(moves)) FailIndexLaunch(problem);
    for (; copies > 0; --copies) moves.push_back({std::ssize(moves) * problem.picked_stride * size, listed * size});
  });
  if (std::ssize(moves) != problem.picked_count) FailIndexLaunch(problem);
  return moves;
}

}  // namespace

std::vector<SliceMove> MovesOf(const IndexProblem& problem) {
  const bool wide = problem.index.type == DType::kInt64;
  if (problem.kind == IndexProblem::Kind::kRepeat) {
    return wide ? MovesOfCounts<int64_t>(problem) : MovesOfCounts<int32_t>(problem);
  }
  return wide ? MovesOfIndices<int64_t>(problem) : MovesOfIndices<int32_t>(problem);
}

}  // namespace foothill::cpu
