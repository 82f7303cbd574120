#pragma once

#include <mutex>
#include <string>
#include <string_view>

namespace foothill {

// A file of Chrome trace events that is whole JSON after every append, so that a crash loses nothing. Processes that
// have it open at the same time, as the ranks of one job do, add to one trace. The first starts it afresh.
class TraceFile {
 public:
  // Refuses a file that holds anything but an earlier trace.
  explicit TraceFile(const std::string& path);
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile();

  // `event` is a JSON object. The first failure is logged, and ends the trace.
  void Append(std::string_view event);

 private:
  void Start();
  [[noreturn]] void FailToStart(std::string_view cause) const;

  const std::string path_;
  const int descriptor_;
  std::mutex mutex_;
  bool failed_ = false;
};

}  // namespace foothill
