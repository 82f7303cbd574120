#include "backend/cpu/rows/pieces.h"

#include <array>
#include <cstring>

#include "aclnn/opdev/float_bits.h"

namespace foothill::cpu {

const RunConverters& ConvertersOfTarget() {
  constexpr std::array kTargets = {FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, kRunConverters)};
  return *kTargets[VectorTarget().index];
}

void ShareRows(const Workers& workers, int64_t count, int64_t elements, FunctionRef<void(int64_t, int64_t)> body) {
  elements = std::max(elements, kPieceGrain);
  // Longer tasks prefetch more of their rows, as long as each thread gets several.
  const int64_t fewest = CeilDiv(kRowTaskElements, elements);
  if (count <= fewest) return body(0, count);
  const int64_t each = std::clamp<int64_t>(count / (8 * workers.threads()), fewest, 16 * fewest);
  workers.ParallelFor(CeilDiv(count, each),
                      [&](int64_t task) { body(task * each, std::min((task + 1) * each, count)); });
}

template <class Value>
const Value* RowReader<Value>::Stage(int64_t row, Piece piece, Value padding) {
  Value* const buffer = this->buffer_;
  const int64_t start = this->rows_.StartOf(this->operand_, row);
  if (start != staged_start_ || piece != staged_) {
    const auto read = ConvertersOfTarget().For<Value>().reader_of(this->type());
    this->ForEachRun(start, piece, [&](const std::byte* from, int64_t stride, int64_t done, int64_t count) {
      read(from, stride, count, buffer + done);
    });
    staged_start_ = start;
    staged_ = piece;
  }
  std::fill(buffer + piece.count, buffer + piece.padded(), padding);
  return buffer;
}

template <class Value>
void RowWriter<Value>::Commit(int64_t row, Piece piece, const Value* target) const {
  if (target != this->buffer_) return;
  const auto write = ConvertersOfTarget().For<Value>().writer_of(this->type());
  this->ForEachRun(
      this->rows_.StartOf(this->operand_, row), piece,
      [&](std::byte* to, int64_t stride, int64_t done, int64_t count) { write(target + done, count, to, stride); });
}

template class RowReader<float>;
template class RowReader<Integer>;
template class RowWriter<float>;
template class RowWriter<Integer>;

void WriteStatistic(const Rows& rows, const RowOperand& operand, int64_t row, double value) {
  if (operand.data == nullptr) return;
  const auto put = [&](auto element) {
    std::memcpy(operand.data + rows.StartOf(operand, row) * int64_t{sizeof element}, &element, sizeof element);
  };
  if (operand.type == DType::kFloat32) return put(static_cast<float>(value));
  put(operand.type == DType::kFloat16 ? op::detail::ToHalfBits(value) : op::detail::ToBfloatBits(value));
}

}  // namespace foothill::cpu
