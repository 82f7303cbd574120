// A team is the threads that share a row: one thread, a warp or a block. The shape decides which, so results never
// vary.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "backend/cuda/gpu_stream.h"
#include "backend/cuda/tile/runs.cuh"
#include "core/arithmetic.h"
#include "core/problems/rows.h"

namespace foothill::cuda {

// The elements that a member takes at a time.
inline constexpr int kRowRun = 8;

// With `enough` rows side by side, a thread for each makes a warp's accesses neighbours.
inline int TeamSizeFor(const Rows& rows, const RowOperand& operand, int64_t enough = 1024) {
  if (rows.length() <= 2 * kRowRun || (rows.count() >= enough && rows.LieSideBySide(operand))) return 1;
  return rows.length() <= 4 * kRowRun * kWarpSize ? kWarpSize : kRunThreads;
}

// All members must call Merged and Scanned together.
class Team {
 public:
  static constexpr int kWarps = kRunThreads / kWarpSize;
  static constexpr int kSharedBytes = kWarps * 16;

  FOOTHILL_DEVICE explicit Team(int size) : size_(size), member_(Thread() & (size - 1)) {}

  FOOTHILL_DEVICE int size() const { return size_; }
  FOOTHILL_DEVICE int member() const { return member_; }

  // Calls visit(unit) for this team's share of [0, units).
  template <class Visit>
  FOOTHILL_DEVICE void ForEachUnit(int64_t units, const Visit& visit) const {
    const int64_t teams = kRunThreads / size_;
    for (int64_t unit = Block() * teams + Thread() / size_; unit < units; unit += gridDim.x * teams) visit(unit);
  }

  // Calls visit(first column) for this member's runs of [first, end). They are the same in every pass.
  template <class Visit>
  FOOTHILL_DEVICE void ForEachRun(int64_t first, int64_t end, const Visit& visit) const {
    for (int64_t column = first + member_ * kRowRun; column < end; column += size_ * kRowRun) visit(column);
  }

  template <class T>
  struct Prefix {
    T before;  // of the members before this one
    T total;
  };

  // `merge` is commutative, and `none` changes nothing in it.
  template <class T, class Merge>
  FOOTHILL_DEVICE Prefix<T> Scanned(T value, T none, const Merge& merge) const {
    static_assert(kWarps * sizeof(T) <= kSharedBytes);
    Prefix<T> prefix{none, value};
    if (size_ == 1) return prefix;
    FOOTHILL_UNROLLED
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const T other = FromLaneAt(distance, prefix.total);
      if ((Lane() & distance) != 0) prefix.before = merge(other, prefix.before);
      prefix.total = merge(prefix.total, other);
    }
    if (size_ == kWarpSize) return prefix;

    auto* totals = reinterpret_cast<T*>(ptx::SharedMemory());
    if (Lane() == 0) totals[Warp()] = prefix.total;
    __syncthreads();
    prefix.total = none;
    for (int warp = 0; warp < kWarps; ++warp) {
      if (warp == Warp()) prefix.before = merge(prefix.total, prefix.before);
      prefix.total = merge(prefix.total, totals[warp]);
    }
    __syncthreads();  // before the next call writes them again
    return prefix;
  }

  template <class T, class Merge>
  FOOTHILL_DEVICE T Merged(T value, T none, const Merge& merge) const {
    return Scanned(value, none, merge).total;
  }

  FOOTHILL_DEVICE float Sum(float value) const {
    return Merged(value, 0.0F, [](float a, float b) { return a + b; });
  }

 private:
  template <class T>
  static FOOTHILL_DEVICE T FromLaneAt(int distance, T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a float
    auto words = std::bit_cast<std::array<float, sizeof(T) / sizeof(float)>>(value);
    FOOTHILL_UNROLLED
    for (size_t word = 0; word < words.size(); ++word) words[word] = __shfl_xor_sync(kAllLanes, words[word], distance);
    return std::bit_cast<T>(words);
  }

  int size_;
  int member_;
};

template <class Work>
struct ForTeams {
  Work work;
  int team_size;
};

// For at least one unit.
template <class Work>
void LaunchTeams(void (*kernel)(ForTeams<Work>), const Work& work, int64_t units, int team_size,
                 const GpuStream& stream) {
  const Grid grid{std::min<int64_t>(CeilDiv(units, kRunThreads / team_size), 1 << 20), kRunThreads,
                  team_size > kWarpSize ? Team::kSharedBytes : 0};
  Check(Launch(kernel, grid, stream.handle, ForTeams<Work>{work, team_size}), "launch an operator on rows");
}

}  // namespace foothill::cuda
