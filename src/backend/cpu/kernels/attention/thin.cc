// Attention for a task with too few rows to fill the vector lanes: a decoding step, or a small query block. Memory
// is the limit here, so keys and values are converted in registers and never copied.
#include <tuple>

#include "backend/cpu/attention_kernels.h"
#include "backend/cpu/kernels/attention/hidden_values.h"
#include "backend/cpu/kernels/attention/prefetch.h"
#include "backend/cpu/kernels/attention/softmax.h"
#include "backend/cpu/kernels/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// kRows is the task's row count, rounded up to a power of two.
template <int kRows>
class ThinTask {
 public:
  ThinTask(const AttentionProblem& problem, const QueryGroup& group)
      : rows_(problem, group, kRows),
        ahead_(problem),
        problem_(problem),
        key_width_(PackedWidth(problem.key_size)),
        value_width_(PackedWidth(problem.value_size)) {
    const auto buffers = ScratchBuffers<4>(
        {kRows * key_width_, kStepKeys * kRows, kRows * value_width_, kStepKeys * std::max(key_width_, value_width_)});
    std::tie(queries_, scores_, sums_, staging_) = std::tuple_cat(buffers);
  }

  void Run(const MaskTiles& tiles, NextGroup next_group) {
    Stage(rows_.Queries(0, kRows), queries_);
    std::memset(sums_, 0, kRows * value_width_ * sizeof(float));
    const KeyWalk walk(problem_, tiles, rows_.group);
    for (KeyStep step = walk.Next(0); !step.empty();) {
      const KeyStep next = walk.Next(step.end);
      const Scores scores{scores_, kLanes, 0, rows_.group.rows(), kRows, step};
      ahead_.Clear();
      ahead_.AddValues(rows_.group, step);
      if (!next.empty()) {
        ahead_.AddKeys(rows_.group, next);
      } else if (const QueryGroup* group = next_group()) {
        ahead_.AddKeys(*group, KeyWalk(problem_, tiles, *group).Next(0));
      }
      WithRows(rows_.Keys(step),
               [&]<class T>(T, const std::byte* const* keys) { ComputeScores<T>(keys, step.size()); });
      SoftmaxStep(rows_, scores);
      if ((step.banded || step.masked) && !AllFinite(rows_.Values(step.partial))) {
        AddValuesKeyByKey(rows_, scores, sums_, value_width_);
      } else {
        WithRows(rows_.Values(step), [&]<class T>(T, const std::byte* const* values) {
          AddValues<kMostValueVectors, T>(values, step.size(), 0);
        });
      }
      step = next;
    }
    rows_.WriteResults(sums_, value_width_);
  }

 private:
  static constexpr int kKeysPerLine = kLanes / kRows;
  static constexpr int kMostValueVectors = std::min(8, kRegisters / 2 / kRows);

  // As floats, filled up with zeros to whole vectors.
  static void Stage(const SourceRows& source, float* to) {
    const int64_t width = PackedWidth(source.length);
    for (size_t row = 1; row <= source.starts.size(); ++row) Store(Zeros(), to + row * width - kLanes);
    PackAlongRows(source, to, width);
  }

  // Calls body(element type, starts) on rows of whole vectors: in place if they are such, otherwise on a copy.
  template <class Body>
  void WithRows(const SourceRows& source, const Body& body) {
    if (source.stride == 1 && source.length % kLanes == 0) {
      WithElement(source.type, [&](auto element) { body(element, source.starts.data()); });
    } else {
      Stage(source, staging_);
      std::array<const std::byte*, kStepKeys> starts;
      for (int64_t row = 0; row < std::ssize(source.starts); ++row) {
        starts[row] = reinterpret_cast<const std::byte*>(staging_ + row * PackedWidth(source.length));
      }
      body(float(), starts.data());
    }
  }

