#pragma once

#include "backend/cuda/tile/device.cuh"
#include "backend/cuda/tile/ptx_sm90.cuh"

namespace foothill::cuda {

// Stages of shared memory that one warp fills and kReaders warps read. Turn t uses stage t % kStages. All but Init is
// for a whole warp.
template <class Stage, int kStages, int kReaders>
class Ring {
 public:
  // The barriers lie apart from the stages, which are aligned far more coarsely.
  struct Barriers {
    std::array<uint64_t, kStages> full;
    std::array<uint64_t, kStages> empty;
  };
  using Stages = std::array<Stage, kStages>;

  FOOTHILL_DEVICE Ring(Stages& stages, Barriers& barriers) : stages_(stages), barriers_(barriers) {}

  FOOTHILL_DEVICE void Init() const {
    FOOTHILL_UNROLLED
    for (int stage = 0; stage < kStages; ++stage) {
      ptx::InitBarrier(barriers_.full[stage], 1);
      ptx::InitBarrier(barriers_.empty[stage], kReaders);
    }
  }

  FOOTHILL_DEVICE uint32_t Address(unsigned turn) const { return ptx::SharedAddress(&stages_[turn % kStages]); }

  FOOTHILL_DEVICE void WaitEmpty(unsigned turn) const {
    ptx::WaitForPhase(barriers_.empty[turn % kStages], ~(turn / kStages) & 1);
  }

  // One lane calls load(address, barrier), which must start copies of all the stage's bytes and `more_bytes`. Once
  // those have come, the readers also see what this warp has written so far.
  template <class Load>
  FOOTHILL_DEVICE void Fill(unsigned turn, const Load& load, int more_bytes = 0) const {
    __syncwarp();
    if (!ptx::Elected()) return;
    uint64_t& full = barriers_.full[turn % kStages];
    ptx::ArriveExpecting(full, sizeof(Stage) + more_bytes);
    load(Address(turn), full);
  }

  FOOTHILL_DEVICE void WaitFull(unsigned turn) const {
    ptx::WaitForPhase(barriers_.full[turn % kStages], turn / kStages & 1);
  }

  FOOTHILL_DEVICE void Release(unsigned turn) const {
    if (ptx::Elected()) ptx::Arrive(barriers_.empty[turn % kStages]);
  }

 private:
  Stages& stages_;
  Barriers& barriers_;
};

}  // namespace foothill::cuda
