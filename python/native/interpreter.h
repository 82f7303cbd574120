// How a call lives beside Python's threads and signal handlers.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <future>

namespace foothill::python {

// Gives up the GIL for its lifetime.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { TakeGil(); }

  // Runs Python's signal handlers until `work` is ready. Returns early with what one of them raises, and otherwise
  // null.
  template <class T>
  std::exception_ptr HandleSignalsUntil(const std::future<T>& work) {
    std::exception_ptr raised;
    while (!raised && work.wait_for(kSignalInterval) != std::future_status::ready) raised = HandleSignals();
    return raised;
  }

 private:
  static constexpr std::chrono::milliseconds kSignalInterval{50};

  void TakeGil();
  std::exception_ptr HandleSignals();

  PyThreadState* state_;
};

// The only thread on which Python runs signal handlers.
bool IsMainThread();

// An exiting Python ends a daemon thread by unwinding it when it asks for the GIL, which C++ frames turn into an abort.
// WithoutGil puts such a thread to sleep. After this call, so do the frames of PyTorch that an operator runs through.
void ParkDaemonThreadsAtExit();

}  // namespace foothill::python
