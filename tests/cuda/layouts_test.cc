// The emulator's layouts and the kernel's descriptors, against NVIDIA's own statement of them in CuTe.
#include "emulator/layouts.h"

#include <gtest/gtest.h>

#include <cute/tensor.hpp>
// After tensor.hpp, which they need.
#include <cute/atom/copy_traits_sm90.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

#include "backend/cuda/tile/swizzle.h"

namespace foothill::cuda {
namespace {

using cute::_128;
using cute::_16;
using Element = cute::bfloat16_t;
using Major = cute::GMMA::Major;
using swizzle::Depth;

constexpr uint32_t kTileAddress = 37 * 1024;

// CuTe swizzles addresses, so its tile lies in real memory.
alignas(1024) std::array<Element, 128 * 128> tile;

uint32_t OffsetOf(const Element& element) { return (&element - tile.data()) * sizeof(Element); }

// Indexed by [column of the product, depth]. In both, a box of 64 features holds all 128 rows.
template <Major kMajor>
auto RightOperand() {
  constexpr cute::Shape<_128, _128> kShape;
  const auto start = cute::make_smem_ptr(tile.data());
  if constexpr (kMajor == Major::K) {
    return cute::make_tensor(start, cute::tile_to_shape(cute::GMMA::Layout_K_SW128_Atom<Element>{}, kShape));
  } else {
    constexpr cute::Step<cute::_2, cute::_1> kDepthFirst;
    return cute::make_tensor(start,
                             cute::tile_to_shape(cute::GMMA::Layout_MN_SW128_Atom<Element>{}, kShape, kDepthFirst));
  }
}

TEST(HopperLayouts, BoxesAndChunksLieWhereCutePutsThem) {
  const auto keys = RightOperand<Major::K>();
  const auto values = RightOperand<Major::MN>();
  for (int index = 0; index < 128 * 128; ++index) {
    const auto [row, feature] = std::div(index, 128);
    const uint32_t expected = OffsetOf(keys(row, feature));
    ASSERT_EQ(OffsetOf(values(feature, row)), expected);
    ASSERT_EQ(emulator::BoxAddress(feature / 64 * swizzle::kBoxBytes, row, feature % 64), expected);
    ASSERT_EQ(swizzle::ChunkOffset(row, feature / 8) + feature % 8 * 2, expected);
  }
}

template <Major kMajor>
void ExpectDescriptorsAgree(Depth depth) {
  const auto operand = RightOperand<kMajor>();
  // On the host CuTe has no address to give, and prints that it has none.
  const uint64_t expected = cute::GMMA::make_gmma_desc<kMajor>(cute::local_tile(operand, cute::Shape<_128, _16>{}, 0));
  EXPECT_EQ(swizzle::Describe(0, depth), expected);

  for (int slice = 0; slice < 8; ++slice) {
    const emulator::Descriptor descriptor(swizzle::Describe(kTileAddress, depth) + swizzle::SliceOffset(slice, depth));
    ASSERT_TRUE(descriptor.IsModelled());
    for (int index = 0; index < 128 * 16; ++index) {
      const auto [column, deep] = std::div(index, 16);
      ASSERT_EQ(descriptor.Address(deep, column, kMajor == Major::MN),
                kTileAddress + OffsetOf(operand(column, 16 * slice + deep)));
    }
  }
}

TEST(HopperLayouts, DescriptorsReachTheKeys) { ExpectDescriptorsAgree<Major::K>(Depth::kAlongFeatures); }
TEST(HopperLayouts, DescriptorsReachTheValues) { ExpectDescriptorsAgree<Major::MN>(Depth::kAlongRows); }

// The backward pass gives wgmma either half of a tile's rows, on the left or the right.
TEST(HopperLayouts, DescriptorsReachTheLaterRows) {
  const auto operand = RightOperand<Major::K>();
  const auto half = cute::local_tile(operand, cute::Shape<cute::_64, _16>{}, 0);
  EXPECT_EQ(swizzle::Describe(0, Depth::kAlongFeatures), uint64_t{cute::GMMA::make_gmma_desc<Major::K>(half)});
  const uint64_t later = swizzle::Describe(kTileAddress + 64 * swizzle::kRowBytes, Depth::kAlongFeatures);
  for (int index = 0; index < 64 * 128; ++index) {
    const auto [row, feature] = std::div(index, 128);
    const emulator::Descriptor descriptor(later + swizzle::SliceOffset(feature / 16, Depth::kAlongFeatures));
    ASSERT_EQ(descriptor.Address(feature % 16, row, false), kTileAddress + OffsetOf(operand(64 + row, feature)));
  }
}

// CuTe's layouts take a thread and its element to a place in a matrix of 64 rows, counted down the columns.
template <class Layout>
void ExpectFragmentsAgree(Layout layout) {
  for (int thread = 0; thread < 128; ++thread) {
    for (int element = 0; element < int{cute::size<1>(layout)}; ++element) {
      const auto [row, column] = emulator::FragmentPlace(thread, element);
      ASSERT_EQ(row + 64 * column, layout(thread, element));
    }
  }
}

TEST(HopperLayouts, FragmentsAreCutes) {
  ExpectFragmentsAgree(cute::GMMA::ALayout_64x16{});
  ExpectFragmentsAgree(cute::GMMA::CLayout_64x64{});
  ExpectFragmentsAgree(cute::GMMA::CLayout_64x128{});
}

// CuTe's layouts take a lane and its bit to a bit of the four matrices.
TEST(HopperLayouts, StoredMatricesAreCutes) {
  using Store = cute::Copy_Traits<cute::SM90_U32x4_STSM_N>;
  for (int lane = 0; lane < 32; ++lane) {
    for (int element = 0; element < 8; ++element) {
      const auto [named_by, column] = emulator::MatrixPlace(lane, element);
      ASSERT_EQ(Store::DstLayout{}(named_by, 16 * column), Store::SrcLayout{}(lane, 16 * element));
    }
  }
}

}  // namespace
}  // namespace foothill::cuda
