#pragma once

#include "backend/cuda/tile/device.cuh"

// A thread's run would hold eight copies of each long function.
#ifdef __CUDACC__
#define FOOTHILL_OUT_OF_LINE __device__ __noinline__
#else
#define FOOTHILL_OUT_OF_LINE
#endif

namespace foothill::cuda {

// The Math of backend/elementwise/functors.h.
struct ThreadMath {
  static FOOTHILL_DEVICE float Constant(float value) { return value; }
  static FOOTHILL_DEVICE float Select(bool condition, float yes, float no) { return condition ? yes : no; }
  static FOOTHILL_DEVICE bool IsNaN(float x) { return std::isnan(x); }
  static FOOTHILL_DEVICE float Neg(float x) { return -x; }
  static FOOTHILL_DEVICE float Abs(float x) { return fabsf(x); }
  static FOOTHILL_DEVICE float Sqrt(float x) { return sqrtf(x); }
  static FOOTHILL_DEVICE float TruncatedQuotient(float a, float b) { return truncf(a / b); }
  static FOOTHILL_DEVICE float MulAdd(float a, float b, float c) { return fmaf(a, b, c); }
  static FOOTHILL_DEVICE float Exp(float x) { return expf(x); }
  static FOOTHILL_DEVICE float Expm1(float x) { return expm1f(x); }
  static FOOTHILL_DEVICE float Tanh(float x) { return tanhf(x); }
  static FOOTHILL_DEVICE float Log(float x) { return logf(x); }
  static FOOTHILL_DEVICE float Log1p(float x) { return log1pf(x); }
  static FOOTHILL_DEVICE float Erfc(float x) { return erfcf(x); }
  static FOOTHILL_OUT_OF_LINE float Sin(float x) { return sinf(x); }
  static FOOTHILL_OUT_OF_LINE float Cos(float x) { return cosf(x); }
  static FOOTHILL_OUT_OF_LINE float Pow(float base, float exponent) { return powf(base, exponent); }
};

}  // namespace foothill::cuda
