#include "emulator/matrices.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "emulator/block.h"
#include "emulator/layouts.h"

namespace emulator {
namespace {

struct Format {
  int fraction_bits;
  int bias;

  constexpr int infinity() const { return (2 * bias + 1) << fraction_bits; }
};

constexpr Format FormatOf(DType type) { return type == DType::kFloat16 ? Format{10, 15} : Format{7, 127}; }

std::vector<float> EveryNumber(Format format) {
  std::vector<float> numbers(1 << 16);
  for (int bits = 0; bits < 1 << 15; ++bits) {
    const int exponent = std::max(bits >> format.fraction_bits, 1);
    const int significand = bits - ((exponent - 1) << format.fraction_bits);
    numbers[bits] = std::ldexp(static_cast<float>(significand), exponent - format.bias - format.fraction_bits);
    if (bits >= format.infinity()) numbers[bits] = bits == format.infinity() ? INFINITY : NAN;
    numbers[bits | 1 << 15] = -numbers[bits];
  }
  return numbers;
}

// Elements count from the low half of the first register.
template <size_t kRegisters>
uint16_t Element(const std::array<uint32_t, kRegisters>& fragment, unsigned index) {
  return static_cast<uint16_t>(fragment[index / 2] >> (index % 2 * 16));
}

}  // namespace

const float* NumbersOf(DType type) {
  static const auto* const tables =
      new std::array{EveryNumber(FormatOf(DType::kFloat16)), EveryNumber(FormatOf(DType::kBfloat16))};
  return (*tables)[type == DType::kFloat16 ? 0 : 1].data();
}

float Widen(uint16_t bits, DType type) { return NumbersOf(type)[bits]; }

uint16_t Narrow(float value, DType type) {
  if (std::isnan(value)) return 0x7FFF;
  const Format format = FormatOf(type);
  const double magnitude = std::min<double>(std::abs(value), 0x1p128);
  // Subnormals have the spacing of the lowest exponent.
  const int exponent = std::max(std::ilogb(magnitude), 1 - format.bias);
  const auto significand = static_cast<int>(std::rint(std::ldexp(magnitude, format.fraction_bits - exponent)));
  const int bits = ((exponent + format.bias - 1) << format.fraction_bits) + significand;
  return static_cast<uint16_t>(std::min(bits, format.infinity()) | (std::signbit(value) ? 1 << 15 : 0));
}

// Lanes 8m to 8m+7 name the rows of matrix m, which goes to register m. Each four lanes get one row, or one column.
std::array<uint32_t, 4> LoadMatrices(const std::array<uint16_t, 8>& row, bool transposed) {
  const unsigned lane = threadIdx.x % 32;
  NextOperands().rows[lane] = row;
  const auto& rows = Meet(Instruction::kLoadMatrices).rows;
  std::array<uint32_t, 4> registers{};
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    for (unsigned half = 0; half < 2; ++half) {
      const unsigned line = lane / 4;
      const unsigned place = lane % 4 * 2 + half;
      const uint32_t element = transposed ? rows[8 * matrix + place][line] : rows[8 * matrix + line][place];
      registers[matrix] |= element << (16 * half);
    }
  }
  return registers;
}

std::array<uint16_t, 8> RowToStore(const std::array<uint32_t, 4>& registers) {
  const unsigned lane = threadIdx.x % 32;
  for (int element = 0; element < 8; ++element) {
    const auto [row, column] = MatrixPlace(static_cast<int>(lane), element);
    NextOperands().rows[row][column] = Element(registers, element);
  }
  return Meet(Instruction::kStoreMatrices).rows[lane];
}

// The rows and columns are those of "Matrix Fragments for mma.m16n8k16 with floating point type".
void Mma(DType type, std::array<float, 4>& c, const std::array<uint32_t, 4>& a, const std::array<uint32_t, 2>& b) {
  const float* const numbers = NumbersOf(type);
  const unsigned group = threadIdx.x % 32 >> 2;
  const unsigned in_group = threadIdx.x % 4;
  Operands& given = NextOperands();
  for (unsigned i = 0; i < 8; ++i) {
    const unsigned row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
    const unsigned column = in_group * 2 + (i & 1) + (i >= 4 ? 8 : 0);
    given.a[row][column] = numbers[Element(a, i)];
  }
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = in_group * 2 + (i & 1) + (i >= 2 ? 8 : 0);
    given.b_columns[group][row] = numbers[Element(b, i)];
  }
  const Operands& all = Meet(Instruction::kMma);
  for (unsigned i = 0; i < 4; ++i) {
    const auto& row = all.a[i < 2 ? group : group + 8];
    const auto& column = all.b_columns[in_group * 2 + (i & 1)];
    c[i] += std::transform_reduce(row.begin(), row.end(), column.begin(), 0.0F);
  }
}

}  // namespace emulator
