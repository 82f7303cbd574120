// Attention for a task with too few rows to fill the vector lanes: a decoding step, or a small query block. Memory
// is the limit here, so keys and values become cells in registers and are never copied.
#include <optional>
#include <tuple>

#include "backend/cpu/attention/hidden_values.h"
#include "backend/cpu/attention/kernels.h"
#include "backend/cpu/attention/prefetch.h"
#include "backend/cpu/attention/softmax.h"
#include "backend/cpu/tile/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// kRows is the row count of each of the task's groups, rounded up to a power of two.
template <int kRows>
class ThinTask {
 public:
  ThinTask(const AttentionProblem& problem, const AttentionTask& task)
      : ahead_(problem, /*joined_keys=*/1),
        problem_(problem),
        task_(task),
        key_width_(PackedWidth(CeilDiv(problem.key_size, kCellDepth))),
        value_width_(RoundUp(problem.value_size, kVectorParts)),
        value_passes_(CeilDiv(value_width_, kMostValueVectors * kLanes)),
        key_period_(std::bit_floor<uint64_t>(task.groups)),
        value_period_(std::bit_floor<uint64_t>(task.groups * CeilDiv(value_passes_, kCellDepth))) {
    const int64_t rows = kRows * task.groups;
    const auto buffers = ScratchBuffers<4>({rows * key_width_, (kStepKeys + kLanes) * kRows, rows * value_width_,
                                            kStepKeys * std::max(key_width_, value_width_)});
    std::tie(queries_, scores_, sums_, staging_) = std::tuple_cat(buffers);
    for (int index = 0; index < task.groups; ++index) {
      Stage(groups_[index].emplace(problem, task.Group(index), kRows).Queries(0, kRows), QueriesOf(index));
    }
    std::fill_n(sums_, rows * value_width_, 0);
  }

  void Run(const MaskTiles& tiles, NextTask next_task) {
    const KeyWalk walk(problem_, tiles, task_.AllGroups(), task_.keys);
    // Keys that many tasks read in turn stay in the last-level cache, and prefetching them then only costs time.
    const Sequence& sequence = RowsOf(0).sequence;
    const bool cached = sequence.queries > 8 * task_.group.queries &&
                        sequence.keys * (problem_.key_size + problem_.value_size) * RowsOf(0).input_size <= 4 << 20;
    for (KeyStep step = walk.Next(0); !step.empty();) {
      const KeyStep next = walk.Next(step.end);
      ahead_.Clear();
      if (const AttentionTask* later = cached ? nullptr : next.empty() ? next_task() : &task_) {
        ahead_.AddStep(*later, next.empty() ? KeyWalk(problem_, tiles, later->group, later->keys).Next(0) : next);
      }
      for (int index = 0; index < task_.groups; ++index) Step(index, step);
      step = next;
    }
    for (int index = 0; index < task_.groups; ++index) {
      RowsOf(index).Finish(SumsOf(index), value_width_, task_.PartialOf(problem_, index));
    }
  }

 private:
  static constexpr int kKeysPerLine = kLanes / kRows;
  static constexpr int kMostValueVectors = std::min(8, kRegisters / 2 / kRows);
  static constexpr int64_t kShortRun = 32;  // of keys
  static_assert(kShortRun % (kCellDepth * kKeysPerLine) == 0);

  TaskRows& RowsOf(int index) { return *groups_[index]; }
  float* QueriesOf(int index) const { return queries_ + index * kRows * key_width_; }
  float* SumsOf(int index) const { return sums_ + index * kRows * value_width_; }

