// From a functor, known at run time, to its code.
#pragma once

#include <type_traits>
#include <utility>

#include "backend/elementwise/activations.h"
#include "backend/elementwise/functors.h"
#include "core/elementwise_functors.h"
#include "core/problems/elementwise.h"

namespace foothill {

template <class Value, class Functor, Domain kDomain>
inline constexpr bool kComputesIn =
    std::is_same_v<Value, double> ? std::is_same_v<Functor, functors::Copy> || std::is_same_v<Functor, functors::Add>
                                  // NOLINTNEXTLINE(modernize-avoid-c-style-cast): there is none
                                  : kDomain != (std::is_same_v<Value, float> ? Domain::kIntegers : Domain::kFloats);

// Calls body(functor, the indices of its inputs), for a kernel that computes in Value: float, double or Integer.
template <class Value, class Body>
FOOTHILL_KERNEL_INLINE void WithFunctor(ElementwiseFunctor functor, const Body& body) {
#define FOOTHILL_CASE(name, inputs, domain)                             \
  case ElementwiseFunctor::k##name:                                     \
    static_assert(inputs <= ElementwiseProblem::kMostInputs);           \
    if constexpr (kComputesIn<Value, functors::name, Domain::domain>) { \
      body(functors::name(), std::make_index_sequence<inputs>());       \
    }                                                                   \
    return;
  switch (functor) { FOOTHILL_ELEMENTWISE_FUNCTORS(FOOTHILL_CASE) }  // NOLINT(bugprone-branch-clone)
#undef FOOTHILL_CASE
}

// Calls body(Value()) with the type that a problem's `promoted` is computed in.
template <class Body>
auto WithValueType(DType promoted, const Body& body) {
  if (promoted == DType::kFloat64) return body(double());
  return IsFloat(promoted) ? body(float()) : body(Integer());
}

}  // namespace foothill
