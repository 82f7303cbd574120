// Rows of 16-bit features in shared memory, and their ways in and out.
#pragma once

#include "backend/cuda/attention/arguments.h"
#include "backend/cuda/tile/device.cuh"

namespace foothill::cuda {

inline constexpr int kAttentionWarps = 4;
inline constexpr int kAttentionThreads = kAttentionWarps * kWarpSize;

using ptx::Fragment;

struct alignas(16) Chunk {
  std::array<uint32_t, 4> pairs;
};

// Up to a chunk of features from any strides. int8 becomes float16, which holds its products exactly.
FOOTHILL_DEVICE Chunk GatherChunk(const Operand& from, DType type, int64_t offset, int count) {
  std::array<uint32_t, kChunkFeatures> bits{};
  if (type == DType::kInt8 && from.chunked && count > 0) {
    const uint64_t bytes = *reinterpret_cast<const uint64_t*>(from.view.data + offset);
    FOOTHILL_UNROLLED
    for (int index = 0; index < kChunkFeatures; ++index) bits[index] = static_cast<uint8_t>(bytes >> (8 * index));
  } else {
    FOOTHILL_UNROLLED
    for (int index = 0; index < kChunkFeatures; ++index) {
      if (index < count) bits[index] = LoadBits(from.view.data, offset + index * from.view.feature_stride, type);
    }
  }
  Chunk chunk;
  FOOTHILL_UNROLLED
  for (int pair = 0; pair < 4; ++pair) {
    const uint32_t low = bits[2 * pair];
    const uint32_t high = bits[2 * pair + 1];
    chunk.pairs[pair] = type == DType::kInt8
                            ? ptx::Pack<DType::kFloat16>(FromBits(low, DType::kInt8), FromBits(high, DType::kInt8))
                            : low | high << 16;
  }
  return chunk;
}

// Chunk c of row r lies at place c ^ (r % 8), so that the eight rows of a matrix fall in different banks.
template <int kRows, int kFeatures, int kThreads = kAttentionThreads, class ThreadIndex = int>
class alignas(128) SharedTile {
 public:
  static constexpr int kChunks = kFeatures / kChunkFeatures;

  FOOTHILL_DEVICE Chunk& At(int row, int chunk) { return chunks_[row * kChunks + (chunk ^ (row % 8))]; }

  // The whole block starts to fill the tile: `rows` rows of `features` features, and zeros around them. offset_of(r)
  // is the first element of row r.
  template <bool kGeneral, class OffsetOf>
  FOOTHILL_DEVICE void Load(const Operand& from, DType type, int rows, int features, const OffsetOf& offset_of) {
    const int feature = OwnChunk() * kChunkFeatures;
    const int rows_left = feature < features ? rows - OwnRow() : 0;
    if (!kGeneral || (from.chunked && type != DType::kInt8)) {
      FOOTHILL_UNROLLED
      for (int pass = 0; pass < kRows; pass += kPassRows) {
        const int64_t offset = offset_of(OwnRow() + pass) + feature;
        ptx::CopyAsync(&Own(pass), from.view.data + 2 * offset, pass < rows_left);
      }
    } else {
      FOOTHILL_ROLLED
      for (int pass = 0; pass < kRows; pass += kPassRows) {
        const int64_t offset = offset_of(OwnRow() + pass) + feature * from.view.feature_stride;
        Own(pass) = GatherChunk(from, type, offset, pass < rows_left ? features - feature : 0);
      }
    }
  }

  // Visits the chunks that this thread loaded, which it can use before a barrier.
  template <class Visit>
  FOOTHILL_DEVICE void ForEachOwnChunk(const Visit& visit) {
    FOOTHILL_ROLLED
    for (int pass = 0; pass < kRows; pass += kPassRows) visit(Own(pass));
  }

  // These read the 16x16 square from row `row` and feature 16 * `column`, across the warp. As the left operand:
  FOOTHILL_DEVICE Fragment AsRows(int row, int column) const {
    return ptx::LoadMatrices(Square(row, column, Lane() % 16, Lane() / 16));
  }
  // As two right operands, of eight rows each, for a sum over features.
  FOOTHILL_DEVICE Fragment AsColumns(int row, int column) const {
    return ptx::LoadMatrices(Square(row, column, Lane() % 8 + Lane() / 16 * 8, Lane() / 8 % 2));
  }
  // As two right operands, of eight features each, for a sum over rows.
  FOOTHILL_DEVICE Fragment AsSummands(int row, int column) const {
    return ptx::LoadMatricesTransposed(Square(row, column, Lane() % 16, Lane() / 16));
  }

 private:
  static constexpr int kPassRows = kThreads / kChunks;

  static FOOTHILL_DEVICE int OwnRow() { return static_cast<int>(static_cast<ThreadIndex>(threadIdx.x) / kChunks); }
  static FOOTHILL_DEVICE int OwnChunk() { return static_cast<int>(static_cast<ThreadIndex>(threadIdx.x) % kChunks); }

  // This thread's chunk in the pass that starts at that row, in a form that leaves the compiler few offsets to hold.
  FOOTHILL_DEVICE Chunk& Own(int pass) {
    const int in_eight = kPassRows % 8 == 0 ? 0 : pass % 8;
    return (&At(OwnRow() + in_eight, OwnChunk()))[(pass - in_eight) * kChunks];
  }

  // At(), in a form that leaves the compiler four offsets for each lane, and constants.
  FOOTHILL_DEVICE const std::byte* Square(int row, int column, int lane_row, int lane_chunk) const {
    constexpr int kBytes = sizeof(Chunk);
    const int lane_offset = (lane_row * kChunks + (lane_chunk ^ (Lane() % 8))) * kBytes;
    const Chunk* const corner = &chunks_[row * kChunks + 2 * column / 8 * 8];
    return reinterpret_cast<const std::byte*>(corner) + (lane_offset ^ (2 * column % 8 * kBytes));
  }

  std::array<Chunk, kRows * kChunks> chunks_;
};

}  // namespace foothill::cuda
