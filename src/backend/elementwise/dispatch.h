// From an operator, known at run time, to its functor.
#pragma once

#include <type_traits>
#include <utility>

#include "backend/elementwise/functors.h"
#include "core/elementwise_table.h"
#include "core/problems/elementwise.h"

namespace foothill {

template <size_t kRow>
inline constexpr size_t kInputsOf = kElementwiseRows[kRow].inputs();

template <size_t kRow>
inline constexpr bool kComputesIntegers = kElementwiseRows[kRow].promotion != Promotion::kFloat;

template <class Value, size_t kRow, class Functor, class Body>
FOOTHILL_KERNEL_INLINE void WithFunctorOfRow(const Body& body) {
  static_assert(kInputsOf<kRow> <= ElementwiseProblem::kMostInputs);
  if constexpr (kComputesIntegers<kRow> || !std::is_same_v<Value, Integer>) {
    body(Functor(), std::make_index_sequence<kInputsOf<kRow>>());
  }
}

// Calls body(functor, the indices of its inputs), for a kernel that computes in Value: float or Integer. Rows that
// share a functor share the body's instantiation.
template <class Value, class Body>
FOOTHILL_KERNEL_INLINE void WithFunctor(ElementwiseOperator op, const Body& body) {
#define FOOTHILL_CASE(name, functor, ...) \
  case ElementwiseOperator::k##name:      \
    return WithFunctorOfRow<Value, static_cast<size_t>(ElementwiseOperator::k##name), functors::functor>(body);
  switch (op) { FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_CASE) }
#undef FOOTHILL_CASE
}

}  // namespace foothill
