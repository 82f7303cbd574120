#include "runtime/capture.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "runtime/check/checker.h"
#include "runtime/graph.h"
#include "runtime/handle_table.h"
#include "runtime/stream.h"

namespace foothill {

struct Capture {
  // One stream's part. The first lane is that of the stream that began the capture.
  struct Lane {
    const Stream* stream;            // null once destroyed
    std::vector<size_t> tasks = {};  // by their place in the capture
    std::vector<size_t> seen = {};   // the steps of each lane that come before this one's next

    size_t steps() const { return 1 + tasks.size(); }
    size_t Seen(size_t lane) const { return lane < seen.size() ? seen[lane] : 0; }
  };

  [[noreturn]] void Spoil(std::string_view why) {
    if (spoiled_by.empty()) spoiled_by = why;
    Fail(Fault::kUnsupported, "{}. That spoils the capture", why);
  }

  void RefuseIfSpoiled() const {
    if (!spoiled_by.empty()) Fail(Fault::kUnsupported, "the capture was spoiled by an earlier call: {}", spoiled_by);
  }

  // The other lanes' tasks that no event puts before this lane's next.
  std::vector<const Task*> Beside(const Lane& lane) const {
    std::vector<const Task*> beside;
    for (size_t other = 0; other < lanes.size(); ++other) {
      if (&lanes[other] == &lane) continue;
      for (size_t step = std::max<size_t>(lane.Seen(other), 1); step < lanes[other].steps(); ++step) {
        beside.push_back(&tasks[lanes[other].tasks[step - 1]]);
      }
    }
    return beside;
  }

  int device;
  CaptureMode mode;
  std::vector<Lane> lanes;
  std::thread::id thread = std::this_thread::get_id();
  void* graph = NewHandle();
  std::vector<Task> tasks = {};
  std::string spoiled_by = {};
};

namespace {

thread_local CaptureMode thread_capture_mode = CaptureMode::kGlobal;

// All open captures, locked for as long as this lives.
class OpenCaptures {
 public:
  struct Place {
    std::shared_ptr<Capture> capture;
    Capture::Lane* lane = nullptr;
  };

  static bool Any() { return any_.load(std::memory_order_acquire); }

  OpenCaptures() = default;
  OpenCaptures(const OpenCaptures&) = delete;
  OpenCaptures& operator=(const OpenCaptures&) = delete;
  ~OpenCaptures() { any_.store(!all().empty(), std::memory_order_release); }

  std::vector<std::shared_ptr<Capture>>& all() const { return all_; }

  Place Find(const Stream* stream) const {
    for (const auto& capture : all()) {
      const auto lane = std::ranges::find(capture->lanes, stream, &Capture::Lane::stream);
      if (lane != capture->lanes.end()) return {capture, &*lane};
    }
    return {};
  }

 private:
  static std::vector<std::shared_ptr<Capture>>& List() {
    static auto* const list = new std::vector<std::shared_ptr<Capture>>;
    return *list;
  }