  void Step(int index, const KeyStep& step) {
    TaskRows& rows = RowsOf(index);
    const Scores scores{scores_, kLanes, 0, rows.group.rows(), kRows, step};
    WithRows(rows.Keys(step), [&]<class T>(T, const std::byte* const* keys) {
      ComputeScores<T>(keys, step.size(), QueriesOf(index), Load(rows.scale.data()));
    });
    SoftmaxStep(rows, scores);
    if (problem_.dropout.present()) DropWeights(rows, scores);
    if (step.hides() && AnyWeightIsZero(scores) && !AllFinite(rows.Values(step.partial))) {
      AddValuesKeyByKey(rows, scores, SumsOf(index), value_width_);
      return;
    }
    // Values that take many passes go a few keys at a time, so that they stay in the first-level cache.
    const int64_t run = value_passes_ > 2 ? kShortRun : kStepKeys;
    WithRows(rows.Values(step), [&]<class T>(T, const std::byte* const* values) {
      for (int64_t first = 0; first < step.size(); first += run) {
        const KeyRange keys{first, std::min(first + run, step.size())};
        AddValues<kMostValueVectors, T>(values, keys, 0, rows.rescale.data(), SumsOf(index));
        std::fill_n(rows.rescale.begin(), kRows, 1.0F);
      }
    });
  }

  // As cells, filled up with zeros to whole vectors. Returns their pitch.
  static int64_t Stage(const SourceRows& source, float* to) {
    const int64_t width = PackedWidth(CeilDiv(source.length, kCellDepth));
    for (size_t row = 1; row <= source.starts.size(); ++row) Store(Zeros(), to + row * width - kLanes);
    PackAlongRows(source, to, width);
    return width;
  }

  // Calls body(element type, starts) on rows of whole vectors: in place if they are such, otherwise on a copy.
  template <class Body>
  void WithRows(const SourceRows& source, const Body& body) {
    std::array<const std::byte*, kStepKeys> staged;
    const bool in_place = source.stride == 1 && source.length % kVectorParts == 0;
    if (!in_place) {
      const int64_t pitch = Stage(source, staging_);
      for (int64_t row = 0; row < std::ssize(source.starts); ++row) {
        staged[row] = reinterpret_cast<const std::byte*>(staging_ + row * pitch);
      }
    }
    const std::byte* const* starts = in_place ? source.starts.data() : staged.data();
    if constexpr (kCellDepth == 1) {
      WithElement(in_place ? source.type : DType::kFloat32, [&](auto element) { body(element, starts); });
    } else {
      body(Bfloat(), starts);
    }
  }

  template <class T>
  static HWY_INLINE Floats CellsAt(const std::byte* row, int64_t cell) {
    if constexpr (kCellDepth > 1) return LoadCells(row, cell);
    return Load(reinterpret_cast<const T*>(row) + cell);
  }

  // Both products call this once per line of scores. One prefetched row serves all groups, and all passes over values.
  HWY_INLINE void Prefetch(int64_t turn, int64_t period) {
    if ((turn & (period - 1)) == 0) ahead_.Advance(kKeysPerLine);
  }

  template <class T>
  HWY_NOINLINE void ComputeScores(const std::byte* const* keys, int64_t count, const float* queries, Floats scale) {
    const int64_t width = key_width_;
    for (int64_t first = 0; first < count; first += kKeysPerLine) {
      Prefetch(first / kKeysPerLine, key_period_);
      // A short last line repeats its last key, and those lanes are then hidden.
      std::array<const std::byte*, kKeysPerLine> starts;
      FOOTHILL_UNROLL
      for (int key = 0; key < kKeysPerLine; ++key) starts[key] = keys[std::min(first + key, count - 1)];
      Square dots;
      FOOTHILL_UNROLL
      for (Floats& dot : dots) dot = Zeros();
      for (int64_t cell = 0; cell < width; cell += kLanes) {
        FOOTHILL_UNROLL
        for (int key = 0; key < kKeysPerLine; ++key) {
          const Floats part = CellsAt<T>(starts[key], cell);
          FOOTHILL_UNROLL
          for (int row = 0; row < kRows; ++row) {
            dots[key * kRows + row] = AddDot(dots[key * kRows + row], Load(queries + row * width + cell), part);
          }
        }
      }
      Store(SumOfEach(dots) * scale, scores_ + first * kRows);
    }
  }

