#include "core/trace.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "core/function_ref.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/trace_file.h"

namespace foothill {
namespace {

using TraceEvent = nlohmann::ordered_json;

constexpr int kHostGroup = -1;

thread_local int traced_device = kHostGroup;
thread_local bool track_is_named = false;
thread_local TraceSpan* innermost_span = nullptr;

// Only a lack of memory can fail here, and the traced work matters more than its trace.
void TryToTrace(FunctionRef<void()> step) noexcept {
  try {
    step();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

TraceFile* GetTraceFile() {
  static TraceFile* const file = []() -> TraceFile* {
    const auto& path = GetSettings().trace;
    if (!path) return nullptr;
    auto* const opened = new TraceFile(*path);
    std::atexit([] {
      if (!IsForkedChild()) TryToTrace([] { GetTraceFile()->Finish(); });
    });
    return opened;
  }();
  return file;
}

// Viewers group tracks by "process", so each device poses as one. The numbers fit an int32, and differ between
// processes.
int64_t GroupOf(int device) { return int64_t{getpid()} % 2'000'000 * 1025 + device + 2; }

void EmitEvent(TraceEvent event, int device) {
  event["pid"] = GroupOf(device);
  event["tid"] = gettid();
  GetTraceFile()->Append(event.dump(-1, ' ', false, TraceEvent::error_handler_t::replace));
}

void EmitName(const char* what, int device, const std::string& name) {
  EmitEvent({{"ph", "M"}, {"name", what}, {"args", {{"name", name}}}}, device);
}

// A name with a rank replaces one without, and nothing replaces that.
void NameGroup(int device, const std::string& rank) {
  static std::mutex mutex;
  static auto* const named = new std::set<std::pair<int, bool>>;
  const std::scoped_lock lock(mutex);
  if (named->contains({device, true}) || !named->emplace(device, !rank.empty()).second) return;
  const std::string place = device == kHostGroup ? "host" : fmt::format("device {}", device);
  EmitName("process_name", device, fmt::format("{}{}, process {}", rank, place, getpid()));
}

void NameTrack(int device, const std::string& name) {
  traced_device = device;
  track_is_named = true;
  NameGroup(device, "");
  EmitName("thread_name", device, name);
}

}  // namespace

bool Tracing() { return !IsForkedChild() && GetTraceFile() != nullptr; }

void TraceThreadAs(int device, const std::string& name) noexcept {
  TryToTrace([&] { NameTrack(device, name); });
}

void TraceRank(int device, int rank, std::string_view communicator) noexcept {
  TryToTrace([&] { NameGroup(device, fmt::format("rank {} of {}, ", rank, communicator)); });
}

TraceSpan::TraceSpan(std::string name, Kind kind) : name_(std::move(name)), kind_(kind), enclosing_(innermost_span) {
  if (kind_ == Kind::kNested) innermost_span = this;
}

TraceSpan::~TraceSpan() {
  TryToTrace([this] { Record(); });
  if (kind_ != Kind::kNested) return;
  innermost_span = enclosing_;
  if (enclosing_ != nullptr) enclosing_->flops_ += flops_;
}

void TraceSpan::AddArgument(std::string_view key, const TensorView& view) {
  AddArgument(key, fmt::format("{}{}", NameOf(view.type), ToString(view.shape)));
}

void TraceSpan::Record() const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const double length = Microseconds(std::chrono::steady_clock::now() - start_).count();
  const double start = Microseconds(start_.time_since_epoch()).count();
  if (!track_is_named) NameTrack(kHostGroup, "host thread");

  TraceEvent arguments = TraceEvent::object();
  for (const auto& [key, value] : arguments_) {
    TraceEvent& text = arguments[std::string(key)];  // a batch of messages repeats a name
    text = text.is_null() ? value : text.get<std::string>() + " " + value;
  }
  if (flops_ > 0) arguments.update({{"FLOPs", flops_}, {"GFLOP/s", flops_ / length / 1e3}});
  if (bytes_ > 0) arguments.update({{"bytes", bytes_}, {"GB/s", static_cast<double>(bytes_) / length / 1e3}});
  if (kind_ == Kind::kNested) {
    return EmitEvent({{"ph", "X"}, {"name", name_}, {"ts", start}, {"dur", length}, {"args", arguments}},
                     traced_device);
  }
  static std::atomic<uint64_t> next_id = 0;
  TraceEvent event = {{"ph", "b"}, {"name", name_}, {"ts", start}, {"cat", "foothill"}, {"args", arguments}};
  event["id2"]["local"] = fmt::format("{:#x}", ++next_id);
  EmitEvent(event, traced_device);
  event.update({{"ph", "e"}, {"ts", start + length}, {"args", TraceEvent::object()}});
  EmitEvent(event, traced_device);
}

}  // namespace foothill
