// One stable radix sort of CUB's takes all rows at once, with the row above the element in each key. Its speed is
// therefore the same for one long row and for many short ones.
#include <cub/device/device_radix_sort.cuh>

#include "backend/cuda/rows/launches.h"
#include "backend/cuda/rows/row_runs.cuh"
#include "backend/reduce/reducers.h"

namespace foothill::cuda {
namespace {

struct SortStep {
  enum class Kind : uint8_t {
    kKeyByElement,
    kKeyByRow,  // for a second sort, where one key cannot hold both
    kStoreColumns,
  };

  SortProblem problem;
  Kind kind;
  bool wide;  // the elements take 64 bits, and otherwise 32
  bool holds_row;
  uint64_t* keys;
  int64_t* places;  // row * length + column, before sorting
};

__global__ void StepOfSort(const __grid_constant__ SortStep step) {
  const SortProblem& problem = step.problem;
  const Rows& rows = problem.rows;
  ForEachRun<1>(rows.count(), rows.length(), [&](int64_t row, int64_t column) {
    const int64_t place = row * rows.length() + column;
    const auto offset_in = [&](const RowOperand& operand) {
      return rows.StartOf(operand, row) + rows.OffsetOf(operand, column);
    };
    if (step.kind == SortStep::Kind::kStoreColumns) {
      StoreValue(Integer{step.places[place] % rows.length()}, problem.output, offset_in(problem.output));
    } else if (step.kind == SortStep::Kind::kKeyByRow) {
      step.keys[place] = step.places[place] / rows.length();
    } else {
      const RowOperand& input = problem.input;
      const Integer to_unsigned{step.wide ? 0 : int64_t{1} << 31};
      uint64_t key = HoldsFloats(input)
                         ? reducers::OrderedKey(LoadFloat(input.data, offset_in(input), input.type))
                         : reducers::OrderedKey(LoadValue<Integer>(input, offset_in(input)) + to_unsigned);
      if (problem.descending) key = ~key;
      step.keys[place] = step.wide ? key : (key & UINT32_MAX) | (step.holds_row ? static_cast<uint64_t>(row) << 32 : 0);
      step.places[place] = place;
    }
  });
}

}  // namespace

void RunSort(const SortProblem& problem, const GpuStream& stream) {
  const Rows& rows = problem.rows;
  const int64_t elements = rows.count() * rows.length();
  const bool wide = problem.input.type == DType::kInt64;
  const int element_bits = wide ? 64 : 32;
  const auto row_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(rows.count() - 1)));
  const bool at_once = element_bits + row_bits <= 64;

  const StreamBuffer arrays = AllocateOn(stream, 4 * elements * sizeof(uint64_t));
  auto* const first_keys = reinterpret_cast<uint64_t*>(arrays.get());
  auto* const first_places = reinterpret_cast<int64_t*>(first_keys + 2 * elements);
  cub::DoubleBuffer<uint64_t> keys(first_keys, first_keys + elements);
  cub::DoubleBuffer<int64_t> places(first_places, first_places + elements);
  const auto step = [&](SortStep::Kind kind) {
    const SortStep arguments{problem, kind, wide, at_once, keys.Current(), places.Current()};
    Check(Launch(StepOfSort, GridForRuns<1>(rows.count(), rows.length()), stream.handle, arguments), "launch a sort");
  };
  const auto sort = [&](int bits) {
    size_t bytes = 0;
    Check(cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, places, elements, 0, bits, stream.handle),
          "plan a sort");
    const StreamBuffer temporary = AllocateOn(stream, bytes);
    Check(cub::DeviceRadixSort::SortPairs(temporary.get(), bytes, keys, places, elements, 0, bits, stream.handle),
          "sort");
  };

  step(SortStep::Kind::kKeyByElement);
  sort(at_once ? element_bits + row_bits : element_bits);
  if (!at_once) {
    step(SortStep::Kind::kKeyByRow);
    sort(row_bits);
  }
  step(SortStep::Kind::kStoreColumns);
}

}  // namespace foothill::cuda
