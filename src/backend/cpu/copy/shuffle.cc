#include <algorithm>

#include "backend/cpu/copy/kernels.h"

namespace foothill::cpu {

std::optional<ByteShuffle> ByteShuffle::For(int64_t element_bytes, const CopyAxis& cell, int64_t column_stride) {
  constexpr uint8_t kNone = 0x80;
  ByteShuffle shuffle{};
  for (int64_t byte = 0; byte < kShuffleBytes; ++byte) {
    const int64_t element = byte / element_bytes;
    shuffle.sources[byte] =
        element / cell.count * column_stride + element % cell.count * cell.from_stride + byte % element_bytes;
  }
  auto rising = shuffle.sources;
  std::ranges::sort(rising);
  const int64_t last_start = rising.back() + 1 - kShuffleBytes;
  if (last_start < rising.front()) return std::nullopt;  // a broadcast, with too few bytes to load

  int64_t covered = rising.front();
  for (const int64_t needed : rising) {
    if (needed < covered) continue;
    if (shuffle.load_count == std::ssize(shuffle.loads)) return std::nullopt;
    Load& load = shuffle.loads[shuffle.load_count++];
    load.offset = std::min(needed, last_start);
    covered = load.offset + kShuffleBytes;
    std::ranges::transform(shuffle.sources, load.picks.begin(), [&](int64_t source) {
      return source >= load.offset && source < covered ? static_cast<uint8_t>(source - load.offset) : kNone;
    });
  }
  return shuffle;
}

}  // namespace foothill::cpu
