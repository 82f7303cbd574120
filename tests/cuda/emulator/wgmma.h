// wgmma. A product reads its registers and its shared memory, and writes its sums, only when it is waited for.
#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.h"

namespace emulator {

// One thread's part of wgmma.mma_async.sync.aligned.m64nNk16.f32.
struct Product {
  foothill::DType type;
  float* sums;  // columns / 2 of them
  int columns;
  const std::array<uint32_t, 4>* left;  // null if it is in shared memory
  uint64_t right;
  bool transposed;
  bool add;
  uint64_t shared_left = 0;
};

// The first product needs one, and so does the first after each wait, since the thread has then used the registers.
void FenceProducts();
void StartProduct(const Product& product);
void CommitProducts();
void WaitForProducts(size_t groups_left);

// For the scheduler.
void EndWgmmaBlock();

}  // namespace emulator
