// foothill._native: arrays in through DLPack, one planned call down. The package's Python files are the interface.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "core/error.h"
#include "foothill/foothill.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"
#include "runtime/backends.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace foothill {
namespace {

using InputArray = nb::ndarray<nb::ro>;
using OutputArray = nb::ndarray<>;

DType TypeOf(nb::dlpack::dtype type, std::string_view name) {
  using Code = nb::dlpack::dtype_code;
  const auto is = [&](Code code, int bits) { return type.code == static_cast<uint8_t>(code) && type.bits == bits; };
  if (is(Code::Bfloat, 16)) return DType::kBfloat16;
  if (is(Code::Float, 16)) return DType::kFloat16;
  if (is(Code::Float, 32)) return DType::kFloat32;
  if (is(Code::Float, 64)) return DType::kFloat64;
  if (is(Code::Bool, 8)) return DType::kBool;
  if (is(Code::Int, 8)) return DType::kInt8;
  if (is(Code::Int, 32)) return DType::kInt32;
  if (is(Code::Int, 64)) return DType::kInt64;
  if (is(Code::UInt, 8)) return DType::kUint8;
  Refuse("{} has an element type that no operator takes", name);
}

template <class Array>
TensorView ViewOf(const Array& array, std::string_view name) {
  if (array.device_type() != nb::device::cpu::value) Refuse("{} is not in CPU memory", name);
  TensorView view{static_cast<std::byte*>(const_cast<void*>(static_cast<const void*>(array.data()))),
                  TypeOf(array.dtype(), name),
                  {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                  {array.stride_ptr(), array.stride_ptr() + array.ndim()}};
  CheckAddressable(view, name);
  return view;
}

template <class Array>
std::optional<TensorView> ViewOf(const std::optional<Array>& array, std::string_view name) {
  return array ? std::optional(ViewOf(*array, name)) : std::nullopt;
}

void BlockSparseAttention(const InputArray& query, const InputArray& key, const InputArray& value,
                          const std::optional<InputArray>& block_mask, const Dims& block_shape,
                          const std::optional<Dims>& query_lengths, const std::optional<Dims>& key_lengths,
                          std::string_view layout, int64_t kv_heads, double scale, const OutputArray& output,
                          const std::optional<OutputArray>& lse, int threads) {
  const BlockSparseAttentionArguments arguments{
      .query = ViewOf(query, "query"),
      .key = ViewOf(key, "key"),
      .value = ViewOf(value, "value"),
      .block_mask = ViewOf(block_mask, "block_mask"),
      .token_mask = {},
      .block_shape = block_shape,
      .query_lengths = query_lengths,
      .key_lengths = key_lengths,
      .block_table = {},
      .query_layout = layout,
      .key_layout = layout,
      .kv_heads = kv_heads,
      .scale = scale,
      .lse_flag = lse ? 1 : 0,
      .output = ViewOf(output, "out"),
      .lse = ViewOf(lse, "lse"),
  };
  const nb::gil_scoped_release unlocked;
  Backend& backend = GetBackend(BackendKind::kCpu);
  const Plan plan = PlanBlockSparseAttention(arguments, {.call = "block_sparse_attention"}, backend);
  Run(plan, nullptr, *backend.CreateQueue({.device = 0, .threads = threads, .stop = {}}));
}

void TranslateError(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    switch (error.fault()) {
      case Fault::kNullArgument:
      case Fault::kInvalidArgument: PyErr_SetString(PyExc_ValueError, error.what()); break;
      case Fault::kOutOfMemory: PyErr_SetString(PyExc_MemoryError, error.what()); break;
      default: PyErr_SetString(PyExc_RuntimeError, error.what());
    }
  }
}

}  // namespace
}  // namespace foothill

NB_MODULE(_native, module) {
  nb::register_exception_translator(foothill::TranslateError);
  module.attr("version") = foothillGetVersion();
  module.def("block_sparse_attention", foothill::BlockSparseAttention, "query"_a.noconvert(), "key"_a.noconvert(),
             "value"_a.noconvert(), "block_mask"_a.noconvert().none(), "block_shape"_a, "query_lengths"_a.none(),
             "key_lengths"_a.none(), "layout"_a, "kv_heads"_a, "scale"_a, "output"_a.noconvert(),
             "lse"_a.noconvert().none(), "threads"_a);
}
