// The table of CPU targets. Each source under kernels/ is compiled once per target, with that target's flags (see
// cmake/CpuTargets.cmake) and in a namespace of its name. A target multiplies one kind of 32-bit cell.
#pragma once

#include <cstddef>

#include "core/dtype.h"

// X(name, FOOTHILL_ISA path that allows it, argument), from the least capable to the most.
// clang-format off
#if defined(FOOTHILL_AVX2_AT_MOST)
#define FOOTHILL_FLOAT_TARGETS(X, arg) X(portable, kPortable, arg) X(avx2, kAvx2, arg)
#define FOOTHILL_BF16_TARGETS(X, arg)
#define FOOTHILL_INT8_TARGETS(X, arg)
#elif defined(__x86_64__)
#define FOOTHILL_FLOAT_TARGETS(X, arg) X(portable, kPortable, arg) X(avx2, kAvx2, arg) X(avx512, kAvx512, arg)
#define FOOTHILL_BF16_TARGETS(X, arg)  X(avx512_bf16, kAvx512Bf16, arg) X(amx, kAmx, arg)
#define FOOTHILL_INT8_TARGETS(X, arg)  X(avx_vnni, kAvx2, arg) X(avx512_vnni, kAvx512, arg)
#elif defined(__aarch64__)
#define FOOTHILL_FLOAT_TARGETS(X, arg) X(portable, kPortable, arg) X(neon, kNeon, arg)
#define FOOTHILL_BF16_TARGETS(X, arg)  X(neon_bf16, kNeonBf16, arg)
#define FOOTHILL_INT8_TARGETS(X, arg)  X(neon_dot, kNeon, arg)
#else
#define FOOTHILL_FLOAT_TARGETS(X, arg) X(portable, kPortable, arg)
#define FOOTHILL_BF16_TARGETS(X, arg)
#define FOOTHILL_INT8_TARGETS(X, arg)
#endif
// clang-format on

#define FOOTHILL_REAL_TARGETS(X, arg) FOOTHILL_FLOAT_TARGETS(X, arg) FOOTHILL_BF16_TARGETS(X, arg)
#define FOOTHILL_ALL_TARGETS(X, arg) FOOTHILL_REAL_TARGETS(X, arg) FOOTHILL_INT8_TARGETS(X, arg)

// A kernel is declared for a list of targets, and called through a table indexed by Target:
//
//   FOOTHILL_REAL_TARGETS(FOOTHILL_DECLARE_KERNEL, void Scale(float* data))
//   constexpr std::array kScale = {FOOTHILL_REAL_TARGETS(FOOTHILL_KERNEL_ADDRESS, Scale)};
//   kScale[TargetFor(type).index](data);
#define FOOTHILL_DECLARE_KERNEL(name, isa, declaration) \
  namespace name {                                      \
  declaration;                                          \
  }
#define FOOTHILL_KERNEL_ADDRESS(name, isa, symbol) &name::symbol,

namespace foothill::cpu {

struct Target {
  size_t index;  // in FOOTHILL_ALL_TARGETS, of which the FLOAT and REAL lists are prefixes
  const char* name;
};

// The fastest target that multiplies this type here. A float target serves the types that have none of their own.
Target TargetFor(DType type);

// The widest float target, for kernels that multiply no cells.
inline Target VectorTarget() { return TargetFor(DType::kFloat32); }

}  // namespace foothill::cpu
