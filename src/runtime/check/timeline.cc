#include "runtime/check/timeline.h"

#include <algorithm>

namespace foothill::check {

void Timeline::Await(uint64_t ticket, const std::shared_ptr<Timeline>& other, uint64_t other_ticket) {
  Predecessors all = waits_.empty() ? Predecessors() : waits_.back().second;
  all[other] = std::max(all[other], other_ticket);
  if (const Predecessors* theirs = other->PredecessorsOf(other_ticket)) {
    for (const auto& [stream, last] : *theirs) all[stream] = std::max(all[stream], last);
  }
  std::erase_if(all, [](const auto& entry) {
    const auto stream = entry.first.lock();
    return !stream || stream->retired_ >= entry.second;
  });
  waits_.emplace_back(ticket, std::move(all));
}

void Timeline::Retire(uint64_t ticket) {
  if (ticket <= retired_) return;
  retired_ = ticket;
  const Predecessors* const found = PredecessorsOf(ticket);
  if (found == nullptr) return;
  const Predecessors before = *found;
  while (!waits_.empty() && waits_.front().first <= ticket) waits_.pop_front();
  for (const auto& [weak, last] : before) {
    if (const auto stream = weak.lock()) stream->Retire(last);
  }
}

uint64_t Timeline::DoneBefore(const Timeline* later) const {
  if (later == this) return UINT64_MAX;
  if (later == nullptr || later->waits_.empty()) return retired_;
  const Predecessors& before = later->waits_.back().second;
  const auto found = before.find(weak_from_this());
  return found == before.end() ? retired_ : std::max(retired_, found->second);
}

const Timeline::Predecessors* Timeline::PredecessorsOf(uint64_t ticket) const {
  const auto after = std::ranges::upper_bound(waits_, ticket, {}, [](const auto& wait) { return wait.first; });
  return after == waits_.begin() ? nullptr : &std::prev(after)->second;
}

}  // namespace foothill::check
