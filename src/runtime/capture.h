// Recording streams' work as a graph. A call that a capture forbids throws, and spoils that capture: it then takes no
// more work, and its end fails. While no capture is open, each question here costs one load.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/task.h"

namespace foothill {

struct Capture;

// Whose unsafe calls a capture bars: every thread's, its own thread's, or nobody's. A thread has a mode too.
enum class CaptureMode : uint8_t { kGlobal, kThreadLocal, kRelaxed };

// Sets this thread's mode, and returns the old one.
CaptureMode ExchangeCaptureMode(CaptureMode mode);

// EndCapture gives the graph's handle.
void BeginCapture(const Stream& stream, CaptureMode mode);
void* EndCapture(const Stream& stream);

// For a stream that is being destroyed.
void AbandonCapture(const Stream& stream);

struct CaptureInfo {
  void* graph;
  bool spoiled;
};

std::optional<CaptureInfo> CaptureOf(const Stream& stream);
inline bool IsCapturing(const Stream& stream) { return CaptureOf(stream).has_value(); }

// Takes the task, if the stream is capturing.
bool RecordInCapture(const Stream& stream, Task& task);

// What an event names in a capture: for each of its streams, how many steps come before. Joining is a stream's first.
struct CapturePoint {
  std::weak_ptr<Capture> capture;
  std::vector<size_t> steps;
};

std::optional<CapturePoint> MarkInCapture(const Stream& stream);

// The stream joins the capture, if it is not yet in it.
void AwaitInCapture(const Stream& stream, const CapturePoint& point);

// For the host's waits and queries.
void RefuseWaitInCapture(const Stream& stream);
[[noreturn]] void RefuseCapturedEvent(const CapturePoint& point);

void RefuseDefaultStreamInCapture(int device);

// For a copy or fill that is done when its call returns. It may have been given a stream.
void RefuseUnsafeCallInCapture(const Stream* stream);

}  // namespace foothill
