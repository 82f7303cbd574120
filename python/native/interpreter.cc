#include "interpreter.h"

#include <unistd.h>

namespace foothill::python {

void WithoutGil::TakeGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is exiting, and ends this daemon thread by unwinding it. C++ frames would turn that into an abort.
    while (true) pause();
  }
}

std::exception_ptr WithoutGil::HandleSignals() {
  TakeGil();
  std::exception_ptr raised = PyErr_CheckSignals() == 0 ? nullptr : std::make_exception_ptr(nanobind::python_error());
  state_ = PyEval_SaveThread();
  return raised;
}

bool IsMainThread() { return gettid() == getpid(); }

}  // namespace foothill::python
