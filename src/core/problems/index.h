// Copies of slices, whose places are numbers in device memory.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/problems/slots.h"

namespace foothill {

// One side is *listed*: it has a slice for each element of `index`. The other side is *picked*: its slices are
// numbered. A bad number fails the launch, and is never followed.
struct IndexProblem {
  enum class Kind : uint8_t {
    kGather,   // listed[i] = picked[index[i]]
    kScatter,  // picked[index[i]] = listed[i]. Among equal indices the last wins
    kRepeat,   // picked gets index[0] copies of listed[0], then index[1] of listed[1], and so on, until it is just full
  };

  static constexpr int kHighestRank = 8;

  Kind kind;
  // The first slice of each side. They have one shape and one type, and are not empty.
  TensorView to;
  TensorView from;

  TensorView index;  // int32 or int64, and not empty
  std::string_view index_name;
  Dims listed_strides;  // in elements, along index's dims
  int64_t picked_stride;
  int64_t picked_count;
  bool wraps = false;  // a negative index counts from the end

  void Bind(const Binder& bind) { bind(to, from, index); }
};

}  // namespace foothill
