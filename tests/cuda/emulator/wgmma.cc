#include "emulator/wgmma.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <span>
#include <vector>

#include "emulator/block.h"
#include "emulator/layouts.h"
#include "emulator/matrices.h"

namespace emulator {
namespace {

constexpr int kDepth = 16;
constexpr int kWarpRows = 16;
constexpr int kMostColumns = 128;
constexpr unsigned kWarpgroup = 128;

struct ThreadProducts {
  std::deque<std::vector<Product>> committed;
  std::vector<Product> open;
  bool fenced = false;
  uint64_t history = 0;  // a hash of what the whole warpgroup must agree on
};

struct TensorCores {
  std::array<ThreadProducts, kMostThreads> threads;
  bool used = false;
};

TensorCores& cores = *new TensorCores;

uint16_t SharedElement(uint32_t address) {
  uint16_t bits = 0;
  std::memcpy(&bits, shared_memory + address, sizeof bits);
  return bits;
}

// Product `index` of the oldest group, for the 16 rows of one warp.
void RunProduct(std::span<ThreadProducts> lanes, size_t index) {
  const Product& product = lanes[0].committed.front()[index];
  const float* const numbers = NumbersOf(product.type);
  const Descriptor descriptor(product.right);
  std::array<std::array<float, kMostColumns>, kDepth> right{};
  for (int depth = 0; depth < kDepth; ++depth) {
    for (int column = 0; column < product.columns; ++column) {
      right[depth][column] = numbers[SharedElement(descriptor.Address(depth, column, product.transposed))];
    }
  }

  const Descriptor shared_left(product.shared_left);
  const auto first_row = static_cast<int>(threadIdx.x % kWarpgroup / kLanes * kWarpRows);
  std::array<std::array<float, kMostColumns>, kWarpRows> sums{};
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    const auto* const left = lanes[lane].committed.front()[index].left;
    for (int element = 0; element < 8; ++element) {
      const auto [row, depth] = FragmentPlace(lane, element);
      const float factor = numbers[left != nullptr ? (*left)[element / 2] >> (element % 2 * 16) & 0xFFFF
                                                   : SharedElement(shared_left.Address(depth, first_row + row, false))];
      for (int column = 0; column < kMostColumns; ++column) sums[row][column] += factor * right[depth][column];
    }
  }
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    float* const own = lanes[lane].committed.front()[index].sums;
    for (int element = 0; element < product.columns / 2; ++element) {
      const auto [row, column] = FragmentPlace(lane, element);
      own[element] = product.add ? own[element] + sums[row][column] : sums[row][column];
    }
  }
}

}  // namespace

void FenceProducts() { cores.threads[threadIdx.x].fenced = true; }

void StartProduct(const Product& product) {
  ThreadProducts& thread = cores.threads[threadIdx.x];
  if (!thread.fenced) Misuse("a product uses registers with no wgmma.fence before it");
  if (!Descriptor(product.right).IsModelled() ||
      (product.left == nullptr && !Descriptor(product.shared_left).IsModelled())) {
    Misuse("a matrix descriptor has a mode that is not modelled");
  }
  thread.open.push_back(product);
  thread.history = thread.history * 1'000'003 + product.right + 3 * product.shared_left + (product.add ? 1 : 0);
  cores.used = true;
}

void CommitProducts() {
  ThreadProducts& thread = cores.threads[threadIdx.x];
  thread.committed.emplace_back().swap(thread.open);
}

void WaitForProducts(size_t groups_left) {
  WaitUntil([] { return true; });  // other warps may run first
  cores.threads[threadIdx.x].fenced = false;
  if (threadIdx.x % kLanes != 0) return;  // the first lane runs first
  const std::span lanes = std::span(cores.threads).subspan(threadIdx.x, kLanes);
  if (std::ranges::any_of(lanes, [&](const ThreadProducts& lane) { return lane.history != lanes[0].history; })) {
    Misuse("the lanes of a warp started different products");
  }
  while (lanes[0].committed.size() > groups_left) {
    for (size_t index = 0; index < lanes[0].committed.front().size(); ++index) RunProduct(lanes, index);
    for (ThreadProducts& lane : lanes) lane.committed.pop_front();
  }
}

void EndWgmmaBlock() {
  if (!cores.used) return;
  for (unsigned index = 0; index < kMostThreads; ++index) {
    const ThreadProducts& thread = cores.threads[index];
    if (!thread.open.empty() || !thread.committed.empty()) Misuse("a thread ended with a product under way");
    if (thread.history != cores.threads[index / kWarpgroup * kWarpgroup].history) {
      Misuse("the warps of a warpgroup started different products");
    }
  }
  cores = {};
}

}  // namespace emulator
