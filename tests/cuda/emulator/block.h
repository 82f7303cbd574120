// Runs a kernel's blocks one after another, with each thread as a fiber.
//
// A warp's lanes take turns from one warp-wide instruction to the next, and a warp runs all the way to a barrier before
// another starts. That is as far apart as CUDA lets threads drift, so a missing barrier gives a wrong result.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace emulator {

// Ends the process, for what CUDA leaves undefined or refuses.
[[noreturn]] void Misuse(const char* what);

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

// Returns whether any thread of the block voted.
bool Barrier(bool vote);

enum class Instruction : uint8_t { kBarrier, kExit, kSyncWarp, kShuffle, kButterfly, kVote, kLoadMatrices, kMma };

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
