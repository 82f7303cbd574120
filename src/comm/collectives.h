// The data movement of each collective, for a turn whose ranks have agreed on the call. Every rank talks to every
// other directly. Buffers are device memory, and counts may be 0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "comm/turn.h"
#include "core/problems/combine.h"

namespace foothill {

using Buffer = std::span<std::byte>;

struct Reduction {
  DType type;
  ReduceOp op;
};

// In these three, the buffers may overlap in any way. `all` holds one `own` for each rank.
void AllGather(Turn& turn, Buffer own, Buffer all);
void Scatter(Turn& turn, Buffer all, Buffer own, int root);
void Broadcast(Turn& turn, Buffer buffer, int root);

// One buffer for each peer, and none overlaps another that is written.
void AllToAll(Turn& turn, std::span<const Buffer> sends, std::span<const Buffer> receives);

// The result goes to every rank, or only to `root`. `output` is `input`, or apart from it.
void AllReduce(Turn& turn, Buffer input, Buffer output, Reduction reduction, std::optional<int> root);

// `own` is one rank's part of `all`, or apart from it.
void ReduceScatter(Turn& turn, Buffer all, Buffer own, Reduction reduction);

bool Overlap(Buffer some, Buffer other);

}  // namespace foothill
