#include "torch_threads.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <exception>

namespace foothill::python {
namespace {

std::atomic<bool> forked_since_import = false;

// What GCC makes of `#pragma omp parallel`. LLVM's and Intel's runtimes have it too. It is looked up through PyTorch,
// as linking one would load a second runtime.
using GompParallel = void (*)(void (*function)(void*), void* data, unsigned threads, unsigned flags);

GompParallel TorchParallel() {
  static const auto parallel = [] {
    void* torch = dlopen("libtorch_cpu.so", RTLD_NOLOAD | RTLD_LAZY);
    return reinterpret_cast<GompParallel>(torch == nullptr ? nullptr : dlsym(torch, "GOMP_parallel"));
  }();
  return parallel;
}

struct ParallelRegion {
  FunctionRef<void()> body;
  std::atomic<int> places;
  std::atomic<bool> failed;
  std::exception_ptr failure;

  static void Enter(void* data) {
    auto& region = *static_cast<ParallelRegion*>(data);
    try {
      if (region.places-- > 0) region.body();
    } catch (...) {
      if (!region.failed.exchange(true)) region.failure = std::current_exception();
    }
  }
};

}  // namespace

void WatchForForks() {
  pthread_atfork(nullptr, nullptr, [] { forked_since_import = true; });
}

bool HasTorchThreads() { return !forked_since_import && TorchParallel() != nullptr; }

void RunOnTorchThreads(int team, int threads, FunctionRef<void()> body) {
  ParallelRegion region{body, threads, false, nullptr};
  // The whole team, because GNU's runtime ends the threads that a smaller region leaves out.
  TorchParallel()(ParallelRegion::Enter, &region, team, 0);
  if (region.failure) std::rethrow_exception(region.failure);
}

}  // namespace foothill::python
