// What a slice is measured against, and the smallest slice from C++, where ctypes would cost more than the call.
#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#include "acl/acl.h"
#include "aclnnop/aclnn_strided_slice.h"
#include "each_core.h"

using foothill::SecondsSince;

// The slowest thread's time for one memcpy of its share.
extern "C" double MemcpySeconds(std::byte* to, const std::byte* from, int64_t bytes, int threads) {
  return std::ranges::max(foothill::SecondsOnEachCore(threads, [&](int thread) {
    const int64_t first = bytes * thread / threads;
    std::memcpy(to + first, from + first, bytes * (thread + 1) / threads - first);
  }));
}

// The mean time to wake a sleeping thread and be woken by it.
extern "C" double TwoWakeUpsSeconds(int repeats) {
  std::mutex mutex;
  std::condition_variable changed;
  int turn = 0;
  const auto play = [&](int side) {
    for (int mine = side; mine < 2 * repeats; mine += 2) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return turn == mine; });
      ++turn;
      lock.unlock();
      changed.notify_one();
    }
  };
  const std::jthread other(play, 1);
  const auto start = std::chrono::steady_clock::now();
  play(0);
  return SecondsSince(start) / repeats;
}

// The mean time of self[1:3, 1:3], with both phases and the wait. Negative if a call fails.
extern "C" double SmallSliceSeconds(const aclTensor* self, aclTensor* out, aclrtStream stream, int repeats) {
  const auto pair_of = [](int64_t value) { return aclCreateIntArray(std::array{value, value}.data(), 2); };
  const aclIntArray* ones = pair_of(1);
  const aclIntArray* threes = pair_of(3);
  bool failed = false;
  const auto start = std::chrono::steady_clock::now();
  for (int repeat = 0; repeat < repeats && !failed; ++repeat) {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    failed = aclnnStridedSliceGetWorkspaceSize(self, ones, threes, ones, 0, 0, 0, 0, 0, out, &size, &executor) != 0 ||
             aclnnStridedSlice(nullptr, size, executor, stream) != 0 || aclrtSynchronizeStream(stream) != 0;
  }
  const double seconds = SecondsSince(start) / repeats;
  aclDestroyIntArray(ones);
  aclDestroyIntArray(threes);
  return failed ? -1 : seconds;
}
