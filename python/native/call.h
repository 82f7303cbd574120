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

#include "core/vocabulary.h"
#include "ops/plan_builder.h"

template <>
struct nanobind::detail::type_caster<foothill::Dims> : list_caster<foothill::Dims, int64_t> {};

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

inline constexpr std::string_view kPythonNames =
    "query=q,key=k,value=v,attentionOut=out,softmaxLse=lse,blockSparseMask=block_mask,blockShape=block_shape,"
    "attenMask=hide,pseShift=bias,actualSeqLengths=q_lengths,actualSeqLengthsKv=kv_lengths,blockTable=block_table,"
    "blockSize=the page size,numKeyValueHeads=the key heads,self=x,ellipsisMask=ellipsis_mask,"
    "shrinkAxisMask=shrink_axis_mask,groupEp=ep,groupTp=tp,epWorldSize=the size of ep,null=None,"
    "FLOAT=float32,FLOAT16=float16,BF16=bfloat16,DOUBLE=float64,BOOL=bool,INT8=int8,INT16=int16,INT32=int32,"
    "INT64=int64,UINT8=uint8,UINT16=uint16,UINT32=uint32,UINT64=uint64,COMPLEX32=complex32,COMPLEX64=complex64,"
    "COMPLEX128=complex128,FLOAT8_E5M2=float8_e5m2,FLOAT8_E4M3FN=float8_e4m3fn";

class Call : public PlanBuilder {
 public:
  // `ascend` applies the rules of the CANN interfaces. Without it, extensions are on, nothing warns, and messages use
  // Python's names, after `own_names`.
  Call(std::string_view name, const Place& place, bool ascend, std::string_view own_names = {});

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
  const std::string_view python_names_;
  const std::string_view own_names_;
  const Vocabulary python_vocabulary_{python_names_};
  const Vocabulary own_vocabulary_{own_names_};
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
