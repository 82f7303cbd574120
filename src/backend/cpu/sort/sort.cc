#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include "backend/cpu/rows/row_kernel.h"
#include "backend/reduce/reducers.h"

namespace foothill::cpu {
namespace {

constexpr int64_t kSortedPiece = 1024;

struct KeyedColumn {
  uint64_t key;
  int64_t column;

  bool operator<(const KeyedColumn& other) const { return key != other.key ? key < other.key : column < other.column; }
};

// A stable counting sort for each byte in which keys differ, from the lowest. It has no branch to mispredict.
void SortByKeyBytes(std::vector<KeyedColumn>& entries, std::vector<KeyedColumn>& spare) {
  uint64_t differing = 0;
  for (const KeyedColumn& entry : entries) differing |= entry.key ^ entries[0].key;
  spare.resize(entries.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 0xFF) == 0) continue;
    std::array<int64_t, 256> places{};
    for (const KeyedColumn& entry : entries) ++places[entry.key >> shift & 0xFF];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
    for (const KeyedColumn& entry : entries) spare[places[entry.key >> shift & 0xFF]++] = entry;
    entries.swap(spare);
  }
}

template <class Value>
void SortEachRow(const SortProblem& problem, int64_t first, int64_t end) {
  constexpr int64_t kFewestForCounting = 64;
  const int64_t length = problem.rows.length();
  const uint64_t reversal = problem.descending ? ~uint64_t{0} : 0;
  PieceBuffers buffers(2, kSortedPiece);
  RowReader<Value> input(problem.rows, problem.input, buffers);
  const RowWriter<Integer> output(problem.rows, problem.output, buffers);
  std::vector<KeyedColumn> entries(length);
  std::vector<KeyedColumn> spare;
  for (int64_t row = first; row < end; ++row) {
    ForEachPiece(0, length, kSortedPiece, [&](Piece piece) {
      const Value* values = input.Read(row, piece);
      for (int64_t index = 0; index < piece.count; ++index) {
        entries[piece.first + index] = {reducers::OrderedKey(values[index]) ^ reversal, piece.first + index};
      }
    });
    if (length < kFewestForCounting) {
      std::ranges::sort(entries, std::less());
    } else {
      SortByKeyBytes(entries, spare);
    }
    ForEachPiece(0, length, kSortedPiece, [&](Piece piece) {
      Integer* columns = output.Target(row, piece);
      for (int64_t index = 0; index < piece.count; ++index) columns[index] = {entries[piece.first + index].column};
      output.Commit(row, piece, columns);
    });
  }
}

}  // namespace

Prepared Prepare(const SortProblem& problem) {
  constexpr int64_t kCostOfElement = 16;  // against that of one that is only read and written
  return MakeRowKernel(problem, "sort", IsFloat(problem.input.type) ? SortEachRow<float> : SortEachRow<Integer>,
                       problem.rows.count(), problem.rows.length() * kCostOfElement);
}

}  // namespace foothill::cpu
