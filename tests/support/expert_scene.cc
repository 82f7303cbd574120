#include "support/expert_scene.h"

#include <array>
#include <cmath>
#include <numbers>

#include "aclnnop/aclnn_all_to_all_all_gather_batch_matmul.h"
#include "aclnnop/aclnn_batch_matmul_reduce_scatter_all_to_all.h"

namespace foothill::test {
namespace {

// The unsharded layer's tensors are functions of their indices, so that no rank has to hold them.
struct Unsharded {
  uint64_t Hash(int tensor, int64_t expert, int64_t row, int64_t column) const {
    uint64_t bits = seed;
    for (const int64_t part : {expert * 4 + tensor, row << 20 | column, int64_t{0}}) {
      bits = (bits ^ (bits >> 29) ^ part) * 0x9E3779B97F4A7C15 + 1;
    }
    return bits;
  }
  // Exact in both types. An expert's rows are those of ep rank 0, then of ep rank 1, and so on.
  double Token(int64_t expert, int64_t row, int64_t column) const {
    return static_cast<double>(Hash(0, expert, row, column) >> 56) / 64 - 2;
  }
  double Weight(int64_t expert, int64_t row, int64_t column, int64_t depth) const {
    return RoundTo(type, (static_cast<double>(Hash(1, expert, row, column) >> 40) / 0x1p23 - 1) * 2 / std::sqrt(depth));
  }
  double Bias(int64_t expert, int64_t tp_rank, int64_t column) const {
    return RoundTo(type == ACL_BF16 ? ACL_FLOAT : type,
                   static_cast<double>(Hash(2, expert, tp_rank, column) >> 40) / 0x1p23 - 1);
  }

  aclDataType type;
  uint64_t seed;
};

std::vector<double> Tabulate(const Shape& shape, const std::function<double(int64_t, int64_t, int64_t)>& value) {
  std::vector<double> values;
  values.reserve(CountOf(shape));
  for (int64_t expert = 0; expert < shape[0]; ++expert) {
    for (int64_t row = 0; row < shape[1]; ++row) {
      for (int64_t column = 0; column < shape[2]; ++column) values.push_back(value(expert, row, column));
    }
  }
  return values;
}

// [experts, rows, depth] times [experts, depth, columns], plus [experts, columns].
std::vector<double> BatchProduct(const Shape& shape, const std::vector<double>& left, const std::vector<double>& right,
                                 const std::vector<double>& bias) {
  const int64_t depth = std::ssize(left) / shape[0] / shape[1];
  return Tabulate(shape, [&](int64_t expert, int64_t row, int64_t column) {
    double sum = bias.empty() ? 0 : bias[expert * shape[2] + column];
    for (int64_t k = 0; k < depth; ++k) {
      sum += left[(expert * shape[1] + row) * depth + k] * right[(expert * depth + k) * shape[2] + column];
    }
    return sum;
  });
}

double Activated(double z, int64_t act_type) {
  switch (act_type) {
    case 1: return 0.5 * z * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (z + 0.044715 * z * z * z)));
    case 2: return z / (1 + std::exp(-z));
    case 3: return std::max(z, 0.0);
    case 4: return z / (1 + std::exp(-1.702 * z));
    default: return z;
  }
}

aclTensor* HandleOrNull(const std::optional<DeviceTensor>& tensor) { return tensor ? tensor->get() : nullptr; }

std::string GroupNameOf(HcclComm comm) {
  std::array<char, COMM_NAME_MAX_LENGTH> name{};
  EXPECT_OK(HcclGetCommName(comm, name.data()));
  return name.data();
}

}  // namespace

Grid::Grid(const Rank& self, int ep_size, int tp_size, bool ep_first)
    : ep(ep_size),
      tp(tp_size),
      p(ep_first ? self.rank % ep : self.rank / tp),
      t(ep_first ? self.rank / ep : self.rank % tp),
      stream(self.stream) {
  const auto number = [&](int ep_rank, int tp_rank) {
    return ep_first ? tp_rank * ep + ep_rank : ep_rank * tp + tp_rank;
  };
  std::vector<uint32_t> ep_members(ep);
  std::vector<uint32_t> tp_members(tp);
  for (int rank = 0; rank < ep; ++rank) ep_members[rank] = number(rank, t);
  for (int rank = 0; rank < tp; ++rank) tp_members[rank] = number(p, rank);
  ep_name = GroupNameOf(ep_comm = self.Split(ep_members, 1));
  tp_name = GroupNameOf(tp_comm = self.Split(tp_members, 2));
}

