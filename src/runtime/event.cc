#include "runtime/event.h"

namespace foothill {

void Event::Record(const std::shared_ptr<Stream>& stream) {
  const auto marker = std::make_shared<std::shared_ptr<const Marker>>();
  const auto stamp = [marker](Queue& queue, const std::stop_token& /*stop*/) { *marker = queue.Mark(); };
  const Stream::Ticket ticket = stream->Submit({"aclrtRecordEvent", {}, stamp});
  const std::scoped_lock lock(mutex_);
  mark_ = Mark{stream, ticket, marker};
}

void Event::Reset() {
  if (!abilities_.resettable) {
    Fail(Fault::kUnsupported, "event must come from aclrtCreateEventWithFlag with ACL_EVENT_SYNC");
  }
  const std::scoped_lock lock(mutex_);
  mark_.reset();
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

void Event::Hold(Stream& stream) const {
  if (!abilities_.holds_streams) Fail(Fault::kUnsupported, "event was created without ACL_EVENT_SYNC");
  const auto mark = LatestMark();
  if (!mark) return;
  const auto wait = [mark = *mark](Queue& queue, const std::stop_token& stop) {
    if (mark.stream->WaitUntilIssued(mark.ticket, stop) && *mark.marker) queue.Await(**mark.marker);
  };
  stream.Submit({"aclrtStreamWaitEvent", {}, wait, Rules::kCopy, std::pair(mark->stream, mark->ticket)});
}

Milliseconds Event::Elapsed(const Event& start, const Event& end) {
  const auto from = start.Reached("startEvent");
  return end.Reached("endEvent")->Since(*from);
}

std::optional<Event::Mark> Event::LatestMark() const {
  const std::scoped_lock lock(mutex_);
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
