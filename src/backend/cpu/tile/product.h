#pragma once

#include <cstdint>

namespace foothill::cpu::FOOTHILL_TARGET {

// result[row][column] = sum over k < depth of left[row * left_row_step + k * left_depth_step]
//                                           . right[k * right_pitch + column]
struct Product {
  const float* left;
  int64_t left_row_step;
  int64_t left_depth_step;
  const float* right;
  int64_t right_pitch;
  int64_t rows;
  int64_t vectors;  // of columns
  int64_t depth;    // in cells
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