  static inline std::mutex mutex_;
  static inline std::atomic<bool> any_ = false;
  std::scoped_lock<std::mutex> lock_{mutex_};
  std::vector<std::shared_ptr<Capture>>& all_ = List();
};

}  // namespace

CaptureMode ExchangeCaptureMode(CaptureMode mode) { return std::exchange(thread_capture_mode, mode); }

void BeginCapture(const Stream& stream, CaptureMode mode) {
  const OpenCaptures open;
  if (open.Find(&stream).capture) Fail(Fault::kUnsupported, "stream is capturing already");
  open.all().push_back(std::make_shared<Capture>(Capture{stream.device(), mode, {{&stream}}}));
}

void* EndCapture(const Stream& stream) {
  std::shared_ptr<Capture> capture;
  {
    const OpenCaptures open;
    capture = open.Find(&stream).capture;
    if (!capture) Fail(Fault::kUnsupported, "stream is not capturing");
    if (capture->lanes[0].stream != &stream) Fail(Fault::kUnsupported, "stream joined a capture that another began");
    if (capture->mode != CaptureMode::kRelaxed && capture->thread != std::this_thread::get_id()) {
      Fail(Fault::kUnsupported, "another thread began this capture, and not in the mode RELAXED");
    }
    std::erase(open.all(), capture);
  }
  capture->RefuseIfSpoiled();
  for (size_t lane = 1; lane < capture->lanes.size(); ++lane) {
    if (capture->lanes[0].Seen(lane) == capture->lanes[lane].steps()) continue;
    Fail(Fault::kUnsupported,
         "a stream joined the capture, and no event leads from the end of its work back to this one");
  }
  return HandleTable<Graph>::Get().Add(std::make_shared<Graph>(capture->device, std::move(capture->tasks)),
                                       capture->graph);
}

void AbandonCapture(const Stream& stream) {
  if (!OpenCaptures::Any()) return;
  const OpenCaptures open;
  const auto [capture, lane] = open.Find(&stream);
  if (!capture) return;
  lane->stream = nullptr;
  if (capture->lanes[0].stream == nullptr) std::erase(open.all(), capture);
  if (capture->spoiled_by.empty()) capture->spoiled_by = "one of its streams was destroyed";
}

std::optional<CaptureInfo> CaptureOf(const Stream& stream) {
  if (!OpenCaptures::Any()) return std::nullopt;
  const OpenCaptures open;
  const auto capture = open.Find(&stream).capture;
  if (!capture) return std::nullopt;
  return CaptureInfo{capture->graph, !capture->spoiled_by.empty()};
}

bool RecordInCapture(const Stream& stream, Task& task) {
  if (!OpenCaptures::Any()) return false;
  const OpenCaptures open;
  const auto [capture, lane] = open.Find(&stream);
  if (!capture) return false;
  capture->RefuseIfSpoiled();
  if (task.awaits) capture->Spoil("a capturing stream cannot wait for an event from outside its capture");
  if (check::Enabled()) check::AdmitToCapture(task, capture->Beside(*lane));
  capture->tasks.push_back(std::move(task));
  lane->tasks.push_back(capture->tasks.size() - 1);
  return true;
}

std::optional<CapturePoint> MarkInCapture(const Stream& stream) {
  if (!OpenCaptures::Any()) return std::nullopt;
  const OpenCaptures open;
  const auto [capture, lane] = open.Find(&stream);
  if (!capture) return std::nullopt;
  capture->RefuseIfSpoiled();
  CapturePoint point{capture, lane->seen};
  point.steps.resize(capture->lanes.size());
  point.steps[lane - capture->lanes.data()] = lane->steps();
  return point;
}

void AwaitInCapture(const Stream& stream, const CapturePoint& point) {
  const OpenCaptures open;
  const auto capture = point.capture.lock();
  if (std::ranges::find(open.all(), capture) == open.all().end()) {
    Fail(Fault::kUnsupported, "event was last recorded in a capture that has ended");
  }
  capture->RefuseIfSpoiled();
  auto [own, lane] = open.Find(&stream);
  if (own && own != capture) own->Spoil("a capturing stream cannot wait for an event of another capture");
  if (stream.device() != capture->device) capture->Spoil("a stream of another device cannot join a capture");
  if (!own) lane = &capture->lanes.emplace_back(Capture::Lane{&stream});
  lane->seen.resize(capture->lanes.size());
  for (size_t other = 0; other < point.steps.size(); ++other) {
    lane->seen[other] = std::max(lane->seen[other], point.steps[other]);
  }
}

void RefuseWaitInCapture(const Stream& stream) {
  if (!OpenCaptures::Any()) return;
  const OpenCaptures open;
  if (const auto capture = open.Find(&stream).capture) {
    capture->Spoil(
        fmt::format("{} is capturing, so the host can neither wait for it nor query it", stream.timeline()->name()));
  }
}

void RefuseCapturedEvent(const CapturePoint& point) {
  constexpr std::string_view kWhy =
      "event was last recorded in a capture, so the host can neither wait for it nor query it";
  const OpenCaptures open;
  const auto found = std::ranges::find(open.all(), point.capture.lock());
  if (found != open.all().end()) (*found)->Spoil(kWhy);
  Fail(Fault::kUnsupported, "{}", kWhy);
}

void RefuseDefaultStreamInCapture(int device) {
  if (!OpenCaptures::Any()) return;
  const OpenCaptures open;
  for (const auto& capture : open.all()) {
    if (capture->device != device || capture->thread != std::this_thread::get_id()) continue;
    capture->Spoil("a capturing thread cannot use the default stream");
  }
}

void RefuseUnsafeCallInCapture(const Stream* stream) {
  if (!OpenCaptures::Any()) return;
  const OpenCaptures open;
  if (const auto capture = stream != nullptr ? open.Find(stream).capture : nullptr) {
    capture->Spoil("a recorded copy or fill may touch only device memory and pinned host memory");
  }
  for (const auto& capture : open.all()) {
    const CaptureMode looser = std::max(capture->mode, thread_capture_mode);
    const bool own = capture->thread == std::this_thread::get_id();
    if (looser == CaptureMode::kGlobal || (looser == CaptureMode::kThreadLocal && own)) {
      capture->Spoil("a synchronous copy or fill is barred during this capture: see aclmdlRICaptureThreadExchangeMode");
    }
  }
}

}  // namespace foothill
