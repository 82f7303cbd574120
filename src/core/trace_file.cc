#include "core/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/error.h"
#include "core/log.h"

namespace foothill {
namespace {

constexpr std::string_view kTraceStart = R"({"producer":"Foothill","displayTimeUnit":"ns","traceEvents":[
{"ph":"M","pid":0,"name":"trace_start","args":{}})";
constexpr std::string_view kTraceEnd = "\n]}\n";

// Each is a byte of the file. A process shares the first for as long as it lives, and owns the second while it writes.
enum class TraceLock : uint8_t { kPresence, kWriting };

bool LockTrace(int descriptor, TraceLock which, short type, int command = F_SETLKW) {
  struct flock range{};
  range.l_type = type;
  range.l_start = static_cast<off_t>(which);
  range.l_len = 1;
  return TEMP_FAILURE_RETRY(fcntl(descriptor, command, &range)) == 0;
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
    Start();
  } catch (const std::exception&) {
    close(descriptor_);
    throw;
  }
}

TraceFile::~TraceFile() { close(descriptor_); }

void TraceFile::Start() {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) FailToStart("it is not a regular file");
  if (!LockTrace(descriptor_, TraceLock::kWriting, F_WRLCK)) FailToStart(LastSystemError());
  if (LockTrace(descriptor_, TraceLock::kPresence, F_WRLCK, F_SETLK)) {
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
  LockTrace(descriptor_, TraceLock::kWriting, F_UNLCK);
}

void TraceFile::FailToStart(std::string_view cause) const {
  Fail(Fault::kInvalidSetting, "FOOTHILL_TRACE is {}, which cannot be written: {}", Quoted(path_), cause);
}

void TraceFile::Append(std::string_view event) {
  const std::string text = fmt::format(",\n{}{}", event, kTraceEnd);
  const std::scoped_lock lock(mutex_);
  if (failed_) return;
  LockTrace(descriptor_, TraceLock::kWriting, F_WRLCK);
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  const off_t place = size - std::ssize(kTraceEnd);
  failed_ = !WriteAt(descriptor_, text, place);
  const int cause = errno;
  if (failed_ && ftruncate(descriptor_, size) == 0) WriteAt(descriptor_, kTraceEnd, place);
  LockTrace(descriptor_, TraceLock::kWriting, F_UNLCK);
  if (failed_) {
    Log(LogLevel::kError, "error",
        fmt::format("the trace {} ends early: {}", Quoted(path_), std::generic_category().message(cause)));
  }
}

}  // namespace foothill
