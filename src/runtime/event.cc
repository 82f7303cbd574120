#include "runtime/event.h"

#include <algorithm>
#include <utility>

namespace foothill {

void Event::Record(const std::shared_ptr<Stream>& stream) {
  if (auto point = MarkInCapture(*stream)) {
    if (!abilities_.capturable)
      Fail(Fault::kUnsupported, "event has ACL_EVENT_EXTERNAL, which a capture cannot record");
    const std::scoped_lock lock(mutex_);
    mark_.reset();
    captured_ = std::move(point);
    return;
  }
  const auto marker = std::make_shared<std::shared_ptr<const Marker>>();
  const auto stamp = [marker](Queue& queue, const std::stop_token& /*stop*/) { *marker = queue.Mark(); };
  const Stream::Ticket ticket = stream->Submit({"aclrtRecordEvent", {}, stamp});
  const std::scoped_lock lock(mutex_);
  mark_ = Mark{stream, ticket, marker};
  captured_.reset();
}

void Event::Reset() {
  if (!abilities_.resettable) {
    Fail(Fault::kUnsupported, "event must come from aclrtCreateEventWithFlag with ACL_EVENT_SYNC");
  }
  const std::scoped_lock lock(mutex_);
  mark_.reset();
  captured_.reset();
}

bool Event::IsComplete() const {
  const auto mark = LatestMark();
  return mark ? mark->stream->IsDone(mark->ticket) : abilities_.complete_when_unrecorded;
}

void Event::Synchronize(Deadline deadline) const {
  const auto mark = LatestMark();
  if (!mark) return;
  if (!mark->stream->Wait(mark->ticket, deadline)) Fail(Fault::kEventTimeout, "the time-out expired before the event");
  mark->stream->ThrowIfFailed();
}

void Event::Hold(const std::shared_ptr<Stream>& stream) {
  if (!abilities_.holds_streams) Fail(Fault::kUnsupported, "event was created without ACL_EVENT_SYNC");
  std::unique_lock lock(mutex_);
  const auto captured = captured_;
  const auto mark = mark_;
  lock.unlock();
  if (captured) return AwaitInCapture(*stream, *captured);
  if (!mark) return;
  const auto wait = [mark = *mark](Queue& queue, const std::stop_token& stop) {
    if (mark.stream->WaitUntilIssued(mark.ticket, stop) && *mark.marker) queue.Await(**mark.marker);
  };
  const Stream::Ticket ticket =
      stream->Submit({"aclrtStreamWaitEvent", {}, wait, Rules::kCopy, std::pair(mark->stream, mark->ticket)});
  lock.lock();
  // Nobody else can name a stream that only this list holds, and its thread has ended.
  std::erase_if(waits_, [&](const AwaitedTask& each) { return each.first == stream || each.first.use_count() == 1; });
  waits_.emplace_back(stream, ticket);
}

bool Event::HaveWaitsPassed() const {
  if (!abilities_.reports_waits) Fail(Fault::kUnsupported, "event must not come from aclrtCreateEventExWithFlag");
  const auto mark = LatestMark();
  const std::scoped_lock lock(mutex_);
  return (!mark || mark->stream->IsDone(mark->ticket)) &&
         std::ranges::all_of(waits_, [](const AwaitedTask& wait) { return wait.first->IsDone(wait.second); });
}

Milliseconds Event::Elapsed(const Event& start, const Event& end) {
  const auto from = start.Reached("startEvent");
  return end.Reached("endEvent")->Since(*from);
}

std::optional<Event::Mark> Event::LatestMark() const {
  const std::scoped_lock lock(mutex_);
  if (captured_) RefuseCapturedEvent(*captured_);
  return mark_;
}

std::shared_ptr<const Marker> Event::Reached(std::string_view name) const {
  if (!abilities_.timed) Fail(Fault::kEventUntimed, "{} was created without ACL_EVENT_TIME_LINE", name);
  const auto mark = LatestMark();
  if (!mark) Fail(Fault::kEventUntimed, "{} was never recorded", name);
  if (!mark->stream->IsDone(mark->ticket)) Fail(Fault::kEventPending, "{} is still pending: synchronize first", name);
  if (!*mark->marker) Fail(Fault::kEventUntimed, "{} was cancelled with its stream", name);
  return *mark->marker;
}

}  // namespace foothill
