// Calls any row of the elementwise table through its public header.
#pragma once

#include <array>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "aclnnop_headers.h"
#include "core/elementwise_table.h"

namespace foothill::test {

struct ElementwiseDoors {
  const ElementwiseRow* row;
  // There is a handle, an aclTensor or an aclScalar, for each of the row's parameters. A mode's points to an int64_t.
  aclnnStatus (*plan)(std::span<void* const> handles, uint64_t* workspace_size, aclOpExecutor** executor);
  aclnnStatus (*launch)(void* workspace, uint64_t workspace_size, aclOpExecutor* executor, aclrtStream stream);
};

template <class Parameter>
Parameter ParameterFrom(void* handle) {
  if constexpr (std::is_integral_v<Parameter>) {
    return static_cast<Parameter>(*static_cast<const int64_t*>(handle));
  } else {
    return static_cast<Parameter>(handle);
  }
}

template <class... Parameters>
aclnnStatus PlanWithHandles(aclnnStatus (*plan)(Parameters...), std::span<void* const> handles,
                            uint64_t* workspace_size, aclOpExecutor** executor) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return plan(ParameterFrom<std::tuple_element_t<kIndex, std::tuple<Parameters...>>>(handles[kIndex])...,
                workspace_size, executor);
  }(std::make_index_sequence<sizeof...(Parameters) - 2>());
}

#define FOOTHILL_DOORS_OF_ROW(name, ...)                                                                           \
  ElementwiseDoors{&RowOf(ElementwiseOperator::k##name),                                                           \
                   [](auto... arguments) { return PlanWithHandles(aclnn##name##GetWorkspaceSize, arguments...); }, \
                   aclnn##name},
inline const std::array kElementwiseDoors = {FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_DOORS_OF_ROW)};
#undef FOOTHILL_DOORS_OF_ROW

}  // namespace foothill::test
