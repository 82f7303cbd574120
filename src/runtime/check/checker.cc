#include "runtime/check/checker.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <ranges>

#include "core/error.h"
#include "core/shared_bytes.h"
#include "runtime/check/block.h"
#include "runtime/stream.h"

namespace foothill::check {
namespace {

struct KnownBlocks {
  static constexpr size_t kMostFreedBytes = size_t{1} << 30;
  static constexpr size_t kMostFreedBlocks = 4096;

  Block* Find(const void* address) {
    const auto found = by_start.lower_bound(address);
    if (found == by_start.end()) return nullptr;
    Block& block = found->second;
    return std::less<>()(address, block.asked().data() + block.bytes()) ? &block : nullptr;
  }

  void Insert(Block block) {
    // Only adopted blocks can be in the way, because nobody says when those end.
    std::byte* const start = block.asked().data();
    while (const Block* stale = Find(start)) by_start.erase(stale->asked().data());
    by_start.erase(by_start.upper_bound(start + block.bytes()), by_start.lower_bound(start));
    by_start.emplace(start, std::move(block));
  }

  void ForgetOldestFreed() {
    freed_bytes -= by_start.at(freed.front()).bytes();
    by_start.erase(freed.front());
    freed.pop_front();
  }

  std::mutex mutex;
  std::map<const void*, Block, std::greater<>> by_start;
  std::deque<const void*> freed;  // the oldest first
  size_t freed_bytes = 0;
};

KnownBlocks& GetKnownBlocks() {
  static auto* const blocks = new KnownBlocks;
  return *blocks;
}

std::string DescribeUse(const Use& use) {
  return fmt::format("{} {} as {} on {}", use.site->Describe(), use.writes ? "writes" : "reads", use.argument,
                     use.stream->name());
}

// Null for ordinary host memory, where that is allowed.
Block* CheckPlace(KnownBlocks& blocks, const Access& access) {
  const auto extent = access.view.extent();
  Block* const block = blocks.Find(access.base != nullptr ? access.base : access.view.data);
  if (block == nullptr) {
    if (access.place == Place::kAny) return nullptr;
    Found(fmt::format("{} is not device memory: no block from aclrtMalloc holds its address", access.argument));
  }
  if (block->freed() != nullptr) {
    Found(
        fmt::format("{} is in {}, which {} has freed", access.argument, block->Describe(), block->freed()->Describe()));
  }
  if (access.place == Place::kDevice && block->kind() != MemoryKind::kDevice) {
    Found(fmt::format("{} is not device memory: it is in {}", access.argument, block->Describe()));
  }
  const auto asked = block->asked();
  if (extent.data() < asked.data() || extent.data() + extent.size() > asked.data() + asked.size()) {
    Found(fmt::format("{} reaches outside its allocation: it spans {}", access.argument, block->Describe(access.view)));
  }
  if (block->Is(MemoryBlock::Origin::kReserved) && !block->IsMapped(access.touched())) {
    Found(fmt::format("{} reaches addresses that have no memory mapped: it spans {}", access.argument,
                      block->Describe(access.touched())));
  }
  return block;
}

void CheckOrder(const Block& block, const Access& access, const Timeline* stream) {
  const Use* other = block.Conflict(access.touched(), access.writes, stream);
  if (other == nullptr) return;
  const std::string mine =
      fmt::format("{} {} {}", access.argument, access.writes ? "writes" : "reads", block.Describe(access.touched()));
  if (stream == nullptr) {
    Found(fmt::format("{}, which queued work still uses: {}, and the host has not waited for it", mine,
                      DescribeUse(*other)));
  }
  Found(fmt::format("{} on {}, which {}, with no event or synchronisation between them", mine, stream->name(),
                    DescribeUse(*other)));
}

struct PlacedAccess {
  const Access& access;
  Block& block;
};

// Whether both views name the same bytes in the same order.
bool AreSameElements(const TensorView& first, const TensorView& second) {
  const auto long_axes = [](const TensorView& view) {
    std::vector<std::pair<int64_t, int64_t>> axes;
    for (int64_t axis = 0; axis < view.rank(); ++axis) {
      if (view.shape[axis] != 1) axes.emplace_back(view.shape[axis], view.strides[axis]);
    }
    return axes;
  };
  return first.data == second.data && SizeOf(first.type) == SizeOf(second.type) &&
         long_axes(first) == long_axes(second);
}

void CheckAccessesApart(const std::vector<PlacedAccess>& all, Rules rules) {
  for (const auto& [output, block] : all) {
    if (!output.writes) continue;
    for (const auto& [other, other_block] : all) {
      if (&other == &output || &other_block != &block || !ShareBytes(output.touched(), other.touched())) continue;
      if (rules == Rules::kElementwiseOperator && AreSameElements(output.view, other.view)) continue;
      Found(fmt::format("{} overlaps the {} {}: it writes {}", output.argument, other.writes ? "output" : "input",
                        other.argument, block.Describe(output.touched())));
    }
  }
}

std::vector<PlacedAccess> CheckPlaces(KnownBlocks& blocks, const Task& task) {
  std::vector<PlacedAccess> placed;
  for (const Access& access : task.accesses) {
    if (access.view.empty()) continue;
    if (Block* block = CheckPlace(blocks, access)) placed.push_back({access, *block});
  }
  if (task.rules != Rules::kInPlaceOperator) CheckAccessesApart(placed, task.rules);
  return placed;
}

// What a workspace is left holding is of no use to anyone.
bool LeavesData(const Access& access) { return access.writes && access.argument != kWorkspaceName; }

// `all` has the accesses of a graph's earlier steps, and gains this one's.
void CheckStep(KnownBlocks& blocks, const Task& task, const Timeline* stream, std::vector<PlacedAccess>& all) {
  const std::vector<PlacedAccess> placed = CheckPlaces(blocks, task);
  for (const PlacedAccess& each : placed) {
    const Access& access = each.access;
    CheckOrder(each.block, access, stream);
    if (task.rules == Rules::kCopy || (access.writes && !access.updates)) continue;
    const auto writes_it = [&](const PlacedAccess& earlier) {
      return &earlier.block == &each.block && LeavesData(earlier.access) &&
             ShareBytes(earlier.access.touched(), access.touched());
    };
    if (each.block.AnyWritten(access.touched()) || std::ranges::any_of(all | std::views::reverse, writes_it)) continue;
    Found(fmt::format("{} is an input that nothing has written: {}", access.argument,
                      each.block.Describe(access.touched())));
  }
  std::ranges::copy(placed, std::back_inserter(all));
}

void CheckUnused(const Block& block, std::string_view name, const TensorView& bytes) {
  if (const Use* use = block.Conflict(bytes, /*writes=*/true, nullptr)) {
    const bool whole = bytes.extent().size() == block.bytes();
    Found(fmt::format("{} is {}, which queued work still uses: {}, and the host has not waited for it", name,
                      whole ? block.Describe() : block.Describe(bytes), DescribeUse(*use)));
  }
}

}  // namespace

void NoteAllocation(const std::shared_ptr<const MemoryBlock>& allocation, size_t bytes) {
  Block block(allocation->kind(), {allocation->data(), bytes}, allocation);
  const std::scoped_lock lock(GetKnownBlocks().mutex);
  GetKnownBlocks().Insert(std::move(block));
}

void Adopt(void* memory, size_t bytes) {
  if (!Enabled() || bytes == 0) return;
  CallSite::Enter("adoption");
  Block block(MemoryKind::kDevice, {static_cast<std::byte*>(memory), bytes}, nullptr);
  block.MarkWritten(TensorView::Bytes(memory, bytes));
  KnownBlocks& blocks = GetKnownBlocks();
  const std::scoped_lock lock(blocks.mutex);
  if (const Block* known = blocks.Find(memory); known == nullptr || known->adopted()) blocks.Insert(std::move(block));
}

void AdmitFree(MemoryBlock::Origin origin, MemoryKind kind, void* memory) {
  KnownBlocks& blocks = GetKnownBlocks();
  const std::scoped_lock lock(blocks.mutex);
  Block* const block = blocks.Find(memory);
  if (block == nullptr || block->asked().data() != memory || block->kind() != kind || !block->Is(origin)) return;
  const char* const allocated_name = kind == MemoryKind::kDevice ? "devPtr" : "hostPtr";
  const std::string_view name = origin == MemoryBlock::Origin::kReserved ? "virPtr" : allocated_name;
  if (block->freed() != nullptr) {
    Found(fmt::format("{} is {}, which {} has freed already", name, block->Describe(), block->freed()->Describe()));
  }
  CheckUnused(*block, name, TensorView::Bytes(memory, block->bytes()));
  block->MarkFreed();
  blocks.freed.push_back(memory);
  blocks.freed_bytes += block->bytes();
  while (blocks.freed.size() > KnownBlocks::kMostFreedBlocks ||
         (blocks.freed.size() > 1 && blocks.freed_bytes > KnownBlocks::kMostFreedBytes)) {
    blocks.ForgetOldestFreed();
  }
}

void NoteMapping(std::span<std::byte> range, bool holds_data) {
  const std::scoped_lock lock(GetKnownBlocks().mutex);
  Block& block = *GetKnownBlocks().Find(range.data());
  block.MarkMapped(range);
  if (holds_data) block.MarkWritten(TensorView::Bytes(range.data(), range.size()));
}

void AdmitUnmap(std::span<std::byte> range) {
  CallSite::Current();  // numbers the call
  const std::scoped_lock lock(GetKnownBlocks().mutex);
  Block& block = *GetKnownBlocks().Find(range.data());
  CheckUnused(block, "virPtr", TensorView::Bytes(range.data(), range.size()));
  block.MarkUnmapped(range.data());
}

bool ReleaseFreedBlocks() {
  KnownBlocks& blocks = GetKnownBlocks();
  const std::scoped_lock lock(blocks.mutex);
  const bool any = !blocks.freed.empty();
  while (!blocks.freed.empty()) blocks.ForgetOldestFreed();
  return any;
}

void Admit(const Task& task, const std::shared_ptr<Timeline>& stream, uint64_t ticket) {
  const auto site = CallSite::Current();
  KnownBlocks& blocks = GetKnownBlocks();
  const std::scoped_lock lock(blocks.mutex);
  std::vector<PlacedAccess> placed;
  if (!task.steps) CheckStep(blocks, task, stream.get(), placed);
  for (const Task& step : task.steps ? std::span(*task.steps) : std::span<const Task>()) {
    try {
      CheckStep(blocks, step, stream.get(), placed);
    } catch (const Error& finding) {
      Fail(finding.fault(), "{} (in the graph's {})", finding.what(), step.call);
    }
  }

  if (task.awaits) stream->Await(ticket, task.awaits->first->timeline(), task.awaits->second);
  for (const auto& [access, block] : placed) {
    if (stream) block.Add({access.argument, access.touched(), access.writes, site, stream, ticket});
    if (LeavesData(access)) block.MarkWritten(access.touched());
  }
}

void AdmitToCapture(const Task& task, std::span<const Task* const> beside) {
  CallSite::Current();  // numbers the call
  const std::scoped_lock lock(GetKnownBlocks().mutex);
  for (const auto& [access, block] : CheckPlaces(GetKnownBlocks(), task)) {
    for (const Task* other : beside) {
      for (const Access& theirs : other->accesses) {
        if (!(access.writes || theirs.writes) || !ShareBytes(access.touched(), theirs.touched())) continue;
        Found(fmt::format("{} {} {}, which {} {} as {} on another stream of the capture, with no event between them",
                          access.argument, access.writes ? "writes" : "reads", block.Describe(access.touched()),
                          other->call, theirs.writes ? "writes" : "reads", theirs.argument));
      }
    }
  }
}

void NoteDone(Timeline& stream, uint64_t ticket) {
  const std::scoped_lock lock(GetKnownBlocks().mutex);
  stream.Retire(ticket);
}

std::vector<Leak> LiveBlocks() {
  std::vector<Leak> live;
  const std::scoped_lock lock(GetKnownBlocks().mutex);
  for (const auto& [start, block] : GetKnownBlocks().by_start) {
    if (block.freed() != nullptr || block.adopted()) continue;
    const bool reserved = block.Is(MemoryBlock::Origin::kReserved);
    live.push_back({reserved ? "reserved range" : "block", block.allocated(), block.asked().size()});
  }
  return live;
}

}  // namespace foothill::check
