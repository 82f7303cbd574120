#include "runtime/virtual_memory.h"

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <utility>

#include "core/arithmetic.h"
#include "core/trace.h"
#include "runtime/backends.h"
#include "runtime/check/checker.h"
#include "runtime/handle_table.h"
#include "runtime/memory.h"

namespace foothill {
namespace {

struct PhysicalBlock {
  static constexpr std::string_view kKind = "aclrtDrvMemHandle";
  static constexpr std::string_view kLeakName = "physical block";

  std::unique_ptr<const PhysicalMemory> memory;
  size_t bytes;
  bool was_mapped = false;
};

class Reservation final : public MemoryBlock {
 public:
  // A mapping, or one that the program has unmapped and that tasks may still hold.
  struct Range {
    size_t bytes;
    std::shared_future<void> gone;
    bool live = true;
  };

  Reservation(int device, size_t bytes)
      : MemoryBlock(Origin::kReserved, MemoryKind::kDevice, DeviceBackend().ReserveAddresses(device, bytes), bytes) {}
  ~Reservation() override { DeviceBackend().ReleaseAddresses(data(), bytes()); }

  std::map<std::byte*, Range, std::greater<>> ranges;  // apart from each other
};

class Mapping final : public MemoryBlock {
 public:
  Mapping(std::shared_ptr<Reservation> reservation, void* start, std::shared_ptr<PhysicalBlock> block)
      : MemoryBlock(Origin::kMapped, MemoryKind::kDevice, start, block->bytes),
        reservation_(std::move(reservation)),
        block_(std::move(block)) {
    block_->memory->MapAt(start);
  }
  ~Mapping() override {
    block_->memory->UnmapAt(data());
    gone_.set_value();
  }

  std::shared_future<void> Gone() { return gone_.get_future(); }

 private:
  std::shared_ptr<Reservation> reservation_;
  std::shared_ptr<PhysicalBlock> block_;
  std::promise<void> gone_;
};

struct Reservations {
  static Reservations& Get() {
    static auto* const reservations = new Reservations;
    return *reservations;
  }

  std::shared_ptr<Reservation> Find(const void* address) const {
    const auto found = by_start.lower_bound(address);
    if (found == by_start.end()) return nullptr;
    return std::less<>()(address, found->second->data() + found->second->bytes()) ? found->second : nullptr;
  }

  std::mutex mutex;  // also guards their ranges
  std::map<const void*, std::shared_ptr<Reservation>, std::greater<>> by_start;
};

// Forgets the ended mappings among these addresses. Gives the end of one that tasks still hold, if there is one.
std::optional<std::shared_future<void>> ClearRange(Reservation& reservation, std::byte* start, size_t bytes) {
  auto range = reservation.ranges.upper_bound(start + bytes);
  while (range != reservation.ranges.end() && range->first + range->second.bytes > start) {
    if (range->second.live) {
      Fail(Fault::kOutOfRange, "virPtr ({}) and size ({}) overlap the mapping at {}", static_cast<void*>(start), bytes,
           static_cast<void*>(range->first));
    }
    if (range->second.gone.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return range->second.gone;
    range = reservation.ranges.erase(range);
  }
  return std::nullopt;
}

void TraceMapping(std::optional<TraceSpan>& span, const char* call, const void* start) {
  if (Tracing()) span.emplace(call).AddArgument("virPtr", fmt::format("{}", start));
}

}  // namespace

void* ReserveAddresses(int device, size_t bytes) {
  const auto reservation = std::make_shared<Reservation>(device, RoundUp(static_cast<int64_t>(bytes), kMappingUnit));
  if (check::Enabled()) check::NoteAllocation(reservation, reservation->bytes());
  const std::scoped_lock lock(Reservations::Get().mutex);
  Reservations::Get().by_start.emplace(reservation->data(), reservation);
  return reservation->data();
}

void ReleaseAddresses(void* start) {
  Reservations& all = Reservations::Get();
  const std::scoped_lock lock(all.mutex);
  const auto found = all.by_start.find(start);
  if (found == all.by_start.end()) Fail(Fault::kInvalidFree, "virPtr ({}) is not the start of a reserved range", start);
  for (const auto& [address, range] : found->second->ranges) {
    if (range.live)
      Fail(Fault::kInvalidFree, "virPtr ({}) still has a mapping at {}", start, static_cast<void*>(address));
  }
  if (check::Enabled()) check::AdmitFree(MemoryBlock::Origin::kReserved, MemoryKind::kDevice, start);
  all.by_start.erase(found);
}

bool IsReserved(const void* address) {
  const std::scoped_lock lock(Reservations::Get().mutex);
  return Reservations::Get().Find(address) != nullptr;
}

void* AllocatePhysical(int device, size_t bytes) {
  return HandleTable<PhysicalBlock>::Get().Add(
      std::make_shared<PhysicalBlock>(PhysicalBlock{DeviceBackend().AllocatePhysical(device, bytes), bytes}));
}

void FreePhysical(void* handle) { HandleTable<PhysicalBlock>::Get().Remove(handle, "handle"); }

void MapMemory(void* start, size_t bytes, void* handle) {
  const auto block = HandleTable<PhysicalBlock>::Get().Find(handle, "handle");
  if (bytes != block->bytes)
    Fail(Fault::kOutOfRange, "size is {}, expected the physical block's {}", bytes, block->bytes);
  std::optional<TraceSpan> span;
  TraceMapping(span, "aclrtMapMem", start);

  auto* const first = static_cast<std::byte*>(start);
  std::unique_lock lock(Reservations::Get().mutex);
  std::shared_ptr<Reservation> reservation;
  while (true) {
    reservation = Reservations::Get().Find(start);
    if (!reservation || (first - reservation->data()) % kMappingUnit != 0 ||
        bytes > reservation->bytes() - (first - reservation->data())) {
      Fail(Fault::kOutOfRange, "virPtr is {}, expected a multiple of {} with {} bytes of one reserved range after it",
           start, kMappingUnit, bytes);
    }
    const auto earlier = ClearRange(*reservation, first, bytes);
    if (!earlier) break;
    lock.unlock();
    earlier->wait();
    lock.lock();
  }
  const auto mapping = std::make_shared<Mapping>(reservation, start, block);
  Reservation::Range& range = reservation->ranges[first] = {bytes, mapping->Gone(), /*live=*/false};
  if (check::Enabled()) check::NoteMapping({first, bytes}, block->was_mapped);
  AddBlock(mapping);
  range.live = block->was_mapped = true;
}

void UnmapMemory(void* start) {
  std::optional<TraceSpan> span;
  TraceMapping(span, "aclrtUnmapMem", start);
  auto* const first = static_cast<std::byte*>(start);
  const std::scoped_lock lock(Reservations::Get().mutex);
  const auto reservation = Reservations::Get().Find(start);
  if (!reservation || !reservation->ranges.contains(first) || !reservation->ranges.at(first).live) {
    Fail(Fault::kInvalidFree, "virPtr ({}) is not the start of a mapping", start);
  }
  Reservation::Range& range = reservation->ranges.at(first);
  if (check::Enabled()) check::AdmitUnmap({first, range.bytes});
  range.live = false;
  RemoveBlock(MemoryBlock::Origin::kMapped, MemoryKind::kDevice, start);
}

}  // namespace foothill
