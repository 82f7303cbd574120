// Flash attention for a task whose rows fill the vector lanes. For each step of keys and each panel of rows:
//
//   scores[key][row]    = K[key][:] . Q^T[:][row]        rows along the lanes, so softmax needs no horizontal step
//   sums[row][feature] += weights[:][row] . V[:][feature]  features along the lanes, as the output wants them
#include <tuple>

#include "backend/cpu/attention_kernels.h"
#include "backend/cpu/kernels/attention/hidden_values.h"
#include "backend/cpu/kernels/attention/prefetch.h"
#include "backend/cpu/kernels/attention/softmax.h"
#include "backend/cpu/kernels/scratch.h"
#include "backend/cpu/kernels/tile.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// A panel's queries, and then its scores, stay in the first-level cache while keys and values stream by.
constexpr int64_t kPanelRows = 64;
constexpr int64_t kScorePitch = SpreadPitch(kPanelRows);

class WideTask {
 public:
  WideTask(const AttentionProblem& problem, const MaskTiles& tiles, const QueryGroup& group)
      : rows_(problem, group, kMostTaskRows),
        problem_(problem),
        tiles_(tiles),
        depth_(CeilDiv(problem.key_size, kCellDepth)),
        key_pitch_(PackedWidth(depth_)),
        value_pitch_(SpreadPitch(problem.value_size)) {
    const int64_t padded_rows = RoundUp(group.rows(), kPanelRows);
    const auto buffers =
        ScratchBuffers<5>({padded_rows * key_pitch_, kStepKeys * key_pitch_, kStepKeys / kCellDepth * value_pitch_,
                           kStepKeys * kScorePitch, group.rows() * value_pitch_});
    std::tie(queries_, keys_, values_, scores_, sums_) = std::tuple_cat(buffers);
  }

  void Run() {
    const KeyWalk walk(problem_, tiles_, rows_.group);
    KeyStep step = walk.Next(0);
    if (!step.empty()) PackQueries();
    std::memset(sums_, 0, rows_.group.rows() * value_pitch_ * sizeof(float));
    while (!step.empty()) {
      const KeyStep next = walk.Next(step.end);
      Step(step, next);
      step = next;
    }
    rows_.WriteResults(sums_, value_pitch_);
  }

 private:
  void PackQueries() {
    const int64_t lanes = RoundUp(rows_.group.rows(), kLanes);
    for (int64_t first = 0; first < lanes; first += kPanelRows) {
      const int64_t count = std::min(kPanelRows, lanes - first);
      float* panel = queries_ + first * key_pitch_;
      PackTransposed(rows_.Queries(first, count), panel, kPanelRows, keys_);
      if constexpr (kUnsignedLeft) {
        const float all_128 = std::bit_cast<float>(kSignBits);
        const auto keep = [to = &key_offset_[first]](int64_t /*row*/, int64_t lane, Floats sum) {
          Store(sum, to + lane);
        };
        Multiply({&all_128, 0, 0, panel, kPanelRows, 1, count / kLanes, depth_}, keep, [] {});
      }
    }
  }

  void PackKeys(KeyRange keys) {
    PackAlongRows(rows_.Keys(keys), keys_, key_pitch_);
    if constexpr (kUnsignedLeft) {
      for (float* at = keys_; at < keys_ + keys.size() * key_pitch_; at += kLanes) {
        Store(FromBits(BitsOf(Load(at)) ^ hn::Set(WordTag(), kSignBits)), at);
      }
    }
    PackAcrossRows(rows_.Values(keys), values_, value_pitch_);
  }

  void Step(const KeyStep& step, const KeyStep& next) {
    PackKeys(step);
    const bool plain = !step.banded && !step.masked;
    const bool finite = plain || AllFinite(rows_.Values(step));
    RowPrefetcher next_keys(rows_, problem_.key, problem_.key_size, next);
    RowPrefetcher next_values(rows_, problem_.value, problem_.value_size, next);
    const int64_t total = rows_.group.rows();
    const int64_t tiles = CeilDiv(total, kTileVectors * kLanes) * CeilDiv(step.size(), kTileRows);
    const auto prefetch = [&, count = CeilDiv(next.size(), tiles)](RowPrefetcher& rows) { rows.Advance(count); };

    for (int64_t first = 0; first < total; first += kPanelRows) {
      const int64_t count = std::min(kPanelRows, total - first);
      const Scores scores{scores_, kScorePitch, first, count, kLanes, plain ? step : TrimToPanel(step, first, count)};
      if (scores.keys.empty()) continue;
      const int64_t skipped = scores.keys.begin - step.begin;
      ComputeScores(scores, keys_ + skipped * key_pitch_, [&] { prefetch(next_keys); });
      SoftmaxStep(rows_, scores);
      if (finite) {
        AddValues(scores, values_ + skipped / kCellDepth * value_pitch_, [&] { prefetch(next_values); });
      } else {
        AddValuesKeyByKey(rows_, scores, sums_ + first * value_pitch_, value_pitch_);
      }
    }
  }

  KeyStep TrimToPanel(const KeyStep& step, int64_t first, int64_t count) const {
    QueryGroup panel = rows_.group;
    panel.first_query = rows_.position[first];
    panel.queries = rows_.position[first + count - 1] - panel.first_query + 1;
    return KeyWalk(problem_, tiles_, panel).Trim(step);
  }

  template <class Between>
  void ComputeScores(const Scores& scores, const float* keys, const Between& between) {
    const auto keep = [to = scores_, scale = &rows_.scale[scores.first_row], offset = &key_offset_[scores.first_row]](
                          int64_t key, int64_t lane, Floats dot) {
      if constexpr (kUnsignedLeft) dot = dot - Load(offset + lane);
      Store(dot * Load(scale + lane), to + key * kScorePitch + lane);
    };
    Multiply({keys, key_pitch_, 1, queries_ + scores.first_row * key_pitch_, kPanelRows, scores.keys.size(),
              CeilDiv(scores.rows, kLanes), depth_},
             keep, between);
  }

  template <class Between>
  void AddValues(const Scores& weights, const float* values, const Between& between) {
    const auto add = [sums = sums_ + weights.first_row * value_pitch_, pitch = value_pitch_,
                      rescale = &rows_.rescale[weights.first_row]](int64_t row, int64_t feature, Floats step_sum) {
      float* at = sums + row * pitch + feature;
      Store(hn::MulAdd(Load(at), Splat(rescale[row]), step_sum), at);
    };
    Multiply({weights.data, 1, kScorePitch, values, value_pitch_, weights.rows, CeilDiv(problem_.value_size, kLanes),
              CeilDiv(weights.keys.size(), kCellDepth)},
             add, between);
  }

  // Where the left bytes must be unsigned, keys are packed plus 128, which adds 128 * sum(query) to a row's scores.
  static constexpr uint32_t kSignBits = 0x80808080;

  TaskRows rows_;
  TaskRows::PerLane<float> key_offset_;
  const AttentionProblem& problem_;
  const MaskTiles& tiles_;
  const int64_t depth_;
  const int64_t key_pitch_;
  const int64_t value_pitch_;
  float* queries_;  // by panel: [cell][row]
  float* keys_;     // [key][cell]
  float* values_;   // [cell of keys][feature]
  float* scores_;   // [key][row of the panel]
  float* sums_;     // [row][feature]
};

}  // namespace

void WideAttention(const AttentionProblem& problem, const MaskTiles& tiles, const QueryGroup& group) {
  [[maybe_unused]] const FloatModeScope float_mode;
  WideTask(problem, tiles, group).Run();
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
