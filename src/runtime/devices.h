// Virtual devices. Each has a default context, which all threads share while any of them has the device set.
#pragma once

#include <string_view>

#include "runtime/stream.h"

namespace foothill {

// Throws Fault::kInvalidDevice. `name` is the argument that held the number.
void CheckDevice(int device, std::string_view name);

// Makes the device's default context current, and counts one more user of it.
void SetDevice(int device);

// Counts one user less, or with `force` all of them. With none left, waits for the default context's work and destroys
// it. `force` drops work that is stuck behind a collective.
void ResetDevice(int device, bool force);

// Waits for every context's streams on the device.
void SynchronizeDevice(int device, Deadline deadline);

}  // namespace foothill
