// One rank's share of an expert layer, and what the unsharded layer gives there in float64.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/ranks.h"
#include "support/tensor.h"

namespace foothill::test {

// A rank's two communicators.
class Grid {
 public:
  // Rank (p, t) is p * tp + t of the world, or t * ep + p if `ep_first`.
  Grid(const Rank& self, int ep_size, int tp_size, bool ep_first = false);
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid();

  const int ep;
  const int tp;
  const int p;
  const int t;
  aclrtStream stream;
  HcclComm ep_comm = nullptr;
  HcclComm tp_comm = nullptr;
  std::string ep_name;
  std::string tp_name;
};

struct ExpertCase {
  enum class Storage : uint8_t { kPlain, kTransposedWeight, kScattered };

  aclDataType type = ACL_FLOAT16;
  int64_t shard_type = 1;
  int64_t act_type = 1;
  // Per rank: E/ep, C/tp, H/tp and M/tp.
  int64_t experts = 1;
  int64_t tokens = 2;
  int64_t hidden = 3;
  int64_t inner = 4;
  int bias_rank = 0;
  bool extra_outputs = false;
  Storage storage = Storage::kPlain;
  uint64_t seed = 0;

  static ExpertCase Drawn(Random& random, int64_t most_tokens, int64_t most_width);
  std::string ToString() const;
};

class ExpertScene {
 public:
  // `second` is for aclnnBatchMatMulReduceScatterAlltoAll.
  ExpertScene(const Grid& grid, const ExpertCase& c, bool second = false);

  int Plan(uint64_t* workspace_size, aclOpExecutor** executor) const;
  // Both phases, with no wait.
  int Launch(aclrtStream stream);
  // Launches, waits and compares.
  void Check();

  // A test may change these before Plan.
  std::optional<DeviceTensor> x, weight, bias, output, gathered, preactivation;
  const char* group_ep;
  const char* group_tp;
  int64_t ep, tp, shard_type, act_type;

 private:
  void MakeFirst();
  void MakeSecond();
  DeviceTensor Make(aclDataType type, const Shape& shape, bool is_weight = false);
  std::vector<double> MakeBias(int64_t columns, int64_t owner);

  const Grid& grid_;
  const ExpertCase case_;
  const bool second_;
  Random random_;
  std::optional<DeviceTensor> workspace_;
  std::vector<double> expected_gathered_;
  std::vector<double> expected_sums_;
};

}  // namespace foothill::test
