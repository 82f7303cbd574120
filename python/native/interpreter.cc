#include "interpreter.h"

#include <unistd.h>

namespace foothill::python {
namespace {

[[noreturn]] void Park() {
  while (true) pause();
}

}  // namespace

void WithoutGil::TakeGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    Park();
  }
}

std::exception_ptr WithoutGil::HandleSignals() {
  TakeGil();
  std::exception_ptr raised = PyErr_CheckSignals() == 0 ? nullptr : std::make_exception_ptr(nanobind::python_error());
  state_ = PyEval_SaveThread();
  return raised;
}

bool IsMainThread() { return gettid() == getpid(); }

void ParkDaemonThreadsAtExit() {
  static const std::terminate_handler previous = std::set_terminate([] {
    // That unwinding is no C++ exception. Python counts as uninitialised from the moment that it starts to end threads.
    if (Py_IsInitialized() == 0 && !IsMainThread() && !std::current_exception()) Park();
    previous();
  });
}

}  // namespace foothill::python
