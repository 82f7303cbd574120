// Reduces the masks to two bits for each square, so that the host never reads a mask.
#include "backend/cuda/attention/backward/locate.cuh"
#include "backend/cuda/attention/backward/squares.cuh"
#include "backend/cuda/attention/score_rules.cuh"

namespace foothill::cuda::backward {
namespace {

constexpr int kFlagThreads = 256;

struct MapArguments {
  Arguments grad;
  bool of_keys;
};

struct SquarePlaces {
  KeyRange queries;
  KeyRange keys;
};

FOOTHILL_DEVICE SquarePlaces PlacesOf(const Panel& panel, bool of_keys, int place) {
  const KeyRange own{panel.first, panel.first + panel.rows};
  const KeyRange others{place * kPanelRows, Least((place + 1) * kPanelRows, panel.others)};
  return of_keys ? SquarePlaces{others, own} : SquarePlaces{own, others};
}

// A block with a pattern counts as partly visible, whatever the pattern holds.
FOOTHILL_DEVICE int JudgeBlocks(const BlockMask& blocks, const Panel& panel, SquarePlaces square) {
  const auto height = static_cast<int>(blocks.queries);
  const auto width = static_cast<int>(blocks.keys);
  int verdict = 0;
  for (int row = square.queries.begin / height; row <= (square.queries.end - 1) / height; ++row) {
    for (int column = square.keys.begin / width; column <= (square.keys.end - 1) / width; ++column) {
      const int shown = ShownKeys(blocks, panel.sequence, panel.head, row, column);
      if (shown > Greatest(square.keys.begin - column * width, 0)) verdict |= kSquareVisible;
      if (shown < Least(square.keys.end - column * width, width) ||
          PatternOf(blocks, panel.sequence, panel.head, row, column) != nullptr) {
        verdict |= kSquareMasked;
      }
    }
  }
  return verdict;
}

// For the whole block, whose lanes read neighbouring keys. No flag is read outside the band.
FOOTHILL_DEVICE int JudgeFlags(const TokenMask& mask, const Panel& panel, bool of_keys, int place) {
  constexpr int kPassQueries = kFlagThreads / kPanelRows;
  const SquarePlaces square = PlacesOf(panel, of_keys, place);
  const int key = square.keys.begin + Thread() % kPanelRows;
  const int first_query = square.queries.begin + Thread() / kPanelRows;
  const int64_t column = mask.Offset(panel.sequence, panel.head, 0, key);
  const auto in_band = [&](int query) {
    return BandOfRow(panel, (of_keys ? key : query) - panel.first).Holds(of_keys ? query : key);
  };
  std::array<uint32_t, kPanelRows / kPassQueries> bits{};  // all loaded before any is used
  FOOTHILL_UNROLLED
  for (int pass = 0; pass < kPanelRows / kPassQueries; ++pass) {
    const int query = first_query + pass * kPassQueries;
    if (in_band(query)) bits[pass] = LoadBits(mask.values.data, column + query * mask.values.token_stride, mask.type);
  }
  int verdict = 0;
  FOOTHILL_UNROLLED
  for (int pass = 0; pass < kPanelRows / kPassQueries; ++pass) {
    if (!in_band(first_query + pass * kPassQueries)) continue;
    verdict |= MaskBias(mask, bits[pass]) == -kInfinity ? kSquareMasked : kSquareVisible;
  }
  const int visible = __syncthreads_or(verdict & kSquareVisible) != 0 ? kSquareVisible : 0;
  return visible | (__syncthreads_or(verdict & kSquareMasked) != 0 ? kSquareMasked : 0);
}

// A block for each word. On either side, its panel's `head` is a query head here.
__global__ void MapSquares(const __grid_constant__ MapArguments arguments) {
  const Arguments& grad = arguments.grad;
  const SquareMap& map = (arguments.of_keys ? grad.keys : grad.queries).squares;
  const Panel panel = LocatePanel(grad, arguments.of_keys, Block() / map.row_words, map.heads);
  const int word = Block() % map.row_words;
  const int first_place = word * SquareBits::kSquares;
  const uint32_t in_band = SquaresInBand(panel, word);
  if (in_band == 0) return;

  int verdict = (in_band >> Lane() & 1) != 0 ? kSquareVisible : 0;
  if (grad.blocks.present && verdict != 0) {
    verdict = JudgeBlocks(grad.blocks, panel, PlacesOf(panel, arguments.of_keys, first_place + Lane()));
  }
  SquareBits bits{__ballot_sync(kAllLanes, verdict & kSquareVisible),
                  __ballot_sync(kAllLanes, verdict & kSquareMasked)};
  for (int square = 0; grad.mask.present() && square < SquareBits::kSquares; ++square) {
    if ((bits.visible >> square & 1) == 0) continue;
    const int by_flags = JudgeFlags(grad.mask, panel, arguments.of_keys, first_place + square);
    if ((by_flags & kSquareVisible) == 0) bits.visible &= ~(1U << square);
    if ((by_flags & kSquareMasked) != 0) bits.masked |= 1U << square;
  }
  if (Thread() == 0) map.Row(panel.map_row, panel.head)[word] = bits;
}

}  // namespace

cudaError_t LaunchSquareMaps(const Arguments& arguments, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  for (const bool of_keys : {false, true}) {
    const Side& side = of_keys ? arguments.keys : arguments.queries;
    const Grid grid{int64_t{side.head_panels} * side.squares.heads * side.squares.row_words,
                    arguments.mask.present() ? kFlagThreads : kWarpSize};
    if (grid.blocks == 0 || status != cudaSuccess) continue;
    status = Launch(MapSquares, grid, stream, MapArguments{arguments, of_keys});
  }
  return status;
}

}  // namespace foothill::cuda::backward
