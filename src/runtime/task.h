#pragma once

#include <functional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "core/tensor_view.h"

namespace foothill {

// Memory that a task touches. Names are string literals.
struct Access {
  std::string_view argument;
  TensorView view;
  bool writes = false;
};

// One step of a stream.
struct Task {
  std::string_view call;
  std::vector<Access> accesses;
  // Runs on the stream's thread. It may block, provided that it wakes when `stop` is set.
  std::function<void(Queue& queue, const std::stop_token& stop)> run;
};

}  // namespace foothill
