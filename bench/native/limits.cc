// The machine's limits, on plain threads that start together.
#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "core/function_ref.h"
#include "limit_kernels.h"

namespace foothill::cpu {
namespace {

constexpr std::array kMultipliers = {FOOTHILL_ALL_TARGETS(FOOTHILL_KERNEL_ADDRESS, MultiplyInRegisters)};
constexpr std::array kTiles = {FOOTHILL_ALL_TARGETS(FOOTHILL_KERNEL_ADDRESS, MultiplyInCache)};
constexpr std::array kReaders = {FOOTHILL_ALL_TARGETS(FOOTHILL_KERNEL_ADDRESS, ReadAll)};

// Linux starts new threads on one core when the others were busy a moment ago, which would lower the limit.
void MoveToOwnCore(int thread) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  int skipped = thread % CPU_COUNT(&cores);
  int core = 0;
  while (!CPU_ISSET(core, &cores) || skipped-- > 0) ++core;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

// The sum of the threads' own rates, so that starting and joining them cannot lower the limit.
double TotalRate(int threads, FunctionRef<double(int)> work) {
  std::vector<double> rates(threads);
  std::atomic<int> ready = 0;
  {
    std::vector<std::jthread> team;
    team.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      team.emplace_back([&, thread] {
        MoveToOwnCore(thread);
        ++ready;
        while (ready < threads) std::this_thread::yield();
        const auto start = std::chrono::steady_clock::now();
        const double amount = work(thread);
        rates[thread] = amount / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      });
    }
  }
  double total = 0;
  for (const double rate : rates) total += rate;
  return total;
}

}  // namespace

// Operations per second with the instruction that Foothill uses for this aclDataType.
extern "C" double PeakRate(int type, int threads) {
  const auto multiply = kMultipliers[TargetFor(static_cast<DType>(type)).index];
  return TotalRate(threads, [&](int /*thread*/) { return multiply(6'000'000); });
}

// Operations per second of one tile with nothing round it: no packing, no softmax and no miss.
extern "C" double TileRate(int type, int threads) {
  const auto multiply = kTiles[TargetFor(static_cast<DType>(type)).index];
  return TotalRate(threads, [&](int /*thread*/) { return multiply(3'000'000); });
}

// Bytes per second.
extern "C" double ReadRate(const std::byte* data, int64_t bytes, int threads) {
  const int64_t share = bytes / threads / 4096 * 4096;
  return TotalRate(threads, [&](int thread) {
    kReaders[VectorTarget().index](data + thread * share, share);
    return static_cast<double>(share);
  });
}

}  // namespace foothill::cpu
