// The timeline that FOOTHILL_TRACE asks for. A thread is a track, and a device is a group of tracks.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/export.h"
#include "core/tensor_view.h"

namespace foothill {

// Opens the file on first use, and throws while it cannot.
FOOTHILL_PRIVATE bool Tracing();

// The rest is for use only while tracing.

// From now on this thread's spans go on a track of that name. Other threads' tracks are in the group "host".
void TraceThreadAs(int device, const std::string& name) noexcept;

// Names the device's group after its rank in the first communicator that it uses.
void TraceRank(int device, int rank, std::string_view communicator) noexcept;

// The time from its construction to its destruction. A span that cannot be recorded is dropped.
class TraceSpan {
 public:
  enum class Kind : uint8_t {
    kNested,     // inside the thread's enclosing span, to whose FLOPs it adds its own
    kAlongside,  // may overlap others in any way, and gets a row of its own
  };

  explicit TraceSpan(std::string name, Kind kind = Kind::kNested);
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan();

  void AddArgument(std::string_view key, std::string value) { arguments_.emplace_back(key, std::move(value)); }
  void AddArgument(std::string_view key, const TensorView& view);

  // Each is shown with the rate that it makes.
  void AddFlops(double flops) { flops_ += flops; }
  void AddBytes(int64_t bytes) { bytes_ += bytes; }

 private:
  void Record() const;

  std::string name_;
  Kind kind_;
  TraceSpan* enclosing_;
  std::vector<std::pair<std::string_view, std::string>> arguments_;  // keys are string literals
  double flops_ = 0;
  int64_t bytes_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace foothill
