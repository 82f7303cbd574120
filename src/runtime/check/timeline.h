#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>

namespace foothill::check {

// What the order of the program's calls guarantees about one stream's tasks, however fast they really ran. Tasks are
// numbered by their tickets. The host's threads count as one, because they can synchronise in ways that Foothill does
// not see. The checker's lock guards all timelines.
class Timeline : public std::enable_shared_from_this<Timeline> {
 public:
  explicit Timeline(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  // From task `ticket` on, this stream comes after that task of `other`.
  void Await(uint64_t ticket, const std::shared_ptr<Timeline>& other, uint64_t other_ticket);

  // The host has waited for this task, and so for all that comes before it.
  void Retire(uint64_t ticket);
  uint64_t retired() const { return retired_; }

  // The last of this stream's tasks that is sure to be done before what `later` queues next. Null means the host.
  uint64_t DoneBefore(const Timeline* later) const;

 private:
  // The last task of each other stream that comes first, directly or not. Weak, since streams may await each other.
  using Predecessors = std::map<std::weak_ptr<Timeline>, uint64_t, std::owner_less<>>;

  const Predecessors* PredecessorsOf(uint64_t ticket) const;

  const std::string name_;
  uint64_t retired_ = 0;
  std::deque<std::pair<uint64_t, Predecessors>> waits_;  // by ticket; each includes those before it
};

}  // namespace foothill::check
