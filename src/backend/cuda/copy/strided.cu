// The strided copy. Stores are 16 bytes wide wherever the output's rows allow it, and loads wherever the input's do
// too.
#include "backend/cuda/copy/strided.h"

#include <bit>

#include "backend/cuda/tile/device.cuh"

namespace foothill::cuda {
namespace {

constexpr int kCopyThreads = 256;
constexpr int kUnitsPerThread = 4;  // all loaded before any is stored
constexpr int64_t kMostUnits = int64_t{1} << 30;

// Divides numbers below 2^31 by a multiplication, after Granlund and Montgomery.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(uint32_t value)
      : value_(value),
        shift_(std::bit_width(value - 1)),
        factor_(static_cast<uint32_t>((((uint64_t{1} << shift_) - value) << 32) / value + 1)) {}

  FOOTHILL_DEVICE uint32_t value() const { return value_; }
  FOOTHILL_DEVICE uint32_t Into(uint32_t number) const { return (__umulhi(number, factor_) + number) >> shift_; }

 private:
  uint32_t value_ = 1;
  uint32_t shift_ = 0;
  uint32_t factor_ = 1;
};

// A unit is what one store writes: an element, or a run of them.
struct CopyArguments {
  struct Axis {
    Divisor count;
    int64_t to_stride;
    int64_t from_stride;
  };

  std::byte* to;
  const std::byte* from;
  int64_t run_stride;  // between the elements of a run, in `from`
  uint32_t units;
  int rank;
  std::array<Axis, 32> axes;  // from the innermost
};

struct alignas(kWidestAccess) Widest {
  std::array<uint32_t, 4> words;
};

template <class Element, int kRun>
__global__ void __launch_bounds__(kCopyThreads) CopyUnits(const __grid_constant__ CopyArguments copy) {
  struct alignas(sizeof(Element) * kRun) Unit {
    std::array<Element, kRun> elements;
  };
  const uint32_t first = blockIdx.x * kCopyThreads * kUnitsPerThread + threadIdx.x;
  std::array<uint32_t, kUnitsPerThread> rest;
  std::array<int64_t, kUnitsPerThread> to{};
  std::array<int64_t, kUnitsPerThread> from{};
  FOOTHILL_UNROLLED
  for (int index = 0; index < kUnitsPerThread; ++index)
    rest[index] = Least(first + index * kCopyThreads, copy.units - 1);
  FOOTHILL_ROLLED
  for (int depth = 0; depth < copy.rank; ++depth) {
    const CopyArguments::Axis& axis = copy.axes[depth];
    FOOTHILL_UNROLLED
    for (int index = 0; index < kUnitsPerThread; ++index) {
      const uint32_t outer = axis.count.Into(rest[index]);
      const uint32_t place = rest[index] - outer * axis.count.value();
      to[index] += place * axis.to_stride;
      from[index] += place * axis.from_stride;
      rest[index] = outer;
    }
  }

  std::array<Unit, kUnitsPerThread> units;
  FOOTHILL_UNROLLED
  for (int index = 0; index < kUnitsPerThread; ++index) {
    FOOTHILL_UNROLLED
    for (int place = 0; place < kRun; ++place) {
      units[index].elements[place] =
          *reinterpret_cast<const Element*>(copy.from + from[index] + place * copy.run_stride);
    }
  }
  FOOTHILL_UNROLLED
  for (int index = 0; index < kUnitsPerThread; ++index) {
    if (first + index * kCopyThreads < copy.units) *reinterpret_cast<Unit*>(copy.to + to[index]) = units[index];
  }
}

template <class Element>
auto CopyKernelFor(bool runs) {
  return runs ? CopyUnits<Element, kWidestAccess / sizeof(Element)> : CopyUnits<Element, 1>;
}

auto CopyKernel(int64_t element_bytes, bool runs) {
  switch (element_bytes) {
    case 1: return CopyKernelFor<uint8_t>(runs);
    case 2: return CopyKernelFor<uint16_t>(runs);
    case 4: return CopyKernelFor<uint32_t>(runs);
    case 8: return CopyKernelFor<uint64_t>(runs);
    default: return CopyKernelFor<Widest>(runs);
  }
}

// Whether the output's rows are whole, aligned runs.
bool StoresRuns(const StridedCopy& copy) {
  if (copy.axes.empty() || copy.axes.back().to_stride != copy.element_bytes) return false;
  uint64_t multiples = reinterpret_cast<uintptr_t>(copy.to) | copy.axes.back().count * copy.element_bytes;
  for (size_t axis = 0; axis + 1 < copy.axes.size(); ++axis) multiples |= copy.axes[axis].to_stride;
  return multiples % kWidestAccess == 0;
}

// For a copy that 32-bit indices cannot count.
cudaError_t LaunchCopyInHalves(const StridedCopy& copy, cudaStream_t stream) {
  StridedCopy half = copy;
  const CopyAxis whole = copy.axes.front();
  if (whole.count == 1) {
    half.axes.erase(half.axes.begin());
    return LaunchCopy(half, stream);
  }
  const auto first_count = static_cast<int64_t>(std::bit_floor<uint64_t>(whole.count - 1));  // keeps the alignment
  half.axes.front().count = first_count;
  if (const cudaError_t status = LaunchCopy(half, stream); status != cudaSuccess) return status;
  half.axes.front().count = whole.count - first_count;
  half.to += first_count * whole.to_stride;
  half.from += first_count * whole.from_stride;
  return LaunchCopy(half, stream);
}

}  // namespace

cudaError_t LaunchCopy(const StridedCopy& copy, cudaStream_t stream) {
  const bool runs = StoresRuns(copy);
  const int64_t run = runs ? kWidestAccess / copy.element_bytes : 1;
  int64_t elements = 1;
  for (const CopyAxis& axis : copy.axes) elements *= axis.count;
  const int64_t units = elements / run;
  if (units > kMostUnits) return LaunchCopyInHalves(copy, stream);

  CopyArguments arguments{copy.to, copy.from, runs ? copy.axes.back().from_stride : 0, static_cast<uint32_t>(units),
                          0,       {}};
  for (auto axis = copy.axes.rbegin(); axis != copy.axes.rend(); ++axis) {
    const int64_t step = axis == copy.axes.rbegin() ? run : 1;
    arguments.axes[arguments.rank++] = {Divisor(axis->count / step), axis->to_stride * step, axis->from_stride * step};
  }
  constexpr int kPerBlock = kCopyThreads * kUnitsPerThread;
  return Launch(CopyKernel(copy.element_bytes, runs), {(units + kPerBlock - 1) / kPerBlock, kCopyThreads}, stream,
                arguments);
}

}  // namespace foothill::cuda
