#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace foothill {

// A file of Chrome trace events that is whole JSON after every append, so that a crash loses nothing. Processes that
// have it open at the same time, as the ranks of one job do, add to one trace. The first starts it afresh.
//
// A process may be stopped in the middle of a write. The others wait for it once, briefly, and then keep their events
// until the file is free.
class TraceFile {
 public:
  // Refuses a file that holds anything but an earlier trace.
  explicit TraceFile(const std::string& path);
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile();

  // `event` is a JSON object. The first failure is logged, and ends the trace.
  void Append(std::string_view event);

  // For the end of the process: a last try at the events that were kept. Logs how many are lost.
  void Finish();

 private:
  // False if another process still holds the file, after a moment if `wait` is set.
  bool LockForWriting(bool wait) const;
  void Start();
  void WriteBacklog(bool wait);
  [[noreturn]] void FailToStart(std::string_view cause) const;

  const std::string path_;
  const int descriptor_;
  std::mutex mutex_;
  bool started_ = false;
  bool failed_ = false;
  std::string backlog_;  // events, each after a comma
  int64_t backlog_events_ = 0;
  int64_t lost_events_ = 0;
};

}  // namespace foothill
