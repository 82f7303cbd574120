// Writes each tile's record: its header, and the halves that the masks leave, paired into steps.
#include "backend/cuda/attention/sm90/arguments.h"
#include "backend/cuda/attention/verdicts.cuh"

namespace foothill::cuda::sm90 {
namespace {

constexpr int kScheduleWarps = 4;

struct ScheduleArguments {
  AttentionArguments attention;
  Schedule schedule;
};

// A number for each set of warpgroups to which a half can be visible.
struct ByViewers {
  int both;
  int first;
  int second;
};

// For a whole warp.
class TileScheduler {
 public:
  // Tiles are numbered from a sequence's last query to its first.
  FOOTHILL_DEVICE TileScheduler(const AttentionArguments& attention, int index)
      : attention_(attention),
        index_(index),
        first_(LocateTile(attention, kGroups * index + 1, attention.tiling.head_groups)),
        second_(LocateTile(attention, kGroups * index, attention.tiling.head_groups)) {
    begin_ = (first_.steps > 0 ? first_ : second_).seen_by_any.begin / kHalfKeys * kHalfKeys;
    end_ = (second_.steps > 0 ? second_ : first_).seen_by_any.end;
    if (first_.steps + second_.steps == 0) end_ = begin_;
  }

  FOOTHILL_DEVICE void Write(int32_t* record) const {
    TileHeader header = Header();
    if (attention_.lists.data != nullptr) header.steps = WriteSteps(record + TileRecords::kHeaderWords);
    if (Lane() == 0) *reinterpret_cast<TileHeader*>(record) = header;
  }

 private:
  static constexpr int kFirst = kSomeVisible;
  static constexpr int kSecond = kSomeVisible << kVerdictBits;
  static constexpr int kBoth = kFirst | kSecond;

  // As it is without masks.
  FOOTHILL_DEVICE TileHeader Header() const {
    const TiledSequence& sequence = first_.sequence;
    const Band& band = attention_.band;
    const int diagonal = DiagonalOf(band, sequence, first_.first_query);
    const auto clamp = [&](int64_t key) {
      return static_cast<int32_t>(Least<int64_t>(Greatest<int64_t>(key, -kTileRows), sequence.keys));
    };
    return {.index = index_,
            .steps = Greatest((end_ - begin_ + kStepKeys - 1) / kStepKeys, 1),
            .first_half = begin_ + (first_.steps > 0 ? kFirst : 0) + (second_.steps > 0 ? kSecond : 0),
            .sequence = first_.sequence_index,
            .head = first_.first_head,
            .key_head = first_.first_head / attention_.group,
            .first_query = first_.first_query,
            .query_token = static_cast<int32_t>(sequence.first_query + first_.first_query),
            .queries = first_.queries + second_.queries,
            .written = first_.written + second_.written,
            .key_token = static_cast<int32_t>(sequence.first_key),
            .keys = sequence.keys,
            .band_begin = clamp(diagonal - band.before),
            .band_end = clamp(diagonal + band.after + 1),
            .diagonal = diagonal};
  }

  // A warpgroup whose band misses the half goes along with the other, and hides it all. Otherwise each end of a band
  // would cost a step of its own.
  FOOTHILL_DEVICE int HalfAt(int key) const {
    if (key >= end_) return kNoHalf;
    const KeyRange keys{key, key + kHalfKeys};
    const auto reaches = [&](const QueryTile& tile) {
      return tile.steps > 0 && keys.begin < tile.seen_by_any.end && keys.end > tile.seen_by_any.begin;
    };
    int first = reaches(first_) ? Classify(attention_, first_, keys) : 0;
    int second = reaches(second_) ? Classify(attention_, second_, keys) : 0;
    if (!reaches(first_) && first_.steps > 0) first = second & kSomeVisible;
    if (!reaches(second_) && second_.steps > 0) second = first & kSomeVisible;
    return key + first + (second << kVerdictBits);
  }

  // Calls visit(half, how many before it have the same viewers) for this lane's halves, and returns the counts.
  template <class Visit>
  FOOTHILL_DEVICE ByViewers ForEachHalf(const Visit& visit) const {
    ByViewers counts{};
    for (int key = begin_; key < end_; key += kWarpSize * kHalfKeys) {
      const int half = HalfAt(key + Lane() * kHalfKeys);
      const auto count = [&](int viewers, int& total) {
        const unsigned votes = __ballot_sync(kAllLanes, (half & kBoth) == viewers ? 1 : 0);
        if ((half & kBoth) == viewers) visit(half, total + __popc(votes & ((1U << Lane()) - 1)));
        total += __popc(votes);
      };
      count(kBoth, counts.both);
      count(kFirst, counts.first);
      count(kSecond, counts.second);
    }
    return counts;
  }

  // The shared steps come first. Those of one warpgroup then alternate with the other's, so that both stay busy.
  FOOTHILL_DEVICE int WriteSteps(int32_t* halves) const {
    const ByViewers counts = ForEachHalf([](int /*half*/, int /*rank*/) {});
    const ByViewers steps{(counts.both + 1) / 2, (counts.first + 1) / 2, (counts.second + 1) / 2};
    const int alternating = Least(steps.first, steps.second);
    ForEachHalf([&](int half, int rank) {
      const int viewers = half & kBoth;
      int step = rank / 2;
      if (viewers != kBoth) step += steps.both + Least(step + (viewers == kSecond ? 1 : 0), alternating);
      halves[2 * step + rank % 2] = half;
      const int count = viewers == kBoth ? counts.both : viewers == kFirst ? counts.first : counts.second;
      if (rank % 2 == 0 && rank + 1 == count) halves[2 * step + 1] = kNoHalf;
    });
    const int total = steps.both + steps.first + steps.second;
    if (total == 0 && Lane() < 2) halves[Lane()] = kNoHalf;
    return Greatest(total, 1);
  }

  const AttentionArguments& attention_;
  int index_;
  QueryTile first_;
  QueryTile second_;
  int begin_;  // the keys that the band leaves, from the start of a half
  int end_;
};

__global__ void WriteSchedule(const __grid_constant__ ScheduleArguments arguments) {
  const Schedule& schedule = arguments.schedule;
  const int index = Block() * kScheduleWarps + Warp();
  if (index >= schedule.records.count) return;
  if (index == 0 && Lane() == 0) *schedule.tiles_taken = 0;
  if (Lane() < kGroups) schedule.spoilt_tiles[kGroups * index + Lane()] = 0;
  TileScheduler(arguments.attention, index).Write(schedule.records.Record(index));
}

}  // namespace

cudaError_t LaunchSchedule(const AttentionArguments& attention, const Schedule& schedule, cudaStream_t stream) {
  const Grid grid{(schedule.records.count + kScheduleWarps - 1) / kScheduleWarps, kScheduleWarps * kWarpSize};
  return Launch(WriteSchedule, grid, stream, ScheduleArguments{attention, schedule});
}

}  // namespace foothill::cuda::sm90
