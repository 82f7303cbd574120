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
  return fmt::format("the {}-byte {} from {}", asked_.size(), Is(MemoryBlock::Origin::kReserved) ? "range" : "block",
                     allocated_->Describe());
}

std::string Block::Describe(const TensorView& view) const {
  const auto first = view.extent().data() - asked_.data();
  return fmt::format("bytes [{}, {}) of {}", first, first + std::ssize(view.extent()), Describe());
}

const Use* Block::Conflict(const TensorView& view, bool writes, const Timeline* stream) const {
  for (const StreamUses& uses : uses_) {
    const uint64_t done = uses.stream->DoneBefore(stream);
    const Use* write = uses.writes.Latest(view, done);
    const Use* read = writes ? uses.reads.Latest(view, write != nullptr ? write->ticket : done) : nullptr;
    if (read != nullptr || write != nullptr) return read != nullptr ? read : write;
  }
  return nullptr;
}

void Block::Add(Use use) {
  std::erase_if(uses_, [](const StreamUses& uses) { return uses.last_ticket <= uses.stream->retired(); });
  const auto found = std::ranges::find(uses_, use.stream, &StreamUses::stream);
  StreamUses& uses = found != uses_.end() ? *found : uses_.emplace_back(StreamUses{use.stream});
  uses.last_ticket = use.ticket;
  UseIndex& index = use.writes ? uses.writes : uses.reads;
  index.Add(std::move(use), uses.stream->retired());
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

bool Block::IsMapped(const TensorView& view) const {
  const auto extent = view.extent();
  std::byte* const end = extent.data() + extent.size();
  auto range = mapped_ranges_.upper_bound(extent.data());
  std::byte* gap = range == mapped_ranges_.begin() ? asked_.data() : std::prev(range)->second;
  for (; gap < end; gap = range++->second) {
    std::byte* const next = range == mapped_ranges_.end() ? end : range->first;
    if (gap < next && ShareBytes(view, TensorView::Bytes(gap, next - gap))) return false;
    if (range == mapped_ranges_.end()) break;
  }
  return true;
}

void Block::MarkFreed() {
  freed_ = CallSite::Current();
  uses_.clear();
  written_ranges_.clear();
  written_views_.clear();
}

}  // namespace foothill::check
