// AMX's instructions, on eight registers of 16 by 16 cells. In assembly, because GCC 12's intrinsics do not tell the
// compiler which memory they read.
#pragma once

#include <array>
#include <cstdint>

namespace foothill::cpu::FOOTHILL_TARGET {

inline constexpr int64_t kAmxSide = 16;

// The registers may be used while one of these lives. Other libraries on this thread configure them as they please, so
// nothing is assumed from one scope to the next.
class AmxScope {
 public:
  AmxScope() { asm volatile("ldtilecfg %0" : : "m"(kShapes)); }
  AmxScope(const AmxScope&) = delete;
  AmxScope& operator=(const AmxScope&) = delete;
  ~AmxScope() { asm volatile("tilerelease"); }

 private:
  struct alignas(64) Shapes {
    uint8_t palette;
    std::array<uint8_t, 15> zeros;
    std::array<uint16_t, 16> row_bytes;
    std::array<uint8_t, 16> rows;
  };
  static_assert(sizeof(Shapes) == 64);
  static constexpr Shapes kShapes{1, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
};

template <int kRegister>
void AmxZero() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kRegister));
}

// Pitches count cells.
template <int kRegister>
void AmxLoad(const float* from, int64_t pitch) {
  asm volatile("tileloadd (%1,%2,4), %%tmm%c0" : : "i"(kRegister), "r"(from), "r"(pitch) : "memory");
}

template <int kRegister>
void AmxStore(float* to, int64_t pitch) {  // NOLINT(readability-non-const-parameter): the instruction writes there
  asm volatile("tilestored %%tmm%c0, (%1,%2,4)" : : "i"(kRegister), "r"(to), "r"(pitch) : "memory");
}

// sum[row][column] += the sum over k of left[row][k] . right[k][column]
template <int kSum, int kLeft, int kRight>
void AmxAddProduct() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSum), "i"(kLeft), "i"(kRight));
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
