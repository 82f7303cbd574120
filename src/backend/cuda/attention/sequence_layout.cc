#include "backend/cuda/attention/sequence_layout.h"

#include <algorithm>

#include "backend/cuda/attention/layout.h"
#include "backend/cuda/copy/upload.h"

namespace foothill::cuda {
namespace {

int64_t RowsWritten(const AttentionProblem& problem, const Sequence& sequence) {
  return problem.device_lengths.present() ? problem.device_lengths.rows.queries : sequence.queries + sequence.padding;
}

Tiling OneTileEach() {
  Tiling tiling{};
  tiling.tile_queries = tiling.run_queries = kLongestSequence + 1;
  tiling.tiles_per_run = 1;
  return tiling;
}

bool LieEvenly(const std::vector<Sequence>& sequences) {
  return sequences.size() < 2 || std::ranges::all_of(
                                     sequences,
                                     [&](const Sequence& sequence) {
                                       const int64_t index = &sequence - sequences.data();
                                       const Sequence& each = sequences[1];
                                       return sequence.queries == each.queries && sequence.keys == each.keys &&
                                              sequence.padding == each.padding &&
                                              sequence.first_query == index * each.first_query &&
                                              sequence.first_key == index * each.first_key;
                                     });
}

}  // namespace

int TileCount(const AttentionProblem& problem, const Tiling& tiling) {
  int64_t tiles = 0;
  if (const DeviceLengths& lengths = problem.device_lengths; lengths.present() && lengths.packed_queries) {
    if (problem.sequences.empty()) return 0;
    // Each border between sequences cuts at most one tile in two, and each sequence may need an empty one for a pair.
    tiles = tiling.TilesFor(BlockCount(lengths.rows.queries)) + std::ssize(problem.sequences) * (1 + tiling.paired) - 1;
    tiles += tiles & tiling.paired;
  } else {
    for (const Sequence& sequence : problem.sequences) {
      tiles += tiling.TilesFor(BlockCount(RowsWritten(problem, sequence)));
    }
  }
  return BlockCount(tiles);
}

int64_t MostRows(const AttentionProblem& problem) {
  int64_t rows = 0;
  for (const Sequence& sequence : problem.sequences) rows = std::max(rows, RowsWritten(problem, sequence));
  return rows;
}

SequenceLayout::SequenceLayout(const AttentionProblem& problem) : SequenceLayout(problem, OneTileEach()) {}

SequenceLayout::SequenceLayout(const AttentionProblem& problem, const Tiling& tiling) : tiling_(tiling) {
  const std::vector<Sequence>& sequences = problem.sequences;
  const DeviceLengths& lengths = problem.device_lengths;
  const auto describe = [&](const Sequence& sequence, int first_tile) {
    return TiledSequence{sequence.first_query,
                         sequence.first_key,
                         static_cast<int32_t>(sequence.queries),
                         static_cast<int32_t>(sequence.keys),
                         BlockCount(RowsWritten(problem, sequence)),
                         first_tile};
  };
  // The device numbers the tiles of lengths that only it knows.
  const auto tiles_of = [&](const Sequence& sequence) {
    return lengths.present() ? 0 : tiling.TilesFor(BlockCount(RowsWritten(problem, sequence)));
  };
  if (lengths.present() && lengths.packed_keys) BlockCount(lengths.rows.keys);

  table_.count = static_cast<int>(sequences.size());
  const bool lone_offset = sequences.size() == 1 && (sequences[0].first_query != 0 || sequences[0].first_key != 0);
  if (lone_offset || !LieEvenly(sequences)) {
    entries_.reserve(sequences.size());
    int first_tile = 0;
    for (const Sequence& sequence : sequences) {
      entries_.push_back(describe(sequence, first_tile));
      first_tile += tiles_of(sequence);
    }
  } else if (!sequences.empty()) {
    table_.each = describe(sequences[sequences.size() > 1 ? 1 : 0], tiles_of(sequences[0]));
  }
  in_memory_ = !sequences.empty() && (!entries_.empty() || lengths.present() || problem.pages.present());
}

SequenceTable SequenceLayout::Prepare(const AttentionProblem& bound, std::byte* workspace,
                                      const GpuStream& stream) const {
  SequenceTable table = table_;
  if (!in_memory_) return table;
  auto* const entries = reinterpret_cast<TiledSequence*>(workspace);
  if (!entries_.empty()) {
    Check(LaunchUpload(workspace, std::as_bytes(std::span(entries_)), stream.handle), "send the sequences' lengths");
    table.entries = entries;
  }
  if (bound.device_lengths.present()) {
    const auto alarm = [&](std::string_view name) {
      return stream.failures->Arm("sequence {0} has {1} {name}, expected 0 to {2}", name);
    };
    Check(
        LaunchLengths({table, entries, bound.device_lengths, tiling_, alarm("queries"), alarm("keys")}, stream.handle),
        "launch the reading of the lengths");
    table.entries = entries;
  }
  if (bound.pages.present()) {
    const Alarm alarm =
        stream.failures->Arm("blockTable[{0},{1}] is {2}, expected the index of one of the {3} pages of key");
    Check(LaunchPageCheck({table, entries, bound.pages, alarm}, stream.handle), "launch the check of the page table");
    table.entries = entries;
  }
  return table;
}

}  // namespace foothill::cuda
