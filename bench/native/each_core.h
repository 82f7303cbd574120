#pragma once

#include <sched.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace foothill {

inline double SecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Linux starts new threads on one core when the others were busy a moment ago, which would lower the limit.
inline void MoveToOwnCore(int thread) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  int skipped = thread % CPU_COUNT(&cores);
  int core = 0;
  while (!CPU_ISSET(core, &cores) || skipped-- > 0) ++core;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

// Each thread's own time for work(thread). They start together, and starting and joining them is not counted.
std::vector<double> SecondsOnEachCore(int threads, const auto& work) {
  std::vector<double> seconds(threads);
  std::atomic<int> ready = 0;
  std::vector<std::jthread> team;
  team.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    team.emplace_back([&, thread] {
      MoveToOwnCore(thread);
      ++ready;
      while (ready < threads) std::this_thread::yield();
      const auto start = std::chrono::steady_clock::now();
      work(thread);
      seconds[thread] = SecondsSince(start);
    });
  }
  team.clear();
  return seconds;
}

}  // namespace foothill
