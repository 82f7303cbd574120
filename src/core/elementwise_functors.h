// The computations that elementwise kernels are compiled for. Their bodies are in backend/elementwise/.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// FUNCTOR(name, inputs, domain)
#define FOOTHILL_ELEMENTWISE_FUNCTORS(FUNCTOR) \
  FUNCTOR(Abs, 1, kNumbers)                    \
  FUNCTOR(Add, 3, kNumbers)                    \
  FUNCTOR(Addcdiv, 4, kFloats)                 \
  FUNCTOR(Clamp, 3, kNumbers)                  \
  FUNCTOR(Copy, 1, kNumbers)                   \
  FUNCTOR(Cos, 1, kFloats)                     \
  FUNCTOR(Div, 2, kFloats)                     \
  FUNCTOR(DivFloor, 2, kNumbers)               \
  FUNCTOR(DivTrunc, 2, kNumbers)               \
  FUNCTOR(Elu, 4, kFloats)                     \
  FUNCTOR(Equal, 2, kComparison)               \
  FUNCTOR(Exp, 1, kFloats)                     \
  FUNCTOR(GeluErf, 1, kFloats)                 \
  FUNCTOR(GeluTanh, 1, kFloats)                \
  FUNCTOR(Greater, 2, kComparison)             \
  FUNCTOR(GreaterUnsigned, 2, kIntegers)       \
  FUNCTOR(Hardsigmoid, 1, kFloats)             \
  FUNCTOR(Hardswish, 1, kFloats)               \
  FUNCTOR(IsZero, 1, kComparison)              \
  FUNCTOR(KeepUpTo, 3, kIntegers)              \
  FUNCTOR(LeakyRelu, 2, kFloats)               \
  FUNCTOR(Log, 1, kFloats)                     \
  FUNCTOR(MaskedFill, 3, kNumbers)             \
  FUNCTOR(Max, 2, kNumbers)                    \
  FUNCTOR(Min, 2, kNumbers)                    \
  FUNCTOR(Mul, 2, kNumbers)                    \
  FUNCTOR(Neg, 1, kNumbers)                    \
  FUNCTOR(Pow, 2, kNumbers)                    \
  FUNCTOR(Relu, 1, kNumbers)                   \
  FUNCTOR(Sigmoid, 1, kFloats)                 \
  FUNCTOR(Sign, 1, kNumbers)                   \
  FUNCTOR(Silu, 1, kFloats)                    \
  FUNCTOR(Sin, 1, kFloats)                     \
  FUNCTOR(Softplus, 3, kFloats)                \
  FUNCTOR(Sqrt, 1, kFloats)                    \
  FUNCTOR(Sub, 3, kNumbers)                    \
  FUNCTOR(Tanh, 1, kFloats)                    \
  FUNCTOR(Threshold, 3, kNumbers)

namespace foothill {

enum class Domain : uint8_t {
  kNumbers,     // floats or integers, as torch.result_type says
  kFloats,      // integer and bool inputs become float32
  kComparison,  // as kNumbers, but the result is 0 or 1, which any type holds
  kIntegers,
};

#define FOOTHILL_ENUMERATOR(name, ...) k##name,
enum class ElementwiseFunctor : uint8_t { FOOTHILL_ELEMENTWISE_FUNCTORS(FOOTHILL_ENUMERATOR) };
#undef FOOTHILL_ENUMERATOR

struct FunctorFacts {
  std::string_view name;
  Domain domain;
};

#define FOOTHILL_FACTS(name, inputs, domain) FunctorFacts{#name, Domain::domain},
inline constexpr std::array kFunctorFacts = {FOOTHILL_ELEMENTWISE_FUNCTORS(FOOTHILL_FACTS)};
#undef FOOTHILL_FACTS

constexpr const FunctorFacts& FactsOf(ElementwiseFunctor functor) {
  return kFunctorFacts[static_cast<size_t>(functor)];
}

}  // namespace foothill
