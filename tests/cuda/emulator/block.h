// Runs a kernel's blocks one after another, with each thread as a fiber.
//
// A warp's lanes take turns from one warp-wide instruction to the next, and a warp runs until it must wait. The next
// to run is the first or the last that can. That is as far apart as CUDA lets threads drift, so a missing barrier gives
// a wrong result. A number in FOOTHILL_EMULATED_SCHEDULE, which each grid reads anew, shuffles the blocks and gives the
// warps other turns.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "core/function_ref.h"

namespace emulator {

inline constexpr unsigned kLanes = 32;
inline constexpr unsigned kMostThreads = 384;
inline constexpr int kNanByte = 0xFF;

// Ends the process, for what CUDA leaves undefined or refuses.
[[noreturn, gnu::visibility("default")]] void Misuse(const char* what);

// One grid at a time. Shared memory starts full of NaNs.
void RunGrid(unsigned blocks, unsigned threads, size_t shared_bytes, const std::function<void()>& thread);

// The rest is for the thread that is running.
struct Index {
  unsigned x;
};
extern Index threadIdx;
extern Index blockIdx;
extern Index gridDim;
extern std::byte* shared_memory;

// For a whole warp. Other warps may run first, even if it is ready at once.
void WaitUntil(foothill::FunctionRef<bool()> ready);

// bar.sync, or bar.arrive.
void NamedBarrier(int id, unsigned threads, bool wait);
// Barrier 0, for the whole block. Returns whether any thread voted.
bool Barrier(bool vote);

enum class Instruction : uint8_t {
  kWait,
  kExit,
  kSyncWarp,
  kShuffle,
  kButterfly,
  kVote,
  kElect,
  kLoadMatrices,
  kStoreMatrices,
  kMma
};

// What the lanes bring to a warp-wide instruction.
struct Operands {
  std::array<uint32_t, 32> words;
  std::array<std::array<uint16_t, 8>, 32> rows;
  std::array<std::array<float, 16>, 16> a;
  std::array<std::array<float, 16>, 8> b_columns;
};

// A lane writes its part to NextOperands(). Meet returns the same object, once all 32 lanes have done so.
Operands& NextOperands();
const Operands& Meet(Instruction instruction);

const std::array<uint32_t, 32>& Exchange(Instruction instruction, uint32_t word);
uint32_t Ballot(bool vote);

// An asynchronous copy lands only when its thread waits for it, and until then its target holds NaNs.
using Sixteen = std::array<std::byte, 16>;
void StartCopy(void* to, const Sixteen& bytes);
void FinishCopies();

}  // namespace emulator
