// What every binding does: arrays in through DLPack, then one plan run where they live.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

#include "core/policy.h"
#include "ops/plan.h"

namespace foothill::python {

namespace nb = nanobind;

// Outputs too: the package allocates them itself.
using Array = nb::ndarray<nb::ro>;
using OptionalArray = std::optional<Array>;

// The GPU's index, the caller's stream on it, and a function from a byte count to a tensor that is safe to use there.
using Gpu = std::tuple<int, uintptr_t, nb::callable>;

// PyTorch's thread count, or 0 for the library's own pool; and the GPU, if the arrays are on one.
using Place = std::tuple<int, std::optional<Gpu>>;

class Call {
 public:
  // `ascend` applies the rules of the CANN interfaces. Without it, extensions are on and nothing warns.
  Call(std::string_view name, const Place& place, bool ascend);

  const Policy& policy() const { return policy_; }
  Backend& backend() const { return backend_; }
  int device() const { return gpu_ ? std::get<0>(*gpu_) : 0; }

  // Refuses an array that is not at this call's place.
  TensorView View(const Array& array, std::string_view name) const;
  std::optional<TensorView> View(const OptionalArray& array, std::string_view name) const;

  // Without the GIL. On a GPU, the work is only queued.
  void Run(const Plan& plan) const;

 private:
  int threads_;
  const std::optional<Gpu>& gpu_;
  Policy policy_;
  Backend& backend_;
};

void BindAttention(nb::module_& module);
void BindExperts(nb::module_& module);
void BindSelfAttention(nb::module_& module);
void BindSlice(nb::module_& module);

}  // namespace foothill::python
