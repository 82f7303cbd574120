#include "runtime/check/checker.h"

// The benchmark gives Foothill and its peers the same memory, which checked mode would refuse as not the device's.
extern "C" void AdoptMemory(void* memory, size_t bytes) { foothill::check::Adopt(memory, bytes); }
