// A square's scores for any type, head size and strides. Features pass through shared memory as float32, 64 at a time.
// float32 is multiplied by the ordinary cores, since the tensor cores would round it.
#pragma once

#include "backend/cuda/attention/backward/score_grads.cuh"

namespace foothill::cuda::backward {

inline constexpr int kGeneralThreads = kPanelRows / kWarpRows * kWarpSize;
inline constexpr int kGeneralDepth = kPanelRows;

using SquareSums = WarpSums<2, kPanelRows>;

// The pitch spreads the rows over the banks.
using FloatTile = std::array<std::array<float, kGeneralDepth + 4>, kPanelRows>;

struct alignas(16) GeneralMemory {
  FloatTile left;
  FloatTile right;

  static FOOTHILL_DEVICE GeneralMemory& Get() { return *reinterpret_cast<GeneralMemory*>(ptx::SharedMemory()); }
};

// Up to a panel of one head's tokens.
struct TokenRows {
  int sequence;
  int head;
  int64_t first;
  uint64_t real;  // a bit for each row; the others read as zeros
};

FOOTHILL_DEVICE uint64_t FirstRows(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

FOOTHILL_DEVICE TokenRows OtherRows(const Panel& panel, const Visit& visit) {
  return {panel.sequence, visit.head, panel.other_token + visit.first, FirstRows(panel.others - visit.first)};
}

// For the whole block: the features from `first_feature`, as far as there are any.
template <bool kTransposed>
FOOTHILL_DEVICE void LoadFloats(FloatTile& to, const HeadsView& view, DType type, const TokenRows& rows,
                                int first_feature, int size) {
  constexpr int kPassRows = kGeneralThreads / kGeneralDepth;
  constexpr int kBatch = 8;  // loaded before any is used
  const int column = Thread() % kGeneralDepth;
  const uint64_t real = first_feature + column < size ? rows.real : 0;
  const int64_t first =
      view.Offset(rows.sequence, rows.head, rows.first) + (first_feature + column) * view.feature_stride;
  FOOTHILL_ROLLED
  for (int first_row = Thread() / kGeneralDepth; first_row < kPanelRows; first_row += kBatch * kPassRows) {
    std::array<uint32_t, kBatch> bits{};
    FOOTHILL_UNROLLED
    for (int at = 0; at < kBatch; ++at) {
      const int row = first_row + at * kPassRows;
      if ((real >> row & 1) != 0) bits[at] = LoadBits(view.data, first + row * view.token_stride, type);
    }
    FOOTHILL_UNROLLED
    for (int at = 0; at < kBatch; ++at) {
      const int row = first_row + at * kPassRows;
      (kTransposed ? to[column][row] : to[row][column]) = FromBits(bits[at], type);
    }
  }
}

FOOTHILL_DEVICE void AddFloatDots(const GeneralMemory& memory, int depth, SquareSums& sums) {
  struct alignas(16) Four {
    float a, b, c, d;
  };
  const auto read = [](const FloatTile& tile, int row, int at) {
    return *reinterpret_cast<const Four*>(&tile[row][at]);
  };
  const int row = Warp() * kWarpRows + Lane() / 4;
  const int column = SquareSums::FirstColumn();
  FOOTHILL_ROLLED
  for (int at = 0; at < depth; at += 4) {
    const std::array<Four, 2> left{read(memory.left, row, at), read(memory.left, row + 8, at)};
    sums.ForEach([&](float& sum, int strip, int index) {
      const Four& own = left[strip];
      const Four other = read(memory.right, column + SquareSums::ColumnStep(index), at);
      sum = own.d * other.d + (own.c * other.c + (own.b * other.b + (own.a * other.a + sum)));
    });
  }
}

template <DType kType>
FOOTHILL_DEVICE void AddRoundedDots(const GeneralMemory& memory, int depth, SquareSums& sums) {
  const int row = Warp() * kWarpRows + Lane() / 4;
  FOOTHILL_ROLLED
  for (int first = 0; first < depth; first += 16) {
    const auto pair = [&](const FloatTile& tile, int of_row, int half) {
      const float* const numbers = &tile[of_row][first + 8 * half + SquareSums::FirstColumn()];
      return ptx::Pack<kType>(numbers[0], numbers[1]);
    };
    const ptx::Fragment left{pair(memory.left, row, 0), pair(memory.left, row + 8, 0), pair(memory.left, row, 1),
                             pair(memory.left, row + 8, 1)};
    FOOTHILL_UNROLLED
    for (int n = 0; n < kPanelRows / 8; ++n) {
      const int column = 8 * n + Lane() / 4;
      ptx::Mma<kType>(sums.tiles[0][n], left, pair(memory.right, column, 0), pair(memory.right, column, 1));
    }
  }
}

// Adds this warp's rows of left * transpose(right). Only the first `depth` columns of those can differ from zero.
FOOTHILL_DEVICE void AddDots(const GeneralMemory& memory, DType type, const Panel& panel, int depth, SquareSums& sums) {
  depth = WarpUniform(Warp() * kWarpRows < panel.rows ? Least(depth, kGeneralDepth) : 0);
  if (type == DType::kFloat16) {
    AddRoundedDots<DType::kFloat16>(memory, depth, sums);
  } else if (type == DType::kBfloat16) {
    AddRoundedDots<DType::kBfloat16>(memory, depth, sums);
  } else {
    AddFloatDots(memory, depth, sums);
  }
}

// For the whole block: leaves Z * P in the first, and the derivative in the second unless `weights_alone`.
template <bool kForKeys, Derivative kDerivative>
FOOTHILL_DEVICE std::array<SquareSums, 2> GradsOfSquare(const Arguments& arguments, const Panel& panel,
                                                        const QueryFacts& facts, const Visit& visit,
                                                        bool weights_alone) {
  GeneralMemory& memory = GeneralMemory::Get();
  ScoreGrads<kForKeys, kPanelRows> rules(arguments, {panel, Warp() * kWarpRows, visit}, facts, visit.verdicts);
  std::array<SquareSums, 2> dots{};
  FOOTHILL_UNROLLED
  for (int input = 0; input < 2; ++input) {
    const int size = input == 1 && weights_alone ? 0 : arguments.sizes[input];
    FOOTHILL_ROLLED
    for (int feature = 0; feature < size; feature += kGeneralDepth) {
      __syncthreads();
      LoadFloats<false>(memory.left, arguments.side<kForKeys>().inputs[input].view, arguments.type,
                        {panel.sequence, panel.head, panel.token, FirstRows(panel.rows)}, feature, size);
      LoadFloats<false>(memory.right, arguments.side<!kForKeys>().inputs[input].view, arguments.type,
                        OtherRows(panel, visit), feature, size);
      __syncthreads();
      AddDots(memory, arguments.product_type, panel, size - feature, dots[input]);
    }
  }
  rules.template Apply<kDerivative>(dots[0], dots[1]);
  return dots;
}

// Into this warp's own rows.
FOOTHILL_DEVICE void PutSums(SquareSums& sums, FloatTile& to) {
  __syncwarp();
  using Layout = std::remove_cvref_t<decltype(sums)>;
  sums.ForEach([&](float sum, int strip, int index) {
    to[Warp() * kWarpRows + 8 * strip + Lane() / 4][Layout::FirstColumn() + Layout::ColumnStep(index)] = sum;
  });
}

}  // namespace foothill::cuda::backward
