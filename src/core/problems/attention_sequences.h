// Where attention's tokens lie. All strides count elements.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace foothill {

// Positions, and sums of two, fit an int32.
inline constexpr int64_t kLongestSequence = (int64_t{1} << 30) - 1;
inline constexpr int64_t kMostSequences = int64_t{1} << 24;
inline constexpr int64_t kLargestHeadSize = 576;

// A tensor indexed by [sequence, head, token, feature]. Packed sequences have a sequence stride of 0.
struct HeadsView {
  std::byte* data = nullptr;
  int64_t sequence_stride = 0;
  int64_t head_stride = 0;
  int64_t token_stride = 0;
  int64_t feature_stride = 1;

  constexpr int64_t Offset(int64_t sequence, int64_t head, int64_t token) const {
    return sequence * sequence_stride + head * head_stride + token * token_stride;
  }

  bool operator==(const HeadsView&) const = default;
};

struct Sequence {
  int64_t first_query = 0;  // token index of position 0 in query, output and lse
  int64_t first_key = 0;    // the same in key and value
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t padding = 0;  // output rows after the last query, written as rows that see no key
};

struct Lengths {
  int64_t queries = 0;
  int64_t keys = 0;
};

inline Lengths LongestOf(const std::vector<Sequence>& sequences) {
  Lengths longest;
  for (const Sequence& sequence : sequences) {
    longest = {std::max(longest.queries, sequence.queries), std::max(longest.keys, sequence.keys)};
  }
  return longest;
}

// Lengths that only the device knows, as int32 by sequence. Each Sequence of the problem then holds just the most
// queries and keys that it may have. A length that is negative or past that, or packed ones that sum past the rows,
// must fail the launch. Rows that no sequence uses are padding.
struct DeviceLengths {
  const std::byte* queries = nullptr;  // both or neither
  const std::byte* keys = nullptr;
  bool packed_queries = false;  // the sequences lie end to end
  bool packed_keys = false;
  Lengths rows;  // of each sequence, or of all where they are packed

  constexpr bool present() const { return queries != nullptr; }
};

// Keys and values in a pool of pages. Key j of sequence b is token j % size of page table[b, j / size], and the page
// takes the place of the sequence in the key and value views. The table comes unchecked, in device memory: an id
// outside [0, count) must fail the launch and never be followed. Entries past a sequence's keys must not be read.
struct Pages {
  int64_t size = 0;  // 0 if the keys are not paged
  int64_t count = 0;
  const std::byte* table = nullptr;  // int32
  int64_t sequence_stride = 0;
  int64_t entry_stride = 1;

  constexpr bool present() const { return size != 0; }

  int64_t Id(int64_t sequence, int64_t entry) const {
    return reinterpret_cast<const int32_t*>(table)[sequence * sequence_stride + entry * entry_stride];
  }
};

}  // namespace foothill
