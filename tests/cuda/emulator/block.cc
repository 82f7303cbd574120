// Built without sanitizers, which know nothing of these stacks and would make the switches several times slower.
#include "emulator/block.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace emulator {

Index threadIdx;
Index blockIdx;
Index gridDim;
std::byte* shared_memory;

namespace {

namespace context = boost::context;

constexpr unsigned kLanes = 32;
constexpr unsigned kMostThreads = 256;
constexpr int kNanByte = 0xFF;

struct Thread {
  context::fiber fiber;
  Instruction waits_at = Instruction::kExit;
  std::vector<std::pair<void*, Sixteen>> copies;
};

// Fibers are made once, and run one thread after another.
struct Machine {
  std::array<Thread, kMostThreads> threads;
  context::fiber scheduler;
  const std::function<void()>* body = nullptr;
  // Lane 0 writes the next instruction's operands while the others still read the last one's.
  std::array<Operands, 2> operands;
  unsigned round = 0;
  bool voting = false;
  bool voted = false;
};

Machine& machine = *new Machine;

void WaitAt(Instruction instruction) {
  machine.threads[threadIdx.x].waits_at = instruction;
  machine.scheduler = std::move(machine.scheduler).resume();
}

context::fiber RunThreads(context::fiber&& scheduler) {
  machine.scheduler = std::move(scheduler);
  while (true) {
    (*machine.body)();
    if (!machine.threads[threadIdx.x].copies.empty()) Misuse("a thread ended with an asynchronous copy under way");
    WaitAt(Instruction::kExit);
  }
}

// Returns kBarrier or kExit.
Instruction RunWarp(unsigned warp) {
  const std::span lanes = std::span(machine.threads).subspan(warp * kLanes, kLanes);
  while (true) {
    ++machine.round;
    threadIdx.x = warp * kLanes;
    for (Thread& lane : lanes) {
      lane.fiber = std::move(lane.fiber).resume();
      if (lane.waits_at != lanes[0].waits_at) Misuse("the lanes of a warp reached different instructions");
      ++threadIdx.x;
    }
    if (lanes[0].waits_at <= Instruction::kExit) return lanes[0].waits_at;
  }
}

// Each order of the warps hides the races that the other shows.
void RunBlock(unsigned warps, bool backwards) {
  for (unsigned waiting = warps; waiting > 0;) {
    machine.voted = std::exchange(machine.voting, false);
    waiting = 0;
    for (unsigned place = 0; place < warps; ++place) {
      if (RunWarp(backwards ? warps - 1 - place : place) == Instruction::kBarrier) ++waiting;
    }
    if (waiting != 0 && waiting != warps) Misuse("some warps ended while others waited at a barrier");
  }
}

}  // namespace

void Misuse(const char* what) {
  std::fprintf(stderr, "emulated GPU: %s\n", what);
  std::abort();
}

void RunGrid(unsigned blocks, unsigned threads, size_t shared_bytes, const std::function<void()>& thread) {
  if (threads == 0 || threads % kLanes != 0 || threads > kMostThreads) Misuse("a block is not 1 to 8 whole warps");
  for (Thread& each : std::span(machine.threads).first(threads)) {
    if (!each.fiber) each.fiber = {std::allocator_arg, context::protected_fixedsize_stack(128 << 10), RunThreads};
  }
  constexpr std::align_val_t kAlignment{128};
  shared_memory = static_cast<std::byte*>(operator new(shared_bytes, kAlignment));
  machine.body = &thread;
  gridDim.x = blocks;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    std::memset(shared_memory, kNanByte, shared_bytes);
    RunBlock(threads / kLanes, blockIdx.x % 2 == 1);
  }
  operator delete(shared_memory, kAlignment);
}

bool Barrier(bool vote) {
  machine.voting = machine.voting || vote;
  WaitAt(Instruction::kBarrier);
  return machine.voted;
}

Operands& NextOperands() { return machine.operands[machine.round % 2]; }

const Operands& Meet(Instruction instruction) {
  const Operands& operands = NextOperands();
  WaitAt(instruction);
  return operands;
}

const std::array<uint32_t, 32>& Exchange(Instruction instruction, uint32_t word) {
  NextOperands().words[threadIdx.x % kLanes] = word;
  return Meet(instruction).words;
}

uint32_t Ballot(bool vote) {
  uint32_t votes = 0;
  for (const uint32_t bit : Exchange(Instruction::kVote, vote ? 1U << threadIdx.x % kLanes : 0)) votes |= bit;
  return votes;
}

void StartCopy(void* to, const Sixteen& bytes) {
  std::memset(to, kNanByte, bytes.size());
  machine.threads[threadIdx.x].copies.emplace_back(to, bytes);
}

void FinishCopies() {
  auto& copies = machine.threads[threadIdx.x].copies;
  for (const auto& [to, bytes] : copies) std::memcpy(to, bytes.data(), bytes.size());
  copies.clear();
}

}  // namespace emulator
