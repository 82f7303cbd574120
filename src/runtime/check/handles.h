// Checked mode's record of the objects that a program must destroy. Each does nothing unless that mode is on.
#pragma once

#include <string_view>

#include "core/export.h"

namespace foothill::check {

// `kind` is a noun that takes an s, and a string literal.
FOOTHILL_PRIVATE void NoteHandle(const void* handle, std::string_view kind);
FOOTHILL_PRIVATE void NoteHandleEnded(const void* handle) noexcept;

// For an executor that was just launched for the last time, or destroyed; and for a handle that names none.
void NoteSpent(const void* executor);
void ReportSpent(const void* executor);

// Warns of what is still live, and throws if there has been any finding since the last time.
void Finalize();

}  // namespace foothill::check
