// The arithmetic of a collective: the ranks' arrays, combined element by element.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/problems/slots.h"

namespace foothill {

// Numbered as HcclReduceOp is.
enum class ReduceOp : uint8_t { kSum, kProduct, kMax, kMin };

// output = ((sources[0] op sources[1]) op sources[2]) ... + bias, in that order, so that the bits never vary.
//
// The type is INT8, INT16, INT32 or INT64, which wrap, or FLOAT16, BF16 or FLOAT, which are combined in float32 and
// rounded once. A NaN wins kMax and kMin. The output may be one of the sources, and overlaps none in any other way.
struct CombineProblem {
  ReduceOp op = ReduceOp::kSum;

  // [batch, rows, columns], not empty, of one type, each with its own strides and a stride of 1 along the columns.
  std::vector<TensorView> sources;  // 1 to 1024 of them, on any device of this process
  TensorView output;

  std::optional<TensorView> bias;  // [batch, columns], FLOAT16 or FLOAT, any strides; only for a sum of floats

  void Bind(const Binder& bind) {
    for (TensorView& source : sources) bind(source);
    bind(output, bias);
  }
};

}  // namespace foothill
