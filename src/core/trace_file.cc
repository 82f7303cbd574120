#include "core/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "core/error.h"
#include "core/log.h"

namespace foothill {
namespace {

constexpr std::string_view kTraceStart = R"({"producer":"Foothill","displayTimeUnit":"ns","traceEvents":[
{"ph":"M","pid":0,"name":"trace_start","args":{}})";
constexpr std::string_view kTraceEnd = "\n]}\n";

constexpr std::chrono::milliseconds kLongestTraceWait{500};
constexpr size_t kLargestTraceBacklog = size_t{64} << 20;

// Each is a byte of the file. A process shares the first for as long as it lives, and owns the second while it writes.
enum class TraceLock : uint8_t { kPresence, kWriting };

// Never waits.
bool LockTrace(int descriptor, TraceLock which, short type) {
  struct flock range{};
  range.l_type = type;
  range.l_start = static_cast<off_t>(which);
  range.l_len = 1;
  return TEMP_FAILURE_RETRY(fcntl(descriptor, F_SETLK, &range)) == 0;
}

bool WriteAt(int descriptor, std::string_view text, off_t place) {
  errno = ENOSPC;  // a short write sets none
  return pwrite(descriptor, text.data(), text.size(), place) == std::ssize(text);
}

std::string LastSystemError() { return std::generic_category().message(errno); }

}  // namespace

TraceFile::TraceFile(const std::string& path)
    : path_(path), descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666)) {
  if (descriptor_ < 0) FailToStart(LastSystemError());
  try {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) FailToStart("it is not a regular file");
    if (LockForWriting(/*wait=*/true)) Start();
    LockTrace(descriptor_, TraceLock::kWriting, F_UNLCK);
  } catch (const std::exception&) {
    close(descriptor_);
    throw;
  }
}

TraceFile::~TraceFile() { close(descriptor_); }

// The kernel's own wait for a lock has no time-out.
bool TraceFile::LockForWriting(bool wait) const {
  const auto deadline = std::chrono::steady_clock::now() + kLongestTraceWait;
  while (!LockTrace(descriptor_, TraceLock::kWriting, F_WRLCK)) {
    if (errno != EAGAIN && errno != EACCES) FailToStart(LastSystemError());
    if (!wait || std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return true;
}

// With the lock for writing.
void TraceFile::Start() {
  if (LockTrace(descriptor_, TraceLock::kPresence, F_WRLCK)) {
    const std::string_view mark = kTraceStart.substr(0, kTraceStart.find(','));
    std::string start(mark.size(), '\0');
    if (pread(descriptor_, start.data(), start.size(), 0) != 0 && start != mark) {
      FailToStart("it holds something other than a Foothill trace, which would be lost");
    }
    if (ftruncate(descriptor_, 0) != 0 || !WriteAt(descriptor_, fmt::format("{}{}", kTraceStart, kTraceEnd), 0)) {
      FailToStart(LastSystemError());
    }
  }
  LockTrace(descriptor_, TraceLock::kPresence, F_RDLCK);
  started_ = true;
}

void TraceFile::FailToStart(std::string_view cause) const {
  Fail(Fault::kInvalidSetting, "FOOTHILL_TRACE is {}, which cannot be written: {}", Quoted(path_), cause);
}

void TraceFile::Append(std::string_view event) {
  const std::scoped_lock lock(mutex_);
  if (failed_) return;
  const bool held_up = !backlog_.empty() || !started_;
  if (backlog_.size() < kLargestTraceBacklog) {
    backlog_ += fmt::format(",\n{}", event);
    ++backlog_events_;
  } else {
    ++lost_events_;
  }
  WriteBacklog(/*wait=*/!held_up);
}

void TraceFile::Finish() {
  const std::scoped_lock lock(mutex_);
  if (!failed_ && !backlog_.empty()) WriteBacklog(/*wait=*/true);
  if (const int64_t lost = backlog_events_ + lost_events_; !failed_ && lost > 0) {
    Log(LogLevel::kError, "error",
        fmt::format("the trace {} lacks {} events, because another process kept it locked", Quoted(path_), lost));
  }
}

void TraceFile::WriteBacklog(bool wait) {
  try {
    if (!LockForWriting(wait)) return;
    if (!started_) Start();
    const off_t size = lseek(descriptor_, 0, SEEK_END);
    const off_t place = size - std::ssize(kTraceEnd);
    if (!WriteAt(descriptor_, std::exchange(backlog_, {}).append(kTraceEnd), place)) {
      const std::string cause = LastSystemError();
      if (ftruncate(descriptor_, size) == 0) WriteAt(descriptor_, kTraceEnd, place);
      Fail(Fault::kInvalidSetting, "the trace {} ends early: {}", Quoted(path_), cause);
    }
    backlog_events_ = 0;
  } catch (const std::exception& error) {
    failed_ = true;
    LockTrace(descriptor_, TraceLock::kWriting, F_UNLCK);
    return Log(LogLevel::kError, "error", error.what());
  }
  LockTrace(descriptor_, TraceLock::kWriting, F_UNLCK);
}

}  // namespace foothill
