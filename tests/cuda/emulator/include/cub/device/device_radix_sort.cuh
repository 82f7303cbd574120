// Stands in for the one function of CUB's that the backend calls. It keeps to what CUB promises and no more: the result
// is in the buffers that are current afterwards, and the others and the temporary storage are overwritten.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace cub {

template <class T>
struct DoubleBuffer {
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}

  T* Current() const { return d_buffers[selector]; }

  std::array<T*, 2> d_buffers;
  int selector = 0;
};

struct DeviceRadixSort {
  static cudaError_t SortPairs(void* temporary, size_t& bytes, DoubleBuffer<uint64_t>& keys,
                               DoubleBuffer<int64_t>& values, int64_t count, int begin_bit, int end_bit,
                               cudaStream_t stream) {
    constexpr size_t kNeeded = 256;
    if (begin_bit != 0 || end_bit < 1 || end_bit > 64) emulator::Misuse("a radix sort's bits are out of range");
    if (temporary == nullptr) {
      bytes = kNeeded;
      return cudaSuccess;
    }
    if (bytes < kNeeded) emulator::Misuse("a radix sort has too little temporary storage");
    const auto old_keys = keys;
    const auto old_values = values;
    keys.selector ^= 1;
    values.selector ^= 1;
    emulator::Enqueue(stream, [=] {
      std::vector<std::pair<uint64_t, int64_t>> order(count);
      for (int64_t index = 0; index < count; ++index)
        order[index] = {old_keys.Current()[index] << (64 - end_bit), index};
      std::sort(order.begin(), order.end());  // NOLINT(modernize-use-ranges)
      for (int64_t index = 0; index < count; ++index) {
        keys.Current()[index] = old_keys.Current()[order[index].second];
        values.Current()[index] = old_values.Current()[order[index].second];
      }
      std::memset(old_keys.Current(), emulator::kNanByte, count * sizeof(uint64_t));
      std::memset(old_values.Current(), emulator::kNanByte, count * sizeof(int64_t));
      std::memset(temporary, emulator::kNanByte, kNeeded);
    });
    return cudaSuccess;
  }
};

}  // namespace cub