Grid::~Grid() {
  EXPECT_OK(HcclCommDestroy(ep_comm));
  EXPECT_OK(HcclCommDestroy(tp_comm));
}

ExpertCase ExpertCase::Drawn(Random& random, int64_t most_tokens, int64_t most_width) {
  return {random.OneOf({ACL_FLOAT16, ACL_BF16}),
          random.Between(0, 1),
          random.Between(0, 4),
          random.Between(1, 3),
          random.Between(1, most_tokens),
          random.Between(3, most_width),
          random.Between(3, most_width),
          random.OneOf({0, 2, 3}),
          random.Chance(0.7),
          static_cast<Storage>(random.Between(0, 2)),
          static_cast<uint64_t>(random.Between(0, 1 << 30))};
}

std::string ExpertCase::ToString() const {
  return testing::PrintToString(Shape{type, shard_type, act_type, experts, tokens, hidden, inner, bias_rank,
                                      static_cast<int>(extra_outputs), static_cast<int>(storage)});
}

ExpertScene::ExpertScene(const Grid& grid, const ExpertCase& c, bool second)
    : group_ep(grid.ep_name.c_str()),
      group_tp(grid.tp_name.c_str()),
      ep(grid.ep),
      tp(grid.tp),
      shard_type(c.shard_type),
      act_type(second ? 0 : c.act_type),
      grid_(grid),
      case_(c),
      second_(second),
      random_(c.seed + grid.p * grid.tp + grid.t) {
  second ? MakeSecond() : MakeFirst();
}

DeviceTensor ExpertScene::Make(aclDataType type, const Shape& shape, bool is_weight) {
  if (case_.storage == ExpertCase::Storage::kScattered) return {type, shape, ScatteredStrides(shape, random_), 3};
  if (case_.storage == ExpertCase::Storage::kPlain || !is_weight) return {type, shape};
  return {type, shape, {shape[1] * shape[2], 1, shape[1]}};
}

// Makes this rank's bias, and returns the one that ep rank `owner` has at this tp rank.
std::vector<double> ExpertScene::MakeBias(int64_t columns, int64_t owner) {
  if (case_.bias_rank == 0) return {};
  const Unsharded layer{case_.type, case_.seed};
  const auto of_rank = [&](int64_t p) {
    return Tabulate({case_.experts, 1, columns},
                    [&](int64_t e, int64_t, int64_t m) { return layer.Bias(p * case_.experts + e, grid_.t, m); });
  };
  const Shape shape = case_.bias_rank == 2 ? Shape{case_.experts, columns} : Shape{case_.experts, 1, columns};
  bias.emplace(Make(case_.type == ACL_BF16 ? ACL_FLOAT : ACL_FLOAT16, shape)).Write(of_rank(grid_.p));
  return of_rank(owner);
}

void ExpertScene::MakeFirst() {
  const Unsharded layer{case_.type, case_.seed};
  const int64_t tokens = case_.tokens * tp;
  const int64_t hidden = case_.hidden * tp;
  const int64_t first_expert = grid_.p * case_.experts;
  const Shape x_shape = {ep * case_.experts, shard_type == 1 ? case_.tokens : tokens,
                         shard_type == 1 ? hidden : case_.hidden};
  x.emplace(Make(case_.type, x_shape)).Write(Tabulate(x_shape, [&](int64_t e, int64_t c, int64_t h) {
    return layer.Token(e, grid_.p * tokens + shard_type * grid_.t * case_.tokens + c,
                       (1 - shard_type) * grid_.t * case_.hidden + h);
  }));
  const Shape weight_shape = {case_.experts, hidden, case_.inner};
  const auto weights = Tabulate(weight_shape, [&](int64_t e, int64_t h, int64_t m) {
    return layer.Weight(first_expert + e, h, grid_.t * case_.inner + m, hidden);
  });
  weight.emplace(Make(case_.type, weight_shape, true)).Write(weights);

  const Shape gathered_shape = {case_.experts, ep * tokens, hidden};
  const Shape output_shape = {case_.experts, ep * tokens, case_.inner};
  expected_gathered_ = Tabulate(
      gathered_shape, [&](int64_t e, int64_t row, int64_t h) { return layer.Token(first_expert + e, row, h); });
  expected_sums_ = BatchProduct(output_shape, expected_gathered_, weights, MakeBias(case_.inner, grid_.p));
  output = Make(case_.type, output_shape);
  if (case_.extra_outputs) gathered = Make(case_.type, gathered_shape);
  if (case_.extra_outputs && act_type != 0) preactivation = Make(case_.type, output_shape);
}