  template <class T>
  HWY_NOINLINE void ComputeScores(const std::byte* const* keys, int64_t count) {
    const Floats scale = Load(rows_.scale.data());
    const float* queries = queries_;
    const int64_t width = key_width_;
    for (int64_t first = 0; first < count; first += kKeysPerLine) {
      ahead_.Advance(kKeysPerLine);
      // A short last line repeats its last key, and those lanes are then hidden.
      std::array<const T*, kKeysPerLine> starts;
      FOOTHILL_UNROLL
      for (int key = 0; key < kKeysPerLine; ++key) {
        starts[key] = reinterpret_cast<const T*>(keys[std::min(first + key, count - 1)]);
      }
      Square dots;
      FOOTHILL_UNROLL
      for (Floats& dot : dots) dot = Zeros();
      for (int64_t feature = 0; feature < width; feature += kLanes) {
        FOOTHILL_UNROLL
        for (int key = 0; key < kKeysPerLine; ++key) {
          const Floats part = Load(starts[key] + feature);
          FOOTHILL_UNROLL
          for (int row = 0; row < kRows; ++row) {
            dots[key * kRows + row] = hn::MulAdd(Load(queries + row * width + feature), part, dots[key * kRows + row]);
          }
        }
      }
      Store(SumOfEach(dots) * scale, scores_ + first * kRows);
    }
  }

  // The features from `feature` on, kVectors vectors at a time and then fewer.
  template <int kVectors, class T>
  HWY_NOINLINE void AddValues(const std::byte* const* values, int64_t count, int64_t feature) {
    const float* weights = scores_;
    // Spread over all passes, so that memory is never idle.
    const int64_t prefetch_period = std::bit_floor<uint64_t>(CeilDiv(value_width_, kMostValueVectors * kLanes));
    for (; feature + kVectors * kLanes <= value_width_; feature += kVectors * kLanes) {
      std::array<Floats, size_t{kRows} * kVectors> sums;
      FOOTHILL_UNROLL
      for (Floats& sum : sums) sum = Zeros();
      for (int64_t key = 0; key < count; ++key) {
        if ((key & (prefetch_period - 1)) == 0) ahead_.Advance(1);
        const T* start = reinterpret_cast<const T*>(values[key]) + feature;
        FOOTHILL_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          const Floats part = Load(start + vector * kLanes);
          FOOTHILL_UNROLL
          for (int row = 0; row < kRows; ++row) {
            Floats& sum = sums[row * kVectors + vector];
            sum = hn::MulAdd(Splat(weights[key * kRows + row]), part, sum);
          }
        }
      }
      FOOTHILL_UNROLL
      for (int index = 0; index < kRows * kVectors; ++index) {
        float* at = sums_ + index / kVectors * value_width_ + feature + index % kVectors * kLanes;
        Store(hn::MulAdd(Load(at), Splat(rows_.rescale[index / kVectors]), sums[index]), at);
      }
    }
    if constexpr (kVectors > 1) {
      if (feature < value_width_) AddValues<kVectors / 2, T>(values, count, feature);
    }
  }

  TaskRows rows_;
  RowPrefetcher ahead_;
  const AttentionProblem& problem_;
  const int64_t key_width_;
  const int64_t value_width_;
  float* queries_;  // [row][feature]
  float* scores_;   // [key][row]
  float* sums_;     // [row][feature]
  float* staging_;
};

template <int kRows>
void RunThin(const AttentionProblem& problem, const MaskTiles& tiles, const QueryGroup& group, NextGroup next_group) {
  if constexpr (kRows > 1) {
    if (group.rows() <= kRows / 2) {
      RunThin<kRows / 2>(problem, tiles, group, next_group);
      return;
    }
  }
  [[maybe_unused]] const FloatModeScope float_mode;
  ThinTask<kRows>(problem, group).Run(tiles, next_group);
}

}  // namespace

const ThinAttention kThinAttention = {kLanes / 2, RunThin<std::max<int>(kLanes / 2, 1)>};

}  // namespace foothill::cpu::FOOTHILL_TARGET
