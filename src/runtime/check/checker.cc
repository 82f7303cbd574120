#include "runtime/check/checker.h"

#include <deque>
#include <functional>
#include <map>
#include <mutex>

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

}  // namespace

void NoteAllocation(const std::shared_ptr<const Allocation>& allocation, size_t bytes) {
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

void AdmitFree(MemoryKind kind, void* memory) {
  KnownBlocks& blocks = GetKnownBlocks();
  const std::scoped_lock lock(blocks.mutex);
  Block* const block = blocks.Find(memory);
  if (block == nullptr || block->asked().data() != memory || block->kind() != kind || block->adopted()) return;
  const std::string_view name = kind == MemoryKind::kDevice ? "devPtr" : "hostPtr";
  if (block->freed() != nullptr) {
    Found(fmt::format("{} is {}, which {} has freed already", name, block->Describe(), block->freed()->Describe()));
  }
  if (const Use* use = block->Conflict(TensorView::Bytes(memory, block->bytes()), /*writes=*/true, nullptr)) {
    Found(fmt::format("{} is {}, which queued work still uses: {}, and the host has not waited for it", name,
                      block->Describe(), DescribeUse(*use)));
  }
  block->MarkFreed();
  blocks.freed.push_back(memory);
  blocks.freed_bytes += block->bytes();
  while (blocks.freed.size() > KnownBlocks::kMostFreedBlocks ||
         (blocks.freed.size() > 1 && blocks.freed_bytes > KnownBlocks::kMostFreedBytes)) {
    blocks.ForgetOldestFreed();
  }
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
  for (const Access& access : task.accesses) {
    if (access.view.empty()) continue;
    if (Block* block = CheckPlace(blocks, access)) placed.push_back({access, *block});
  }
  if (task.rules != Rules::kInPlaceOperator) CheckAccessesApart(placed, task.rules);
  for (const auto& [access, block] : placed) {
    CheckOrder(block, access, stream.get());
    if (task.rules == Rules::kCopy || (access.writes && !access.updates) || block.AnyWritten(access.touched()))
      continue;
    Found(
        fmt::format("{} is an input that nothing has written: {}", access.argument, block.Describe(access.touched())));
  }

  if (task.awaits) stream->Await(ticket, task.awaits->first->timeline(), task.awaits->second);
  for (const auto& [access, block] : placed) {
    if (stream) block.Add({access.argument, access.touched(), access.writes, site, stream, ticket});
    // What a workspace is left holding is of no use to anyone.
    if (access.writes && access.argument != kWorkspaceName) block.MarkWritten(access.touched());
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
    if (block.freed() == nullptr && !block.adopted())
      live.push_back({"block", block.allocated(), block.asked().size()});
  }
  return live;
}

}  // namespace foothill::check
