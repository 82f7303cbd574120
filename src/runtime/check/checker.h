// Checked mode: finds misuse of memory and streams from the order of the calls alone. A call with a finding throws it
// before anything changes.
#pragma once

#include <memory>
#include <vector>

#include "core/export.h"
#include "runtime/check/call_site.h"
#include "runtime/check/timeline.h"
#include "runtime/memory.h"
#include "runtime/task.h"

namespace foothill::check {

// `bytes` is what the program asked for.
void NoteAllocation(const std::shared_ptr<const MemoryBlock>& allocation, size_t bytes);

// Counts the caller's own memory as written device memory, until another block takes its place. For the benchmark.
FOOTHILL_PRIVATE void Adopt(void* memory, size_t bytes);

// Leaves it to the caller to refuse an address that was never a block's. A freed block is kept out of use for a while,
// so that a stale pointer cannot pass for a new block.
void AdmitFree(MemoryBlock::Origin origin, MemoryKind kind, void* memory);

// For a range of a live reservation. Memory that has been mapped before may hold data.
void NoteMapping(std::span<std::byte> range, bool holds_data);
void AdmitUnmap(std::span<std::byte> range);

// Gives those blocks back. Returns whether there were any.
bool ReleaseFreedBlocks();

// For a task that will have this ticket; or, with no stream, that runs at once.
void Admit(const Task& task, const std::shared_ptr<Timeline>& stream, uint64_t ticket);

// For a task that a capture records. `beside` are the capture's tasks on other streams that no event orders before it.
// The rest is judged at each launch of the graph.
void AdmitToCapture(const Task& task, std::span<const Task* const> beside);

// The host has learnt that this task is done.
void NoteDone(Timeline& stream, uint64_t ticket);

struct Leak {
  std::string_view kind;
  std::shared_ptr<const CallSite> site;
  size_t bytes = 0;
};

std::vector<Leak> LiveBlocks();

}  // namespace foothill::check
