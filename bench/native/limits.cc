// The machine's limits.
#include <array>
#include <vector>

#include "core/function_ref.h"
#include "each_core.h"
#include "limit_kernels.h"

namespace foothill::cpu {
namespace {

constexpr std::array kMultipliers = {FOOTHILL_ALL_TARGETS(FOOTHILL_KERNEL_ADDRESS, MultiplyInRegisters)};
constexpr std::array kTiles = {FOOTHILL_ALL_TARGETS(FOOTHILL_KERNEL_ADDRESS, MultiplyInCache)};
constexpr std::array kReaders = {FOOTHILL_ALL_TARGETS(FOOTHILL_KERNEL_ADDRESS, ReadAll)};

// The sum of the threads' own rates.
double TotalRate(int threads, FunctionRef<double(int)> work) {
  std::vector<double> amounts(threads);
  const std::vector<double> seconds = SecondsOnEachCore(threads, [&](int thread) { amounts[thread] = work(thread); });
  double total = 0;
  for (int thread = 0; thread < threads; ++thread) total += amounts[thread] / seconds[thread];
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
