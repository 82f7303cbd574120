#include "core/shared_bytes.h"

#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <random>

namespace foothill {
namespace {

using ByteSet = std::bitset<4096>;

void MarkBytes(const TensorView& view, size_t axis, int64_t first, ByteSet& bytes) {
  const int64_t size = SizeOf(view.type);
  if (axis == view.shape.size()) {
    for (int64_t byte = 0; byte < size; ++byte) bytes.set(first + byte);
    return;
  }
  for (int64_t index = 0; index < view.shape[axis]; ++index) {
    MarkBytes(view, axis + 1, first + index * view.strides[axis] * size, bytes);
  }
}

TEST(ShareBytes, AgreesWithListingEveryByte) {
  std::array<std::byte, 4096> memory{};
  std::mt19937 random(8);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  int shared = 0;
  for (int round = 0; round < 20000; ++round) {
    std::array<TensorView, 2> views;
    std::array<ByteSet, 2> bytes;
    for (size_t side = 0; side < 2; ++side) {
      const int first = 2000 + between(0, 40);
      views[side] = {&memory[first], std::array{DType::kInt8, DType::kInt16, DType::kInt32}[between(0, 2)], {}, {}};
      for (int axes = between(0, 3); axes > 0; --axes) {
        views[side].shape.push_back(between(0, 20) == 0 ? 0 : between(1, 6));
        views[side].strides.push_back(between(-12, 24));
      }
      MarkBytes(views[side], 0, first, bytes[side]);
    }
    ASSERT_EQ(ShareBytes(views[0], views[1]), (bytes[0] & bytes[1]).any()) << "round " << round;
    shared += (bytes[0] & bytes[1]).any() ? 1 : 0;
  }
  EXPECT_GT(shared, 2000);
}

TEST(ShareBytes, DecidesLargeViewsOfOneTensor) {
  std::byte first{};
  const auto heads = [&](int64_t from, int64_t count) {  // of [64, 100000, 32, 128]; the memory is never touched
    auto* data =
        reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(&first) / 2 + from * 256);  // NOLINT(*-to-ptr)
    return TensorView{data, DType::kFloat16, {64, 100000, count, 128}, {409600000, 4096, 128, 1}};
  };
  EXPECT_FALSE(ShareBytes(heads(0, 16), heads(16, 16)));
  EXPECT_TRUE(ShareBytes(heads(0, 17), heads(16, 16)));
}

}  // namespace
}  // namespace foothill
