#include "runtime/graph.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/capture.h"
#include "runtime/stream.h"
#include "runtime/virtual_memory.h"

namespace foothill {
namespace {

constexpr std::string_view kGraphLaunchName = "aclmdlRIExecuteAsync";

std::vector<std::span<std::byte>> MappedExtents(const std::vector<Task>& tasks) {
  std::vector<std::span<std::byte>> extents;
  for (const Task& task : tasks) {
    for (const Access& access : task.accesses) {
      if (const auto extent = access.view.extent(); IsReserved(extent.data())) extents.push_back(extent);
    }
  }
  std::ranges::sort(extents, {}, [](std::span<std::byte> extent) { return extent.data(); });
  std::vector<std::span<std::byte>> merged;
  for (const auto extent : extents) {
    if (merged.empty() || std::to_address(merged.back().end()) <= extent.data()) {
      merged.push_back(extent);
    } else {
      merged.back() = {merged.back().data(),
                       std::max(std::to_address(merged.back().end()), std::to_address(extent.end()))};
    }
  }
  return merged;
}

}  // namespace

Graph::Graph(int device, std::vector<Task> tasks) : device_(device), mapped_(MappedExtents(tasks)) {
  std::shared_ptr<std::vector<Task>> steps;
  for (Task& task : tasks) {
    std::erase_if(task.blocks, [](const auto& block) { return block->origin() == MemoryBlock::Origin::kMapped; });
    if (task.take_turn) {
      parts_.push_back(std::move(task));
      steps = nullptr;
      continue;
    }
    if (!steps) {
      steps = std::make_shared<std::vector<Task>>();
      parts_.push_back({.call = kGraphLaunchName, .accesses = {}, .run = nullptr, .steps = steps});
    }
    steps->push_back(std::move(task));
  }
}

void Graph::Launch(Stream& stream) const {
  if (stream.device() != device_) {
    Refuse("stream is on device {}, expected the capture's device {}", stream.device(), device_);
  }
  if (IsCapturing(stream)) Fail(Fault::kUnsupported, "stream is capturing, and a graph cannot hold another");
  HeldBlocks mappings;
  for (const auto extent : mapped_) {
    if (HoldMemory(extent, mappings)) continue;
    Refuse("modelRI uses virtual memory at {}, which is not mapped now", static_cast<void*>(extent.data()));
  }
  for (Task part : parts_) {
    part.blocks.insert(part.blocks.end(), mappings.begin(), mappings.end());
    stream.Submit(std::move(part));
  }
}

}  // namespace foothill
