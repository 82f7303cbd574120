// ldmatrix, stmatrix, mma and the 16-bit formats, written from the PTX manual.
#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.h"

namespace emulator {

using foothill::DType;

// For float16 and bfloat16.
const float* NumbersOf(DType type);  // by their bits
float Widen(uint16_t bits, DType type);
uint16_t Narrow(float value, DType type);

// ldmatrix.sync.aligned.m8n8.x4{.trans}.b16, given the row that this lane's address names.
std::array<uint32_t, 4> LoadMatrices(const std::array<uint16_t, 8>& row, bool transposed);

// stmatrix.sync.aligned.m8n8.x4.b16: what goes to the row that this lane's address names.
std::array<uint16_t, 8> RowToStore(const std::array<uint32_t, 4>& registers);

// mma.sync.aligned.m16n8k16.row.col.f32
void Mma(DType type, std::array<float, 4>& c, const std::array<uint32_t, 4>& a, const std::array<uint32_t, 2>& b);

}  // namespace emulator
