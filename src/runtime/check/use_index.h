#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "core/tensor_view.h"
#include "runtime/check/call_site.h"
#include "runtime/check/timeline.h"

namespace foothill::check {

// One task's use of a block.
struct Use {
  std::string_view argument;
  TensorView view;  // not empty
  bool writes;
  std::shared_ptr<const CallSite> site;
  std::shared_ptr<Timeline> stream;
  uint64_t ticket;
};

// Uses by one stream, in a treap by address. Each subtree knows its latest ticket and roughly which bytes it touches,
// so that a search among the pieces of an arena looks at few of them.
class UseIndex {
 public:
  UseIndex();
  UseIndex(UseIndex&&) noexcept;
  UseIndex& operator=(UseIndex&&) noexcept;
  ~UseIndex();

  // Tickets do not decrease. Replaces an earlier use of the same view, so a loop's uses do not pile up. From time to
  // time it forgets the uses up to ticket `retired`.
  void Add(Use use, uint64_t retired);

  // The latest use after ticket `done` that shares a byte with the view, or null. Tests count the `steps`.
  const Use* Latest(const TensorView& view, uint64_t done, int64_t* steps = nullptr) const;

  int64_t size() const;

 private:
  struct Node;

  std::unique_ptr<Node> root_;
  int64_t size_to_sweep_ = 0;
};

}  // namespace foothill::check
