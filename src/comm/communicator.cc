#include "comm/communicator.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "comm/thread_transport.h"

namespace foothill {
namespace {

struct NamedCommunicators {
  std::mutex mutex;
  std::map<std::string, std::map<int, std::shared_ptr<Communicator>>, std::less<>> by_name;  // and then by device
};

NamedCommunicators& GetNamedCommunicators() {
  static auto* const named = new NamedCommunicators;
  return *named;
}

void CheckDistinct(std::span<const int> numbers, std::string_view name) {
  std::set<int> seen;
  for (const int number : numbers) {
    if (!seen.insert(number).second) Refuse("{} holds {} twice", name, number);
  }
}

}  // namespace

Communicator::Communicator(RankInfo rank_info, std::unique_ptr<Transport> transport, bool nested)
    : rank_info_(std::move(rank_info)), transport_(std::move(transport)), nested_(nested) {}

std::shared_ptr<Communicator> Communicator::Create(RankInfo rank_info, std::unique_ptr<Transport> transport,
                                                   bool nested) {
  auto made = std::make_shared<Communicator>(std::move(rank_info), std::move(transport), nested);
  const RankInfo& place = made->rank_info_;
  std::unique_lock lock(GetNamedCommunicators().mutex);
  if (GetNamedCommunicators().by_name[place.name].emplace(place.device, made).second) return made;
  lock.unlock();
  const auto taken = fmt::format("device {} already has a communicator named {}", place.device, Quoted(place.name));
  made->transport_->Abort({Fault::kPeerFailed, fmt::format("rank {} failed: {}", place.rank, taken)});
  Refuse("{}", taken);
}

std::vector<std::shared_ptr<Communicator>> Communicator::CreateAll(Backend& backend, std::span<const int> devices) {
  static std::atomic<uint64_t> next = 0;
  CheckDistinct(devices, "devices");
  const std::string name = fmt::format("foothill_local_{}", next++);
  const int size = std::ssize(devices);
  std::vector<std::shared_ptr<Communicator>> all;
  for (int rank = 0; rank < size; ++rank) {
    const RankInfo rank_info{&backend, devices[rank], rank, size, name};
    all.push_back(Create(rank_info, JoinThreadRanks(name, size, rank_info)));
  }
  return all;
}

std::shared_ptr<Communicator> Communicator::Split(uint64_t id, std::span<const int> members, int place,
                                                  std::string_view name) {
  if (nested_) Fail(Fault::kUnsupported, "comm is a sub-communicator, and these cannot be divided again");
  for (const int member : members) {
    if (member < 0 || member >= rank_info_.size)
      Refuse("rankIds holds {}, expected 0 to {}", member, rank_info_.size - 1);
  }
  CheckDistinct(members, "rankIds");
  if (place < 0 || place >= std::ssize(members) || members[place] != rank_info_.rank) {
    Refuse("subCommRankId is {}, expected the position in rankIds of this rank, {}", place, rank_info_.rank);
  }
  RankInfo rank_info{rank_info_.backend, rank_info_.device, place, static_cast<int>(members.size()), std::string(name)};
  if (name.empty()) {
    const std::string suffix = fmt::format("_sub_{}", id);
    rank_info.name = rank_info_.name.substr(0, kLongestGroupName - suffix.size()) + suffix;
  }
  if (Find(rank_info.name, rank_info.device)) {
    Refuse("device {} already has a communicator named {}", rank_info.device, Quoted(rank_info.name));
  }
  return Create(rank_info, transport_->Split(id, members, rank_info), /*nested=*/true);
}

std::shared_ptr<Communicator> Communicator::Find(std::string_view name, std::optional<int> device) {
  NamedCommunicators& named = GetNamedCommunicators();
  const std::scoped_lock lock(named.mutex);
  const auto ranks = named.by_name.find(name);
  if (ranks == named.by_name.end()) return nullptr;
  if (!device) return ranks->second.size() == 1 ? ranks->second.begin()->second : nullptr;
  const auto found = ranks->second.find(*device);
  return found == ranks->second.end() ? nullptr : found->second;
}

void Communicator::Close() {
  std::unique_lock lock(mutex_);
  if (std::exchange(closed_, true)) return;
  const bool busy = !turns_.empty();
  lock.unlock();
  if (busy) {
    transport_->Abort(ErrorOf(Fault::kPeerFailed, [&] {
      return rank_info_.Describe(rank_info_.rank) + " destroyed its communicator with work queued";
    }));
    turn_ended_.notify_all();
  }
  transport_->Leave();

  std::shared_ptr<Communicator> self;  // outlives the lock
  NamedCommunicators& named = GetNamedCommunicators();
  const std::scoped_lock names_lock(named.mutex);
  const auto ranks = named.by_name.find(rank_info_.name);
  self = std::move(ranks->second.extract(rank_info_.device).mapped());
  if (ranks->second.empty()) named.by_name.erase(ranks);
}

}  // namespace foothill
