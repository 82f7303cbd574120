// A piece is some consecutive elements of a row. Kernels compute on dense floats or Integers, and these classes convert
// pieces from and to the tensors, so that no kernel is compiled for an element type or a layout.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "backend/cpu/host_memory.h"
#include "backend/cpu/rows/converters.h"
#include "backend/cpu/workers.h"
#include "core/arithmetic.h"
#include "core/problems/rows.h"

namespace foothill::cpu {

// The lanes of the widest target. Kernels compute whole multiples of it.
inline constexpr int64_t kPieceGrain = 16;

// Less work than this is not worth waking a thread for.
inline constexpr int64_t kRowTaskElements = 1 << 15;

struct Piece {
  int64_t first = 0;
  int64_t count = 0;

  int64_t padded() const { return (count + kPieceGrain - 1) & -kPieceGrain; }
  bool operator==(const Piece&) const = default;
};

template <class Visit>
void ForEachPiece(int64_t first, int64_t end, int64_t longest, const Visit& visit) {
  for (; first < end; first += longest) visit(Piece{first, std::min(longest, end - first)});
}

// Calls body(first, end) on parts of [0, count), which are independent and have this many elements each.
void ShareRows(const Workers& workers, int64_t count, int64_t elements, FunctionRef<void(int64_t, int64_t)> body);

// Divides the thread's scratch memory into `count` buffers, each with room for a padded piece.
class PieceBuffers {
 public:
  PieceBuffers(int count, int64_t longest)
      : pitch_(Piece{0, longest}.padded() + kPieceGrain), next_(ThreadScratch(count * pitch_ * sizeof(Integer))) {}

  template <class Value>
  Value* Take() {
    return reinterpret_cast<Value*>(std::exchange(next_, next_ + pitch_ * sizeof(Value)));
  }

 private:
  int64_t pitch_;
  std::byte* next_;
};

// Memory that a loop asks the caches for, at the pace of its own columns.
struct Upcoming {
  const std::byte* data = nullptr;
  int64_t element_bytes = 0;

  Upcoming From(int64_t column) const { return {data + column * element_bytes, element_bytes}; }
  void Prefetch(int64_t column) const { __builtin_prefetch(data + column * element_bytes, 0, 2); }
};

// What reading and writing share. The rows and the operand must outlive it.
template <class Value>
class RowAccess {
 public:
  RowAccess(const Rows& rows, const RowOperand& operand, PieceBuffers& buffers)
      : rows_(rows), operand_(operand), buffer_(buffers.Take<Value>()) {
    if (!present()) return;
    element_bytes_ = SizeOf(operand.type);
    dense_ = rows.IsDense(operand);
  }

  bool present() const { return operand_.data != nullptr; }
  DType type() const { return operand_.type; }
  Value* buffer() const { return buffer_; }

  // The piece's own memory, if it is dense and needs no padding. Otherwise null.
  std::byte* Whole(int64_t row, Piece piece) const {
    return dense_ && piece.count == piece.padded() ? At(rows_.StartOf(operand_, row) + piece.first) : nullptr;
  }

  // The same, if it also holds Values.
  Value* Direct(int64_t row, Piece piece) const {
    const DType own = std::is_same_v<Value, float> ? DType::kFloat32 : DType::kInt64;
    return type() == own ? reinterpret_cast<Value*>(Whole(row, piece)) : nullptr;
  }

 protected:
  std::byte* At(int64_t offset) const { return operand_.data + offset * element_bytes_; }

  // Calls visit(address, stride, elements before it, count) for each of the piece's runs along the innermost axis.
  template <class Visit>
  void ForEachRun(int64_t start, Piece piece, const Visit& visit) const {
    if (dense_) return visit(At(start + piece.first), 1, 0, piece.count);
    const int axis = rows_.along.first;
    for (int64_t done = 0, place = piece.first % rows_.sizes[axis]; done < piece.count; place = 0) {
      const int64_t count = std::min(rows_.sizes[axis] - place, piece.count - done);
      visit(At(start + rows_.OffsetOf(operand_, piece.first + done)), operand_.strides[axis], done, count);
      done += count;
    }
  }

  const Rows& rows_;
  const RowOperand& operand_;
  Value* buffer_;
  int64_t element_bytes_ = 0;
  bool dense_ = false;
};

template <class Value>
class RowReader : public RowAccess<Value> {
 public:
  using RowAccess<Value>::RowAccess;

  // Null for an absent operand. The last piece is kept, so a second pass or a broadcast row costs no conversion.
  const Value* Read(int64_t row, Piece piece, Value padding = {}) {
    if (!this->present()) return nullptr;
    const Value* direct = this->Direct(row, piece);
    return direct != nullptr ? direct : Stage(row, piece, padding);
  }

  // What follows this piece, as far as a loop over it can prefetch that.
  Upcoming After(int64_t row, Piece piece) const {
    const int64_t next = piece.first + piece.count;
    const bool in_row = next < this->rows_.length();
    if (!this->dense_ || next == 0 || (!in_row && row + 1 == this->rows_.count())) return {this->operand_.data, 0};
    return {this->At(this->rows_.StartOf(this->operand_, in_row ? row : row + 1) + (in_row ? next : 0)),
            this->element_bytes_};
  }

 private:
  const Value* Stage(int64_t row, Piece piece, Value padding);

  int64_t staged_start_ = 0;
  Piece staged_;
};

template <class Value>
class RowWriter : public RowAccess<Value> {
 public:
  using RowAccess<Value>::RowAccess;

  // Where a kernel puts a padded piece, before it calls Commit with that pointer.
  Value* Target(int64_t row, Piece piece) const {
    Value* direct = this->Direct(row, piece);
    return direct != nullptr ? direct : this->buffer_;
  }

  void Commit(int64_t row, Piece piece, const Value* target) const;
};

// For a float operand with one element for each row, at any alignment. Does nothing if it is absent.
void WriteStatistic(const Rows& rows, const RowOperand& operand, int64_t row, double value);

}  // namespace foothill::cpu
