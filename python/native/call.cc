#include "call.h"

#include <array>
#include <bit>
#include <functional>
#include <string>

#include "core/error.h"
#include "runtime/backends.h"
#include "torch_threads.h"

namespace foothill::python {
namespace {

DType TypeOfArray(const Array& array, std::string_view name) {
  using Code = nb::dlpack::dtype_code;
  using enum DType;
  static constexpr auto kTypes = std::to_array<std::tuple<Code, int, DType>>({
      {Code::Bfloat, 16, kBfloat16},
      {Code::Float, 16, kFloat16},
      {Code::Float, 32, kFloat32},
      {Code::Float, 64, kFloat64},
      {Code::Bool, 8, kBool},
      {Code::Int, 8, kInt8},
      {Code::Int, 16, kInt16},
      {Code::Int, 32, kInt32},
      {Code::Int, 64, kInt64},
      {Code::UInt, 8, kUint8},
      {Code::UInt, 16, kUint16},
      {Code::UInt, 32, kUint32},
      {Code::UInt, 64, kUint64},
      {Code::Complex, 32, kComplex32},
      {Code::Complex, 64, kComplex64},
      {Code::Complex, 128, kComplex128},
      {Code::Float8_E4M3FN, 8, kFloat8E4M3},
      {Code::Float8_E5M2, 8, kFloat8E5M2},
  });
  for (const auto& [code, bits, type] : kTypes) {
    if (array.dtype() == nb::dlpack::dtype{static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1}) return type;
  }
  Refuse("{} has an element type that no operator takes", name);
}

constexpr int kHost = -1;

std::string NameOfDevice(int device) { return device == kHost ? "the CPU" : fmt::format("cuda:{}", device); }

}  // namespace

Call::Call(std::string_view name, const Place& place, bool ascend)
    : threads_(std::get<0>(place)),
      gpu_(std::get<1>(place)),
      policy_(ascend ? Policy::FromSettings(name) : Policy{.call = name}),
      backend_(GetBackend(gpu_ ? BackendKind::kCuda : BackendKind::kCpu)) {}

TensorView Call::View(const Array& array, std::string_view name) const {
  const int device = array.device_type() == nb::device::cuda::value ? array.device_id() : kHost;
  if (const int expected = gpu_ ? std::get<0>(*gpu_) : kHost; device != expected) {
    Refuse("{} is on {}, expected {}", name, NameOfDevice(device), NameOfDevice(expected));
  }
  TensorView view{static_cast<std::byte*>(const_cast<void*>(array.data())),
                  TypeOfArray(array, name),
                  {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                  {array.stride_ptr(), array.stride_ptr() + array.ndim()}};
  CheckAddressable(view, name);
  return view;
}

std::optional<TensorView> Call::View(const OptionalArray& array, std::string_view name) const {
  return array ? std::optional(View(*array, name)) : std::nullopt;
}

void Call::Run(const Plan& plan) const {
  QueueOptions options;
  options.device = device();
  options.threads = threads_;
  if (gpu_) options.cuda_stream = std::bit_cast<void*>(std::get<1>(*gpu_));
  if (threads_ > 1 && HasTorchThreads()) options.team = std::bind_front(RunOnTorchThreads, threads_);

  // On a GPU this is freed while work is queued, which is safe: PyTorch reuses memory only in the stream's order.
  Array workspace;
  if (plan.workspace_bytes > 0) {
    workspace = nb::cast<Array>(gpu_ ? std::get<2>(*gpu_)(plan.workspace_bytes)
                                     : nb::module_::import_("numpy").attr("empty")(plan.workspace_bytes, "uint8"));
  }
  const nb::gil_scoped_release unlocked;
  foothill::Run(plan, const_cast<void*>(workspace.data()), *backend_.CreateQueue(options));
}

}  // namespace foothill::python
