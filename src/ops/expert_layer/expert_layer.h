// The two halves of a mixture-of-experts layer, each fused with its communication.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/export.h"
#include "core/policy.h"
#include "core/tensor_view.h"
#include "ops/plan_builder.h"

namespace foothill {

// What the two operators share, unchecked. Null pointers are empty optionals.
struct ExpertArguments {
  std::optional<TensorView> x;
  std::optional<TensorView> weight;
  std::optional<TensorView> bias;
  std::optional<std::string_view> group_ep;  // Communicator names
  std::optional<std::string_view> group_tp;
  std::optional<int> device;  // of this rank; needed where several ranks are in this process
  int64_t ep = 0;
  int64_t tp = 0;
  int64_t shard_type = 0;
  std::optional<TensorView> output;
};

// Every view must have passed CheckAddressable. The plans' work waits for the peers.
FOOTHILL_PRIVATE void PlanAllToAllAllGatherBatchMatMul(const ExpertArguments& arguments, int64_t act_type,
                                                       const std::optional<TensorView>& gathered,
                                                       const std::optional<TensorView>& preactivation,
                                                       PlanBuilder& builder);

FOOTHILL_PRIVATE void PlanBatchMatMulReduceScatterAllToAll(const ExpertArguments& arguments, PlanBuilder& builder);

}  // namespace foothill
