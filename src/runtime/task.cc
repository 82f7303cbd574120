#include "runtime/task.h"

#include "backend/traced_queue.h"
#include "core/trace.h"

namespace foothill {

void RunTraced(std::string_view call, const std::vector<Access>& accesses, Queue& queue,
               FunctionRef<void(Queue&)> work) {
  if (!Tracing()) return work(queue);
  TraceSpan span{std::string(call)};
  for (const Access& access : accesses) span.AddArgument(access.argument, access.view);
  WithTracedQueue(queue, work);
}

}  // namespace foothill
