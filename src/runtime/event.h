#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/capture.h"
#include "runtime/stream.h"

namespace foothill {

// Names a point in a stream. Waits and queries refer to the latest Record before them, so a later one never
// disturbs them.
class Event {
 public:
  static constexpr std::string_view kKind = "event";
  static constexpr std::string_view kLeakName = "event";

  struct Abilities {
    bool holds_streams;
    bool timed;
    bool resettable;
    bool complete_when_unrecorded;
    bool reports_waits;
    bool capturable;
  };

  explicit Event(Abilities abilities) : abilities_(abilities) {}

  void Record(const std::shared_ptr<Stream>& stream);
  void Reset();
  bool IsComplete() const;

  // Holds the host, and throws the failure of any work that it waited for.
  void Synchronize(Deadline deadline) const;

  // Holds the stream's later tasks, and not the host.
  void Hold(const std::shared_ptr<Stream>& stream);

  // Whether the recorded work is done, and every stream that was held has gone on.
  bool HaveWaitsPassed() const;

  static Milliseconds Elapsed(const Event& start, const Event& end);

 private:
  struct Mark {
    std::shared_ptr<Stream> stream;
    Stream::Ticket ticket;
    std::shared_ptr<std::shared_ptr<const Marker>> marker;  // set by the stream's thread, as it issues the ticket
  };

  std::optional<Mark> LatestMark() const;  // refuses one in a capture
  std::shared_ptr<const Marker> Reached(std::string_view name) const;

  const Abilities abilities_;
  mutable std::mutex mutex_;
  std::optional<Mark> mark_;
  std::optional<CapturePoint> captured_;  // in its place
  std::vector<AwaitedTask> waits_;        // the latest of each stream
};

}  // namespace foothill
