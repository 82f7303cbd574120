// What every binding does: arrays in through DLPack, then one plan run where they live.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <tuple>

#include "ops/plan_builder.h"

namespace foothill::python {

namespace nb = nanobind;

// Outputs too: the package allocates them itself.
using Array = nb::ndarray<nb::ro>;
using OptionalArray = std::optional<Array>;

// The GPU's index, the caller's stream on it, and a function from a byte count to a tensor that is safe to use there.
using Gpu = std::tuple<int, uintptr_t, nb::callable>;

// PyTorch's thread count, or 0 for the library's own pool; and the GPU, if the arrays are on one.
using Place = std::tuple<int, std::optional<Gpu>>;

// In multiply-adds: what it costs to read or write an element of a large array.
inline constexpr double kWorkPerElement = 32;

class Call : public PlanBuilder {
 public:
  // `ascend` applies the rules of the CANN interfaces. Without it, extensions are on and nothing warns.
  Call(std::string_view name, const Place& place, bool ascend);

  int device() const { return gpu_ ? std::get<0>(*gpu_) : 0; }

  // Declares an operand. Refuses an array that is not at this call's place.
  TensorView Tensor(const Array& array, std::string_view name, Usage usage = Usage::kRead);
  std::optional<TensorView> Tensor(const OptionalArray& array, std::string_view name, Usage usage = Usage::kRead);

  // For an array that planning reads.
  static TensorView HostView(const Array& array, std::string_view name);

  // Runs the plan without the GIL. On a GPU, the work is only queued. `most_work` bounds it, in multiply-adds or their
  // like: if that is much, Python's signal handlers run meanwhile, and one that raises stops the call.
  void Run(double most_work);
  static constexpr double kWaitsForPeers = std::numeric_limits<double>::infinity();

 private:
  int threads_;
  const std::optional<Gpu>& gpu_;
};

// The `most_work` of attention: two products of each query with `keys` keys. Narrow heads and few queries cost more
// than their products, in the softmax and in reading.
double AttentionWork(const Array& query, int64_t keys, const Array& key);

void BindAttention(nb::module_& module);
void BindExperts(nb::module_& module);
void BindSelfAttention(nb::module_& module);
void BindSlice(nb::module_& module);

}  // namespace foothill::python
