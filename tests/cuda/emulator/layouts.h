// Where Hopper's copy engine and tensor cores put each element, written from the PTX manual. layouts_test.cc compares
// these with CuTe's, so that the emulator and the kernel cannot share a mistake. All elements have 16 bits.
#pragma once

#include <cstdint>

namespace emulator {

// Bits 7 to 9 of an address in shared memory flip bits 4 to 6.
constexpr uint32_t Swizzle128(uint32_t address) { return address ^ (address >> 7 & 7) << 4; }

// For a box whose rows have 64 elements.
constexpr uint32_t BoxAddress(uint32_t box, int row, int column) { return Swizzle128(box + row * 128 + column * 2); }

struct Descriptor {
  constexpr explicit Descriptor(uint64_t bits)
      : start(Field(bits, 0)), leading(Field(bits, 16)), stride(Field(bits, 32)), modes(bits >> 49) {}

  // No base offset, and the 128-byte swizzle.
  constexpr bool IsModelled() const { return modes == 1 << 13; }

  // Of the right operand's element at this depth, from 0 to 15, and column. A left operand's rows lie like columns.
  constexpr uint32_t Address(int depth, int column, bool transposed) const {
    return Swizzle128(start + (transposed
                                   ? column / 64 * leading + depth / 8 * stride + depth % 8 * 128 + column % 64 * 2
                                   : column / 8 * stride + column % 8 * 128 + depth * 2));
  }

  static constexpr uint32_t Field(uint64_t bits, int shift) { return (bits >> shift & 0x3FFF) << 4; }

  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  uint64_t modes;
};

struct Place {
  int row;
  int column;
};

// Of a thread of the warpgroup. It holds for the accumulator, and for the left operand, whose elements count from the
// low half of its first register.
constexpr Place FragmentPlace(int thread, int element) {
  return {thread / 32 * 16 + thread % 32 / 4 + element / 2 % 2 * 8, element / 4 * 8 + thread % 4 * 2 + element % 2};
}

// The same for stmatrix with four matrices. Row r is the one whose address lane r gives.
constexpr Place MatrixPlace(int lane, int element) { return {element / 2 * 8 + lane / 4, lane % 4 * 2 + element % 2}; }

}  // namespace emulator
