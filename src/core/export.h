#pragma once

// Marks what Foothill's own modules need from libfoothill.so. These symbols carry the version FOOTHILL_PRIVATE and
// may change in any release.
#define FOOTHILL_PRIVATE __attribute__((visibility("default")))
