// For block masks with few queries to a block. A task then spans many rows of the mask, and each step of keys takes
// only the rows that keep it, moved side by side so that they fill the lanes. No row's result depends on the others.
#pragma once

#include "backend/cpu/attention/task_rows.h"
#include "backend/cpu/workers.h"

namespace foothill::cpu::FOOTHILL_TARGET {

struct Pick {
  KeyStep step;
  int64_t count = 0;
  std::array<int16_t, kMostTaskRows> rows;
};

// Holds the state of all of a task's rows between the steps that they take.
class PickedRows {
 public:
  // `sums` has room for every row, at `pitch`.
  PickedRows(const TaskRows& rows, const MaskTiles& tiles, KeyRange keys, float* sums, int64_t pitch)
      : all_(rows),
        tiles_(tiles),
        keys_{std::max<int64_t>(keys.begin, rows.band_begin[0] / kStepKeys * kStepKeys),
              std::min({keys.end, rows.sequence.keys, RoundUp(rows.band_end[rows.group.rows() - 1], kStepKeys)})},
        sums_(sums),
        pitch_(pitch) {
    const BlockMask& mask = rows.problem.blocks;
    ForEachQueryRow(rows.problem, rows.group, [&](int64_t row, int64_t head, int64_t /*token*/) {
      mask_rows_[row] = mask.kept.data + mask.kept.Offset(rows.group.sequence, head, rows.position[row] / mask.queries);
    });
    std::fill_n(sums, rows.group.rows() * pitch, 0);
  }

  // The first step at or after key `from` that some row sees; an empty one if there is none.
  void FindNext(int64_t from, Pick& pick) const {
    Workers::LeaveItemIfStopped();
    const BlockMask& mask = all_.problem.blocks;
    const int64_t rows = all_.group.rows();
    for (int64_t begin = std::max(from, keys_.begin), end = 0; begin < keys_.end; begin = end) {
      const int64_t block = begin / mask.keys;
      const int64_t entry = block * mask.kept.feature_stride;
      end = std::min({(block + 1) * mask.keys, (begin / kStepKeys + 1) * kStepKeys, keys_.end});
      const int64_t counted_end = block * mask.keys + KeysInBlock(mask, all_.group.sequence, block);
      KeyStep step{{begin, std::min(end, counted_end)}};
      if (tiles_.mask.present() || tiles_.bias.present()) tiles_.Trim(all_.group, step, /*for_any_queries=*/true);
      if (step.empty()) continue;
      // Both ends of the band move forward from row to row.
      const auto rows_up_to = [rows](const auto& limits, int64_t key) {
        return std::upper_bound(limits.begin(), limits.begin() + rows, key) - limits.begin();
      };
      int64_t count = 0;
      for (int64_t row = rows_up_to(all_.band_end, step.begin), last = rows_up_to(all_.band_begin, step.end - 1);
           row < last; ++row) {
        pick.rows[count] = static_cast<int16_t>(row);
        count += mask_rows_[row][entry] != std::byte{0} ? 1 : 0;
      }
      if (count == 0) continue;
      pick.count = count;
      step.banded = all_.band_begin[pick.rows[count - 1]] > step.begin || all_.band_end[pick.rows[0]] < step.end;
      step.partial = step;
      if (mask.patterns.present() && AnyPatterned(pick, block)) step.patterned = step;
      pick.step = step;
      return;
    }
    pick.step = {};
  }

  // Into the first lanes of `to`. Spare lanes repeat the last row.
  void Gather(const Pick& pick, TaskRows& to) const {
    const auto gather = [&](auto... arrays) {
      for (int64_t lane = 0; lane < RoundUp(pick.count, kLanes); ++lane) {
        const int64_t row = pick.rows[std::min(lane, pick.count - 1)];
        (((to.*arrays)[lane] = (all_.*arrays)[row]), ...);
      }
    };
    gather(&TaskRows::query_starts, &TaskRows::position, &TaskRows::band_begin, &TaskRows::band_end, &TaskRows::scale,
           &TaskRows::weight_step, &TaskRows::maximum, &TaskRows::sum);
    if (!all_.only_scaled || pick.step.reads_masks()) gather(&TaskRows::head_in_group, &TaskRows::slope);
    if (all_.problem.dropout.present()) gather(&TaskRows::dropout_start, &TaskRows::dropout_whitening);
  }

  // Takes the rows back after their step, with that step's own weighted values.
  void Merge(const Pick& pick, const TaskRows& from, const float* step_sums) {
    const int64_t features = all_.problem.value_size;
    for (int64_t lane = 0; lane < pick.count; ++lane, step_sums += pitch_) {
      const int64_t row = pick.rows[lane];
      all_.maximum[row] = from.maximum[lane];
      all_.sum[row] = from.sum[lane];
      const Floats rescale = Splat(from.rescale[lane]);
      float* sums = sums_ + row * pitch_;
      for (int64_t first = 0; first < features; first += kLanes) {
        Store(hn::MulAdd(Load(sums + first), rescale, Load(step_sums + first)), sums + first);
      }
    }
  }

  void Finish(float* partial) { all_.Finish(sums_, pitch_, partial); }

 private:
  bool AnyPatterned(const Pick& pick, int64_t block) const {
    const BlockMask& mask = all_.problem.blocks;
    return std::any_of(pick.rows.begin(), pick.rows.begin() + pick.count, [&](int64_t row) {
      return PatternOf(mask, all_.group.sequence, all_.HeadAt(row), all_.position[row] / mask.queries, block) !=
             nullptr;
    });
  }

  TaskRows all_;
  const MaskTiles& tiles_;
  const KeyRange keys_;
  float* const sums_;
  const int64_t pitch_;
  TaskRows::PerLane<const std::byte*> mask_rows_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
