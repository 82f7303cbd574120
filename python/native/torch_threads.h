// PyTorch's OpenMP threads spin for a while after each of its operators. A second pool would share the cores with
// them, so calls on PyTorch's tensors run on those very threads.
#pragma once

#include "core/function_ref.h"

namespace foothill::python {

// From now on, a forked child does without them: GNU's OpenMP hangs there.
void WatchForForks();

// Call only once PyTorch is loaded.
bool HasTorchThreads();

// Calls `body` on at most `threads` of PyTorch's `team`, and throws what one of them threw.
void RunOnTorchThreads(int team, int threads, FunctionRef<void()> body);

}  // namespace foothill::python
