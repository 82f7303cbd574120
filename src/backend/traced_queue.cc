#include "backend/traced_queue.h"

#include <utility>

#include "backend/cost.h"
#include "core/trace.h"

namespace foothill {
namespace {

class TracedQueue final : public Queue {
 public:
  explicit TracedQueue(Queue& queue) : queue_(queue) {}

  Backend& backend() const override { return queue_.backend(); }

  void Copy(void* to, const void* from, size_t bytes) override {
    Moves("copy", static_cast<int64_t>(bytes), [&] { queue_.Copy(to, from, bytes); });
  }
  void CopyRows(const RowCopy& rows) override {
    Moves("copy", static_cast<int64_t>(rows.width * rows.height), [&] { queue_.CopyRows(rows); });
  }
  void Fill(void* to, uint8_t value, size_t bytes) override {
    Moves("fill", static_cast<int64_t>(bytes), [&] { queue_.Fill(to, value, bytes); });
  }

  const char* Run(const Kernel& kernel, const Addresses& addresses) override {
    const Cost cost = CostOf(kernel, addresses, queue_);
    TraceSpan span(cost.work);
    span.AddFlops(cost.flops);
    span.AddBytes(cost.bytes);
    const char* const name = queue_.Run(kernel, addresses);
    span.AddArgument("kernel", name);
    queue_.Finish();
    return name;
  }

  std::shared_ptr<const Marker> Mark() override { return queue_.Mark(); }
  void Await(const Marker& marker) override { queue_.Await(marker); }
  void* CurrentCudaStream() override { return queue_.CurrentCudaStream(); }
  void WhenDone(std::function<void(const std::exception_ptr&)> then) override { queue_.WhenDone(std::move(then)); }
  void Finish() override { queue_.Finish(); }

 private:
  void Moves(const char* name, int64_t bytes, FunctionRef<void()> work) {
    TraceSpan span(name);
    span.AddBytes(bytes);
    work();
    queue_.Finish();
  }

  Queue& queue_;
};

}  // namespace

void WithTracedQueue(Queue& queue, FunctionRef<void(Queue&)> body) {
  TracedQueue traced(queue);
  body(traced);
  queue.Finish();
}

}  // namespace foothill
