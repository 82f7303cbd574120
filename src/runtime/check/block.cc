#include "runtime/check/block.h"

#include <algorithm>

#include "core/error.h"
#include "core/shared_bytes.h"

namespace foothill::check {
namespace {

bool IsSameView(const TensorView& a, const TensorView& b) {
  return a.data == b.data && a.type == b.type && a.shape == b.shape && a.strides == b.strides;
}

}  // namespace

std::string Block::Describe() const {
  return fmt::format("the {}-byte block from {}", asked_.size(), allocated_->Describe());
}

std::string Block::Describe(const TensorView& view) const {
  const auto first = view.extent().data() - asked_.data();
  return fmt::format("bytes [{}, {}) of {}", first, first + std::ssize(view.extent()), Describe());
}

const Use* Block::Conflict(const TensorView& view, bool writes, const Timeline* stream) const {
  for (const std::deque<Use>& uses : uses_) {
    const uint64_t done = uses.front().stream->DoneBefore(stream);
    for (auto use = uses.rbegin(); use != uses.rend() && use->ticket > done; ++use) {
      if ((writes || use->writes) && ShareBytes(view, use->view)) return &*use;
    }
  }
  return nullptr;
}

void Block::Add(Use use) {
  for (std::deque<Use>& uses : uses_) {
    while (!uses.empty() && uses.front().ticket <= uses.front().stream->retired()) uses.pop_front();
  }
  std::erase_if(uses_, [](const std::deque<Use>& uses) { return uses.empty(); });
  const auto found = std::ranges::find(uses_, use.stream, [](const auto& uses) { return uses.front().stream; });
  std::deque<Use>& uses = found != uses_.end() ? *found : uses_.emplace_back(1, use);
  // A later use of the same view finds all that an earlier one would, so a loop's uses do not pile up.
  constexpr ptrdiff_t kRecent = 8;
  const auto same = std::find_if(uses.end() - std::min(kRecent, std::ssize(uses)), uses.end(), [&](const Use& earlier) {
    return earlier.writes == use.writes && IsSameView(earlier.view, use.view);
  });
  if (same == uses.end()) return uses.push_back(std::move(use));
  std::move(same + 1, uses.end(), same);
  uses.back() = std::move(use);
}

bool Block::AnyWritten(const TensorView& view) const {
  const auto extent = view.extent();
  auto range = written_ranges_.lower_bound(extent.data() + extent.size());
  while (range != written_ranges_.begin() && std::prev(range)->second > extent.data()) {
    --range;
    if (ShareBytes(view, TensorView::Bytes(range->first, range->second - range->first))) return true;
  }
  return std::ranges::any_of(written_views_, [&](const TensorView& written) { return ShareBytes(view, written); });
}

void Block::MarkWritten(const TensorView& view) {
  constexpr size_t kMostViews = 32;
  const auto extent = view.extent();
  if (view.elements() * SizeOf(view.type) < std::ssize(extent)) {
    if (std::ranges::any_of(written_views_, [&](const TensorView& each) { return IsSameView(each, view); })) return;
    if (written_views_.size() < kMostViews) return written_views_.push_back(view);
  }
  std::byte* begin = extent.data();
  std::byte* end = begin + extent.size();
  auto range = written_ranges_.upper_bound(end);
  while (range != written_ranges_.begin() && std::prev(range)->second >= begin) {
    --range;
    begin = std::min(begin, range->first);
    end = std::max(end, range->second);
    range = written_ranges_.erase(range);
  }
  written_ranges_.emplace(begin, end);
}

void Block::MarkFreed() {
  freed_ = CallSite::Current();
  uses_.clear();
  written_ranges_.clear();
  written_views_.clear();
}

}  // namespace foothill::check