void ExpertScene::MakeSecond() {
  const Unsharded layer{case_.type, case_.seed};
  const int64_t tokens = case_.tokens * tp;
  const int64_t hidden = case_.hidden * tp;
  const int64_t inner = case_.inner * tp;
  const int64_t first_expert = grid_.p * case_.experts;
  const Shape x_shape = {case_.experts, ep * tokens, case_.inner};
  x.emplace(Make(case_.type, x_shape)).Write(Tabulate(x_shape, [&](int64_t e, int64_t row, int64_t m) {
    return layer.Token(first_expert + e, row, grid_.t * case_.inner + m);
  }));
  const Shape weight_shape = {case_.experts, case_.inner, hidden};
  weight.emplace(Make(case_.type, weight_shape, true))
      .Write(Tabulate(weight_shape, [&](int64_t e, int64_t m, int64_t h) {
        return layer.Weight(first_expert + e, grid_.t * case_.inner + m, h, inner);
      }));

  const Shape shape = {ep * case_.experts, shard_type == 1 ? case_.tokens : tokens,
                       shard_type == 1 ? hidden : case_.hidden};
  const auto left = Tabulate({shape[0], shape[1], inner}, [&](int64_t e, int64_t c, int64_t m) {
    return layer.Token(e, grid_.p * tokens + shard_type * grid_.t * case_.tokens + c, m);
  });
  const auto right = Tabulate({shape[0], inner, shape[2]}, [&](int64_t e, int64_t m, int64_t h) {
    return layer.Weight(e, m, (1 - shard_type) * grid_.t * case_.hidden + h, inner);
  });
  std::vector<double> biases;
  for (int owner = 0; owner < ep; ++owner) std::ranges::copy(MakeBias(shape[2], owner), std::back_inserter(biases));
  expected_sums_ = BatchProduct(shape, left, right, biases);
  output = Make(case_.type, shape);
}

int ExpertScene::Plan(uint64_t* workspace_size, aclOpExecutor** executor) const {
  if (second_) {
    return aclnnBatchMatMulReduceScatterAlltoAllGetWorkspaceSize(
        HandleOrNull(x), HandleOrNull(weight), HandleOrNull(bias), group_ep, group_tp, ep, tp, shard_type,
        HandleOrNull(output), workspace_size, executor);
  }
  return aclnnAlltoAllAllGatherBatchMatMulGetWorkspaceSize(
      HandleOrNull(x), HandleOrNull(weight), HandleOrNull(bias), group_ep, group_tp, ep, tp, shard_type, act_type,
      HandleOrNull(output), HandleOrNull(gathered), HandleOrNull(preactivation), workspace_size, executor);
}

int ExpertScene::Launch(aclrtStream stream) {
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  if (const int status = Plan(&bytes, &executor); status != 0) return status;
  void* memory = workspace_.emplace(ACL_UINT8, Shape{static_cast<int64_t>(bytes)}).storage();
  return (second_ ? aclnnBatchMatMulReduceScatterAlltoAll : aclnnAlltoAllAllGatherBatchMatMul)(memory, bytes, executor,
                                                                                               stream);
}

void ExpertScene::Check() {
  SCOPED_TRACE((second_ ? "second operator " : "first operator ") + case_.ToString());
  ASSERT_OK(Launch(grid_.stream));
  ASSERT_OK(aclrtSynchronizeStreamWithTimeout(grid_.stream, 60'000));
  // No peer may need these any more.
  x.reset();
  workspace_.reset();

  std::vector<double> activated = expected_sums_;
  for (double& z : activated) z = Activated(z, act_type);
  const auto expect_close = [&](const std::optional<DeviceTensor>& tensor, const std::vector<double>& expected) {
    if (!tensor) return;
    EXPECT_LE(RelativeL2(tensor->Read(), expected), AccuracyBound(case_.type));
    EXPECT_TRUE(tensor->GapsUntouched());
  };
  expect_close(output, activated);
  expect_close(preactivation, expected_sums_);
  EXPECT_TRUE(!gathered || gathered->Read() == expected_gathered_);
}

}  // namespace foothill::test