  // The features from `feature` on, kVectors vectors at a time and then fewer.
  template <int kVectors, class T>
  HWY_NOINLINE void AddValues(const std::byte* const* values, KeyRange keys, int64_t feature, const float* rescale,
                              float* totals) {
    const int64_t count = keys.end;
    int64_t turn = value_turn_;
    for (; feature + kVectors * kLanes <= value_width_; feature += kVectors * kLanes) {
      std::array<Floats, size_t{kRows} * kVectors> sums;
      FOOTHILL_UNROLL
      for (Floats& sum : sums) sum = Zeros();
      // A cell of weights holds the keys at one place in kCellDepth lines.
      for (int64_t first = keys.begin; first < count; first += kCellDepth * kKeysPerLine) {
        const float* weights = scores_ + first / kCellDepth * kRows;
        Prefetch(turn++, value_period_);
        for (int64_t key = first; key < std::min(first + kKeysPerLine, count); ++key, weights += kRows) {
          const auto parts = ValueCells<kVectors, T>(values, key, count, feature);
          FOOTHILL_UNROLL
          for (int index = 0; index < kRows * kVectors; ++index) {
            sums[index] = AddDot(sums[index], Splat(weights[index / kVectors]), parts[index % kVectors]);
          }
        }
      }
      FOOTHILL_UNROLL
      for (int index = 0; index < kRows * kVectors; ++index) {
        float* at = totals + index / kVectors * value_width_ + feature + index % kVectors * kLanes;
        Store(hn::MulAdd(Load(at), Splat(rescale[index / kVectors]), sums[index]), at);
      }
    }
    value_turn_ = turn;
    if constexpr (kVectors > kCellDepth) {
      if (feature < value_width_) AddValues<kVectors / 2, T>(values, keys, feature, rescale, totals);
    }
  }

  template <int kVectors, class T>
  static HWY_INLINE std::array<Floats, kVectors> ValueCells(const std::byte* const* values, int64_t key,
                                                            [[maybe_unused]] int64_t count, int64_t feature) {
    std::array<Floats, kVectors> cells;
#if FOOTHILL_CELL_DEPTH == 1
    FOOTHILL_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      cells[vector] = CellsAt<T>(values[key], feature + vector * kLanes);
#else
    const std::array pair = {values[key], key + kKeysPerLine < count
                                              ? values[key + kKeysPerLine]
                                              : reinterpret_cast<const std::byte*>(kZeroRow.data())};
    FOOTHILL_UNROLL
    for (int vector = 0; vector < kVectors; vector += 2) {
      InterleaveRows(pair.data(), (feature + vector * kLanes) / 2, reinterpret_cast<float*>(&cells[vector]));
    }
#endif
    return cells;
  }

  std::array<std::optional<TaskRows>, kMostTaskGroups> groups_;
  RowPrefetcher ahead_;
  const AttentionProblem& problem_;
  const AttentionTask& task_;
  const int64_t key_width_;
  const int64_t value_width_;
  const int64_t value_passes_;
  const int64_t key_period_;
  const int64_t value_period_;
  int64_t value_turn_ = 0;
  float* queries_;  // [group][row][cell]
  float* scores_;   // [key][row]
  float* sums_;     // [group][row][feature]
  float* staging_;
};

template <int kRows>
void RunThin(const AttentionProblem& problem, const MaskTiles& tiles, const AttentionTask& task, NextTask next_task) {
  if constexpr (kRows > 1) {
    if (task.group.rows() <= kRows / 2) {
      RunThin<kRows / 2>(problem, tiles, task, next_task);
      return;
    }
  }
  [[maybe_unused]] const FloatModeScope float_mode;
  ThinTask<kRows>(problem, task).Run(tiles, next_task);
}

}  // namespace

constinit const ThinAttention kThinAttention = {kLanes / 2, RunThin<std::max<int>(kLanes / 2, 1)>};

}  // namespace foothill::cpu::FOOTHILL_TARGET
