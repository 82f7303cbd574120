#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/check/call_site.h"
#include "runtime/check/timeline.h"
#include "runtime/check/use_index.h"
#include "runtime/memory.h"

namespace foothill::check {

// What checked mode knows of one allocation, or of one reservation and its mappings.
class Block {
 public:
  Block(MemoryKind kind, std::span<std::byte> asked, std::shared_ptr<const MemoryBlock> allocation)
      : kind_(kind), asked_(asked), allocation_(std::move(allocation)) {}

  MemoryKind kind() const { return kind_; }
  std::span<std::byte> asked() const { return asked_; }  // without the padding
  size_t bytes() const { return allocation_ ? allocation_->bytes() : asked_.size(); }
  bool adopted() const { return !allocation_; }
  bool Is(MemoryBlock::Origin origin) const { return allocation_ && allocation_->origin() == origin; }
  const std::shared_ptr<const CallSite>& allocated() const { return allocated_; }

  // "the 64-byte block from aclrtMalloc #2 (...)", and "bytes [0, 16) of" that.
  std::string Describe() const;
  std::string Describe(const TensorView& view) const;

  // A queued use that `view` must not run beside, and that is not sure to come before what `stream` queues next.
  const Use* Conflict(const TensorView& view, bool writes, const Timeline* stream) const;
  void Add(Use use);

  // Errs towards yes for a block that many strided views have written.
  bool AnyWritten(const TensorView& view) const;
  void MarkWritten(const TensorView& view);

  // For a reservation: whether memory is mapped under every element of a view that lies within it.
  bool IsMapped(const TensorView& view) const;
  void MarkMapped(std::span<std::byte> range) { mapped_ranges_.emplace(range.data(), range.data() + range.size()); }
  void MarkUnmapped(std::byte* start) { mapped_ranges_.erase(start); }

  const CallSite* freed() const { return freed_.get(); }
  void MarkFreed();

 private:
  struct StreamUses {
    std::shared_ptr<Timeline> stream;
    uint64_t last_ticket = 0;
    UseIndex reads{};
    UseIndex writes{};
  };

  MemoryKind kind_;
  std::span<std::byte> asked_;
  std::shared_ptr<const MemoryBlock> allocation_;  // keeps the address from being handed out again
  std::shared_ptr<const CallSite> allocated_ = CallSite::Current();
  std::shared_ptr<const CallSite> freed_;
  std::vector<StreamUses> uses_;
  std::map<std::byte*, std::byte*> written_ranges_;  // apart from each other
  std::vector<TensorView> written_views_;
  std::map<std::byte*, std::byte*> mapped_ranges_;
};

}  // namespace foothill::check
