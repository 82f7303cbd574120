// Completes the table of sequences from what only the device knows, and checks it.
#include "backend/cuda/attention/sequence_layout.h"
#include "backend/cuda/tile/alarm.cuh"

namespace foothill::cuda {
namespace {

constexpr int kPageCheckThreads = 128;

// Lays lengths end to end, a warp's worth at a time. Places stop at `end`, so no sum overflows.
class RunningPlace {
 public:
  FOOTHILL_DEVICE explicit RunningPlace(int64_t end) : end_(static_cast<int>(end)) {}

  // For the whole warp. Returns where this lane's length starts.
  FOOTHILL_DEVICE int Take(int length) {
    int through = Add(Lane() == 0 ? next_ : 0, length);
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const int before = __shfl_sync(kAllLanes, through, Greatest(Lane() - distance, 0));
      if (Lane() >= distance) through = Add(through, before);
    }
    const int before = __shfl_sync(kAllLanes, through, Greatest(Lane() - 1, 0));
    const int start = Lane() == 0 ? next_ : before;
    next_ = __shfl_sync(kAllLanes, through, kWarpSize - 1);
    return start;
  }

  FOOTHILL_DEVICE int end() const { return end_; }

 private:
  FOOTHILL_DEVICE int Add(int a, int b) const { return a + Least(b, end_ - a); }

  int end_;
  int next_ = 0;
};

// For the whole warp. Replaces the most tokens that a sequence may have with its length, or with 0 if that is bad.
FOOTHILL_DEVICE void ReadLength(const std::byte* lengths, int index, bool real, RunningPlace* packed,
                                const Alarm& alarm, int32_t& tokens, int64_t& first) {
  const int length = real ? reinterpret_cast<const int32_t*>(lengths)[index] : 0;
  int most = tokens;
  if (packed != nullptr) {
    const int start = packed->Take(length >= 0 && length <= most ? length : 0);
    most = Least(most, packed->end() - start);
    first = start;
  }
  tokens = length >= 0 && length <= most ? length : 0;
  if (tokens != length) Raise(alarm, index, length, most);
}

// One warp.
__global__ void ResolveLengths(const __grid_constant__ LengthArguments arguments) {
  const DeviceLengths& lengths = arguments.lengths;
  const int count = arguments.from.count;
  RunningPlace queries(lengths.rows.queries);
  RunningPlace keys(lengths.rows.keys);
  RunningPlace tiles(std::numeric_limits<int32_t>::max());
  for (int first = 0; first < count; first += kWarpSize) {
    const int index = first + Lane();
    const bool real = index < count;
    TiledSequence sequence = real ? arguments.from.At(index) : TiledSequence{};
    ReadLength(lengths.queries, index, real, lengths.packed_queries ? &queries : nullptr, arguments.bad_queries,
               sequence.queries, sequence.first_query);
    ReadLength(lengths.keys, index, real, lengths.packed_keys ? &keys : nullptr, arguments.bad_keys, sequence.keys,
               sequence.first_key);
    if (lengths.packed_queries) {
      sequence.written = index == count - 1 ? queries.end() - static_cast<int>(sequence.first_query) : sequence.queries;
    }
    sequence.first_tile = tiles.Take(arguments.tiling.TilesFor(sequence.written));
    if (real) arguments.to[index] = sequence;
  }
}

// A block for each sequence.
__global__ void CheckPages(const __grid_constant__ PageArguments arguments) {
  const Pages& pages = arguments.pages;
  TiledSequence sequence = arguments.from.At(Block());
  const int32_t* const ids = reinterpret_cast<const int32_t*>(pages.table) + Block() * pages.sequence_stride;
  int bad = 0;
  for (int64_t entry = Thread(); entry * pages.size < sequence.keys && bad == 0; entry += kPageCheckThreads) {
    const int id = ids[entry * pages.entry_stride];
    bad = id < 0 || id >= pages.count ? 1 : 0;
    if (bad != 0) Raise(arguments.bad_id, Block(), entry, id, pages.count);
  }
  if (__syncthreads_or(bad) != 0) sequence.keys = 0;
  if (Thread() == 0) arguments.to[Block()] = sequence;
}

}  // namespace

cudaError_t LaunchLengths(const LengthArguments& arguments, cudaStream_t stream) {
  return Launch(ResolveLengths, {1, kWarpSize}, stream, arguments);
}

cudaError_t LaunchPageCheck(const PageArguments& arguments, cudaStream_t stream) {
  return Launch(CheckPages, {arguments.from.count, kPageCheckThreads}, stream, arguments);
}

}  // namespace foothill::cuda
