#include "backend/cpu/virtual_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

namespace foothill::cpu {
namespace {

constexpr int kReservedPages = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

[[noreturn]] void FailMapping(std::string_view doing, size_t bytes) {
  Fail(Fault::kOutOfMemory, "cannot {} {} bytes: {}", doing, bytes, std::generic_category().message(errno));
}

// A piece of one sparse file in memory. A file for each would run out of descriptors.
class HostPages final : public PhysicalMemory {
 public:
  explicit HostPages(size_t bytes) : bytes_(bytes) {
    static std::mutex mutex;
    static int file = -1;
    static off_t length = 0;
    const std::scoped_lock lock(mutex);
    if (file < 0) file = memfd_create("foothill", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, length + static_cast<off_t>(bytes)) != 0) FailMapping("allocate", bytes);
    file_ = file;
    offset_ = length;
    length += static_cast<off_t>(bytes);
  }
  HostPages(const HostPages&) = delete;
  HostPages& operator=(const HostPages&) = delete;
  ~HostPages() override {
    fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_, static_cast<off_t>(bytes_));
  }

  void MapAt(void* start) const override {
    if (mmap(start, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_, offset_) == MAP_FAILED) {
      FailMapping("map", bytes_);
    }
    madvise(start, bytes_, MADV_HUGEPAGE);  // a hint, so failure is harmless
  }

  // If this fails the pages stay, until the next mapping there replaces them.
  void UnmapAt(void* start) const noexcept override {
    // NOLINTNEXTLINE(bugprone-unused-return-value): on failure the old pages stay, until the range is released
    static_cast<void>(mmap(start, bytes_, PROT_NONE, kReservedPages | MAP_FIXED, -1, 0));
  }

 private:
  size_t bytes_;
  int file_;
  off_t offset_;
};

}  // namespace

MemoryUse HostMemoryUse() {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  MemoryUse use{page * sysconf(_SC_AVPHYS_PAGES), page * sysconf(_SC_PHYS_PAGES)};
  // sysconf counts the page cache as used, and that soon fills any machine.
  std::ifstream facts("/proc/meminfo");
  for (std::string word; facts >> word;) {
    if (size_t kibibytes = 0; word == "MemAvailable:" && facts >> kibibytes) use.free_bytes = kibibytes << 10;
  }
  return use;
}

void* ReserveHostAddresses(size_t bytes) {
  void* const room = mmap(nullptr, bytes + kMappingUnit, PROT_NONE, kReservedPages, -1, 0);
  if (room == MAP_FAILED) FailMapping("reserve", bytes);
  const size_t before = -reinterpret_cast<uintptr_t>(room) % kMappingUnit;
  std::byte* const start = static_cast<std::byte*>(room) + before;
  if (before > 0) munmap(room, before);
  munmap(start + bytes, kMappingUnit - before);
  return start;
}

void ReleaseHostAddresses(void* start, size_t bytes) noexcept { munmap(start, bytes); }

std::unique_ptr<const PhysicalMemory> AllocateHostPages(size_t bytes) {
  // The file would take any size, and its pages would fail only when touched.
  if (std::cmp_greater(bytes, sysconf(_SC_PAGESIZE) * sysconf(_SC_PHYS_PAGES))) {
    Fail(Fault::kOutOfMemory, "cannot allocate {} bytes: the machine has less", bytes);
  }
  return std::make_unique<const HostPages>(bytes);
}

}  // namespace foothill::cpu
