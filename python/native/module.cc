// foothill._native. The package's Python files are the interface, and _native.pyi describes this one.
#include "call.h"
#include "core/error.h"
#include "foothill/foothill.h"
#include "interpreter.h"
#include "runtime/backends.h"
#include "torch_threads.h"

namespace foothill::python {
namespace {

PyObject* ExceptionFor(Fault fault, PyObject* refusal) {
  switch (fault) {
    case Fault::kNullArgument:
    case Fault::kInvalidArgument:
    case Fault::kOutOfRange: return refusal;
    case Fault::kUnsupported: return PyExc_NotImplementedError;
    case Fault::kOutOfMemory: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
  }
}

void TranslateError(const std::exception_ptr& thrown, void* refusal) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(ExceptionFor(error.fault(), static_cast<PyObject*>(refusal)), error.what());
  }
}

nb::dict KernelNames(bool cuda) {
  Backend& backend = GetBackend(cuda ? BackendKind::kCuda : BackendKind::kCpu);
  nb::dict names;
  names["bf16"] = backend.KernelName(DType::kBfloat16);
  names["fp16"] = backend.KernelName(DType::kFloat16);
  names["fp32"] = backend.KernelName(DType::kFloat32);
  return names;
}

std::tuple<std::string_view, int, int> BackendDevicesAndThreads() {
  const Settings& settings = GetSettings();
  return {settings.backend == BackendKind::kCuda ? "cuda" : "cpu", settings.devices, settings.threads};
}

}  // namespace
}  // namespace foothill::python

NB_MODULE(_native, module) {
  using namespace foothill::python;
  // Python code expects the first base for a bad argument, and code written for torch_npu the second.
  const nb::tuple bases = nb::make_tuple(nb::handle(PyExc_ValueError), nb::handle(PyExc_RuntimeError));
  PyObject* const refusal = PyErr_NewException("foothill._native.ArgumentError", bases.ptr(), nullptr);
  if (refusal == nullptr) throw nb::python_error();
  module.attr("ArgumentError") = nb::handle(refusal);
  nb::register_exception_translator(TranslateError, refusal);
  WatchForForks();
  ParkDaemonThreadsAtExit();
  nb::set_leak_warnings(false);  // a daemon thread that is inside a call at exit still holds its function
  module.attr("version") = foothillGetVersion();
  module.def("kernel_names", KernelNames);
  module.def("settings", BackendDevicesAndThreads);
  BindAttention(module);
  BindExperts(module);
  BindSelfAttention(module);
  BindSlice(module);
}
