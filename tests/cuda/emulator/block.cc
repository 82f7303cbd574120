// Built without sanitizers, which know nothing of these stacks and would make the switches several times slower.
#include "emulator/block.h"

#include <algorithm>
#include <bitset>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "emulator/copy_engine.h"
#include "emulator/wgmma.h"

namespace emulator {

Index threadIdx;
Index blockIdx;
Index gridDim;
std::byte* shared_memory;

namespace {

namespace context = boost::context;

struct Thread {
  context::fiber fiber;
  Instruction waits_at = Instruction::kExit;
  std::vector<std::pair<void*, Sixteen>> copies;
};

struct WarpState {
  const foothill::FunctionRef<bool()>* ready = nullptr;  // unless it has yet to start
  bool ended = false;

  bool CanRun() const { return !ended && (ready == nullptr || (*ready)()); }
};

struct NamedBarrierState {
  std::bitset<kMostThreads> arrived;
  unsigned count = 0;
  unsigned phase = 0;
};

// Fibers are made once, and run one thread after another.
struct Machine {
  std::array<Thread, kMostThreads> threads;
  std::vector<WarpState> warps;
  std::array<NamedBarrierState, 16> barriers;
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

// Returns kWait or kExit.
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

std::optional<unsigned> NextWarp(bool backwards) {
  const auto count = static_cast<unsigned>(machine.warps.size());
  for (unsigned place = 0; place < count; ++place) {
    const unsigned warp = backwards ? count - 1 - place : place;
    if (machine.warps[warp].CanRun()) return warp;
  }
  return std::nullopt;
}

// Each order of the warps hides the races that the other shows, so a long block changes it now and then.
void RunBlock(unsigned warps, unsigned seed) {
  machine.warps.assign(warps, {});
  std::minstd_rand random(seed + 1);
  bool backwards = seed % 2 == 1;
  for (unsigned left = warps; left > 0;) {
    if (const auto warp = NextWarp(backwards)) {
      machine.warps[*warp].ended = RunWarp(*warp) == Instruction::kExit;
      if (machine.warps[*warp].ended) --left;
      if (random() % 64 == 0) backwards = !backwards;
    } else if (!LandAwaitedLoad()) {
      Misuse("every warp that is left waits for what will never come");
    }
  }
  if (std::ranges::any_of(machine.barriers, &NamedBarrierState::count))
    Misuse("a block ended inside a barrier's phase");
  EndCopyEngineBlock();
  EndWgmmaBlock();
}

}  // namespace

void Misuse(const char* what) {
  std::fprintf(stderr, "emulated GPU: %s\n", what);
  std::abort();
}

void RunGrid(unsigned blocks, unsigned threads, size_t shared_bytes, const std::function<void()>& thread) {
  if (threads == 0 || threads % kLanes != 0 || threads > kMostThreads) Misuse("a block is not 1 to 12 whole warps");
  for (Thread& each : std::span(machine.threads).first(threads)) {
    if (!each.fiber) each.fiber = {std::allocator_arg, context::protected_fixedsize_stack(128 << 10), RunThreads};
  }
  constexpr std::align_val_t kAlignment{1024};
  shared_memory = static_cast<std::byte*>(operator new(shared_bytes, kAlignment));
  machine.body = &thread;
  gridDim.x = blocks;
  const char* const setting = std::getenv("FOOTHILL_EMULATED_SCHEDULE");
  const auto schedule = static_cast<unsigned>(setting != nullptr ? std::strtoul(setting, nullptr, 10) : 0);
  std::vector<unsigned> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  if (schedule != 0) std::ranges::shuffle(order, std::minstd_rand(schedule));
  for (const unsigned block : order) {
    blockIdx.x = block;
    std::memset(shared_memory, kNanByte, shared_bytes);
    RunBlock(threads / kLanes, block + schedule);
  }
  operator delete(shared_memory, kAlignment);
}

void WaitUntil(foothill::FunctionRef<bool()> ready) {
  machine.warps[threadIdx.x / kLanes].ready = &ready;
  WaitAt(Instruction::kWait);
}

void NamedBarrier(int id, unsigned threads, bool wait) {
  NamedBarrierState& barrier = machine.barriers.at(id);
  const unsigned phase = barrier.phase;
  if (barrier.arrived[threadIdx.x]) Misuse("a thread arrives twice in one phase of a barrier");
  barrier.arrived[threadIdx.x] = true;
  if (++barrier.count == threads) {
    barrier = {.arrived = {}, .phase = phase + 1};
    if (id == 0) machine.voted = std::exchange(machine.voting, false);
  }
  if (wait) WaitUntil([&] { return barrier.phase != phase; });
}

bool Barrier(bool vote) {
  machine.voting = machine.voting || vote;
  NamedBarrier(0, machine.warps.size() * kLanes, /*wait=*/true);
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
