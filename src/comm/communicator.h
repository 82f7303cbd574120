#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "comm/transport.h"
#include "core/export.h"
#include "runtime/memory.h"

namespace foothill {

inline constexpr size_t kLongestGroupName = 127;

// One rank's communicator. It can be found by name until Close, which its maker must call.
class FOOTHILL_PRIVATE Communicator {
 public:
  static constexpr std::string_view kKind = "HcclComm";
  static constexpr std::string_view kLeakName = "communicator";

  // Refuses a name that is taken on the device.
  static std::shared_ptr<Communicator> Create(RankInfo rank_info, std::unique_ptr<Transport> transport,
                                              bool nested = false);
  Communicator(RankInfo rank_info, std::unique_ptr<Transport> transport, bool nested);

  // All ranks, in the order of `devices`, for the threads of this process.
  static std::vector<std::shared_ptr<Communicator>> CreateAll(Backend& backend, std::span<const int> devices);

  // Among `members`, which are ranks of this one, with this rank at `place`. An empty name gives the default. Waits
  // for the members if they are in several processes.
  std::shared_ptr<Communicator> Split(uint64_t id, std::span<const int> members, int place, std::string_view name);

  // The ranks of a communicator share its name, so the device picks among those in this process. Null if there is none.
  static std::shared_ptr<Communicator> Find(std::string_view name, std::optional<int> device);

  const RankInfo& rank_info() const { return rank_info_; }
  std::optional<Error> Failure() const { return transport_->Failure(); }

  // Never waits. Work that is still queued fails, here and on the peers.
  void Close();

 private:
  friend class Turn;

  // What an operation needs to itself: the messages to some peers and from some peers, or all of them.
  struct Lanes {
    bool all = true;
    std::vector<int> to;
    std::vector<int> from;
  };

  const RankInfo rank_info_;
  const std::unique_ptr<Transport> transport_;
  const bool nested_;

  std::mutex mutex_;
  std::condition_variable_any turn_ended_;
  std::list<Lanes> turns_;  // in the order of the calls
  bool closed_ = false;

  std::optional<Allocation> scratch_;  // belongs to the turn that has all lanes
};

}  // namespace foothill
