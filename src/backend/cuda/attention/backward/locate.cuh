// Finds a panel from the sequences' spans.
#pragma once

#include "backend/cuda/attention/backward/arguments.h"
#include "backend/cuda/tile/device.cuh"

namespace foothill::cuda::backward {

// A place past the sequence's last gives a panel with no rows.
FOOTHILL_DEVICE Panel DescribePanel(const Arguments& arguments, bool of_keys, int sequence, int head, int place) {
  const Side& other_side = of_keys ? arguments.queries : arguments.keys;
  const TokenSpan own = (of_keys ? arguments.keys : arguments.queries).spans[sequence];
  const TokenSpan others = other_side.spans[sequence];
  const Band& band = arguments.band;
  const int64_t first = int64_t{place} * kPanelRows;
  const int64_t diagonal = first + (band.bottom_right ? others.tokens - own.tokens : 0);
  const auto clamp = [](int64_t value, int low, int high) {
    return static_cast<int32_t>(Least<int64_t>(Greatest<int64_t>(value, low), high));
  };
  return {.token = own.first_token + first,
          .other_token = others.first_token,
          .sequence = sequence,
          .head = head,
          .other_head = of_keys ? head * arguments.group : head / arguments.group,
          .first = static_cast<int32_t>(first),
          .rows = static_cast<int16_t>(clamp(own.tokens - first, 0, kPanelRows)),
          .written = static_cast<int16_t>(clamp(own.written - first, 0, kPanelRows)),
          .others = others.tokens,
          .band_begin = clamp(diagonal - (of_keys ? band.after : band.before), -kPanelRows, others.tokens),
          .band_end = clamp(diagonal + (of_keys ? band.before : band.after) + 1, -kPanelRows, others.tokens),
          .diagonal = static_cast<int32_t>(diagonal),
          .first_other_panel = others.first_panel * other_side.heads,
          .other_panels = static_cast<int32_t>(PanelsFor(others.written)),
          .map_row = own.first_panel + place};
}

// By its number, if the side had so many heads. With device lengths the last numbers may name no panel.
FOOTHILL_DEVICE Panel LocatePanel(const Arguments& arguments, bool of_keys, int number, int heads) {
  const TokenSpan* const spans = (of_keys ? arguments.keys : arguments.queries).spans;
  int sequence = 0;
  for (int high = arguments.sequences; high - sequence > 1;) {
    const int middle = (sequence + high) / 2;
    (spans[middle].first_panel <= number / heads ? sequence : high) = middle;
  }
  const int within = number - spans[sequence].first_panel * heads;
  const auto panels = static_cast<int>(PanelsFor(spans[sequence].written));
  if (within >= panels * heads) return {};
  return DescribePanel(arguments, of_keys, sequence, within / panels, within % panels);
}

}  // namespace foothill::cuda::backward
