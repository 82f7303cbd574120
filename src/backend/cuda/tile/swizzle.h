// Tiles of 128 rows of 16-bit features in shared memory, as the copy engine writes them and wgmma reads them.
//
// Each 64 features are a box of 128-byte rows, with the 128-byte swizzle: the 16-byte chunk c of row r lies at place
// c ^ (r % 8). A tile is aligned to 1024 bytes.
#pragma once

#include <cstdint>

namespace foothill::cuda::swizzle {

inline constexpr int kRows = 128;
inline constexpr int kBoxFeatures = 64;
inline constexpr int kRowBytes = 128;
inline constexpr int kBoxBytes = kRows * kRowBytes;
inline constexpr int kAlignment = 8 * kRowBytes;

// In bytes, for `chunk` of eight features.
constexpr uint32_t ChunkOffset(int row, int chunk) {
  return chunk / 8 * kBoxBytes + row * kRowBytes + (chunk % 8 ^ row % 8) * 16;
}

// What a product sums over.
enum class Depth : uint8_t { kAlongFeatures, kAlongRows };

// wgmma's matrix descriptor for the first 16 of that depth. Its fields count 16 bytes: the start, the distance between
// boxes, which only a sum over rows crosses, and that between groups of eight rows.
constexpr uint64_t Describe(uint32_t tile_address, Depth depth) {
  constexpr uint64_t kSwizzle128 = 1;
  const uint64_t leading = depth == Depth::kAlongRows ? kBoxBytes / 16 : 1;
  return (tile_address & 0x3FFFF) / 16 | leading << 16 | uint64_t{8 * kRowBytes / 16} << 32 | kSwizzle128 << 62;
}

// What to add to that for the 16 from 16 * `slice`.
constexpr uint64_t SliceOffset(int slice, Depth depth) {
  return (depth == Depth::kAlongRows ? ChunkOffset(16 * slice, 0) : ChunkOffset(0, 2 * slice)) / 16;
}

}  // namespace foothill::cuda::swizzle
