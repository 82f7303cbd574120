// Multiply, as tile.h describes it, on AMX. A tile is two by two of AMX's registers: 0 to 3 hold its sums, 4 and 5 the
// left side, and 6 and 7 the right.
#pragma once

#include "backend/cpu/tile/amx/operands.h"

namespace foothill::cpu::FOOTHILL_TARGET {

inline constexpr int kTileRows = 2 * kAmxSide;
inline constexpr int kTileVectors = 2;

class AmxTile {
 public:
  static constexpr int64_t kPitch = kTileVectors * kLanes;

  explicit AmxTile(const Product& product) : upper_(product), lower_(product), product_(product) {}

  // Starts the sums of the tile at this corner.
  HWY_NOINLINE void Start(int64_t row, int64_t column) {
    const bool tall = product_.rows - row > kAmxSide;
    const bool wide = product_.vectors * kLanes - column > kAmxSide;
    AmxZero<0>();
    AmxZero<1>();
    AmxZero<2>();
    AmxZero<3>();
    for (int64_t depth = 0; depth < product_.depth; depth += kAmxSide) {
      LoadSquare<4>(upper_.At(row, depth));
      LoadSquare<6>(AmxRightAt(product_, depth, column, spare_right_[0]));
      AmxAddProduct<0, 4, 6>();
      if (wide) {
        LoadSquare<7>(AmxRightAt(product_, depth, column + kAmxSide, spare_right_[1]));
        AmxAddProduct<1, 4, 7>();
      }
      if (tall) {
        LoadSquare<5>(lower_.At(row + kAmxSide, depth));
        AmxAddProduct<2, 5, 6>();
        if (wide) AmxAddProduct<3, 5, 7>();
      }
    }
  }

  // Waits for them, and moves them to sums().
  void Finish() {
    AmxStore<0>(sums_.data(), kPitch);
    AmxStore<1>(&sums_[kAmxSide], kPitch);
    AmxStore<2>(&sums_[kAmxSide * kPitch], kPitch);
    AmxStore<3>(&sums_[kAmxSide * kPitch + kAmxSide], kPitch);
  }

  const float* sums() const { return sums_.data(); }

 private:
  template <int kRegister>
  static void LoadSquare(AmxSquare square) {
    AmxLoad<kRegister>(square.data, square.pitch);
  }

  alignas(64) std::array<float, kTileRows * kPitch> sums_;
  std::array<SquareCopy, kTileVectors> spare_right_;
  AmxLeftRows upper_;
  AmxLeftRows lower_;
  const Product& product_;
};

template <class Sink>
HWY_NOINLINE void DrainAmxTile(const Product& product, const float* sums, int64_t first_row, int64_t first_column,
                               Sink sink) {
  const int64_t end_row = std::min(first_row + kTileRows, product.rows);
  const bool wide = product.vectors * kLanes - first_column > kLanes;
  for (int64_t row = first_row; row < end_row; ++row, sums += AmxTile::kPitch) {
    sink(row, first_column, Load(sums));
    if (wide) sink(row, first_column + kLanes, Load(sums + kLanes));
  }
}

// The vector unit hands one tile to the sink while the matrix unit works on the next.
template <class Sink, class Between>
void Multiply(const Product& product, const Sink& sink, Between&& between) {
  const AmxScope registers;
  AmxTile tile(product);
  int64_t finished_row = product.rows;  // none yet
  int64_t finished_column = 0;
  for (int64_t row = 0; row < product.rows; row += kTileRows) {
    for (int64_t column = 0; column < product.vectors * kLanes; column += AmxTile::kPitch) {
      between();
      tile.Start(row, column);
      DrainAmxTile(product, tile.sums(), finished_row, finished_column, sink);
      tile.Finish();
      finished_row = row;
      finished_column = column;
    }
  }
  DrainAmxTile(product, tile.sums(), finished_row, finished_column, sink);
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
