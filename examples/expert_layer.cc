// A mixture-of-experts layer on 8 ranks, 4 expert-parallel by 2 tensor-parallel, compared with the unsharded layer.
//
//   expert_layer threads          all ranks in this process
//   expert_layer processes        a process for each rank
//   expert_layer TABLE.json RANK  one rank of those in a rank table, which may span hosts
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>
#include <string>
#include <thread>

#include "aclnnop/aclnn_all_to_all_all_gather_batch_matmul.h"
#include "aclnnop/aclnn_batch_matmul_reduce_scatter_all_to_all.h"
#include "example_support.h"
#include "hccl/hccl.h"

namespace {

using example::Check;

constexpr int64_t kEp = 4;
constexpr int64_t kTp = 2;
constexpr int kRanks = kEp * kTp;
constexpr int64_t kExperts = 8;
constexpr int64_t kTokens = 16;  // that each ep rank has for each expert
constexpr int64_t kHidden = 64;
constexpr int64_t kInner = 128;
constexpr int64_t kShardTokens = 1;
constexpr int64_t kGelu = 1;

// A tensor of the unsharded layer: [experts, rows, columns]. Every rank makes the same, and uploads its own part.
class Whole {
 public:
  Whole(int64_t rows, int64_t columns, double scale, unsigned seed) : rows_(rows), columns_(columns) {
    std::mt19937 engine(seed);
    for (int64_t index = 0; index < kExperts * rows * columns; ++index) {
      values_.push_back(aclFloatToFloat16(static_cast<float>(scale * (static_cast<double>(engine()) / 0x1p31 - 1))));
    }
  }

  double At(int64_t expert, int64_t row, int64_t column) const { return aclFloat16ToFloat(Bits(expert, row, column)); }

  example::Tensor Upload(const std::vector<int64_t>& first, const std::vector<int64_t>& shape) const {
    std::vector<aclFloat16> part;
    part.reserve(shape[0] * shape[1] * shape[2]);
    for (int64_t index = 0; index < shape[0] * shape[1] * shape[2]; ++index) {
      part.push_back(Bits(first[0] + index / shape[2] / shape[1], first[1] + index / shape[2] % shape[1],
                          first[2] + index % shape[2]));
    }
    return {part, shape, ACL_FLOAT16};
  }

 private:
  aclFloat16 Bits(int64_t expert, int64_t row, int64_t column) const {
    return values_[(expert * rows_ + row) * columns_ + column];
  }

  int64_t rows_;
  int64_t columns_;
  std::vector<aclFloat16> values_;
};

struct Layer {
  Whole tokens{kEp * kTokens, kHidden, 2, 1};
  Whole up{kHidden, kInner, 0.2, 2};
  Whole down{kInner, kHidden, 0.2, 3};

  std::array<double, kHidden> Unsharded(int64_t expert, int64_t token) const {
    std::array<double, kHidden> result{};
    for (int64_t m = 0; m < kInner; ++m) {
      double z = 0;
      for (int64_t h = 0; h < kHidden; ++h) z += tokens.At(expert, token, h) * up.At(expert, h, m);
      const double gelu = z / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (z + 0.044715 * z * z * z)));
      for (int64_t h = 0; h < kHidden; ++h) result[h] += gelu * down.At(expert, m, h);
    }
    return result;
  }
};

// The `size` ranks of the world from `first` on, `step` apart.
HcclComm MakeGroup(HcclComm world, const std::string& name, uint32_t id, uint32_t first, uint32_t step, uint32_t size,
                   uint32_t place) {
  std::vector<uint32_t> members(size);
  for (uint32_t index = 0; index < size; ++index) members[index] = first + index * step;
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  name.copy(config.hcclCommName, name.size());
  HcclComm group = nullptr;
  Check(HcclCreateSubCommConfig(&world, size, members.data(), id, place, &config, &group));
  return group;
}

example::Tensor Blank(const std::vector<int64_t>& shape) {
  return {std::vector<aclFloat16>(shape[0] * shape[1] * shape[2]), shape, ACL_FLOAT16};
}

// Runs on the current device, and returns the layer's error over all ranks.
double RunLayer(HcclComm world, int rank, aclrtStream stream) {
  const int64_t p = rank / kTp;
  const int64_t t = rank % kTp;
  HcclComm ep_group = MakeGroup(world, "ep", t, t, kTp, kEp, p);
  HcclComm tp_group = MakeGroup(world, "tp", kTp + p, p * kTp, 1, kTp, t);

  const Layer layer;
  const int64_t experts = kExperts / kEp;
  const int64_t tokens = kTokens / kTp;
  const int64_t inner = kInner / kTp;
  const int64_t first_token = p * kTokens + t * tokens;
  const example::Tensor x = layer.tokens.Upload({0, first_token, 0}, {kExperts, tokens, kHidden});
  const example::Tensor up = layer.up.Upload({p * experts, 0, t * inner}, {experts, kHidden, inner});
  const example::Tensor down = layer.down.Upload({p * experts, t * inner, 0}, {experts, inner, kHidden});
  const example::Tensor activated = Blank({experts, kEp * kTokens, inner});
  const example::Tensor out = Blank({kExperts, tokens, kHidden});

  std::array<uint64_t, 2> bytes{};
  std::array<aclOpExecutor*, 2> executors{};
  Check(aclnnAlltoAllAllGatherBatchMatMulGetWorkspaceSize(x.get(), up.get(), nullptr, "ep", "tp", kEp, kTp,
                                                          kShardTokens, kGelu, activated.get(), nullptr, nullptr,
                                                          bytes.data(), executors.data()));
  Check(aclnnBatchMatMulReduceScatterAlltoAllGetWorkspaceSize(activated.get(), down.get(), nullptr, "ep", "tp", kEp,
                                                              kTp, kShardTokens, out.get(), &bytes[1], &executors[1]));
  const example::Buffer workspace(std::max(bytes[0], bytes[1]));
  Check(aclnnAlltoAllAllGatherBatchMatMul(workspace.data(), bytes[0], executors[0], stream));
  Check(aclnnBatchMatMulReduceScatterAlltoAll(workspace.data(), bytes[1], executors[1], stream));
  Check(aclrtSynchronizeStream(stream));
  Check(HcclCommDestroy(ep_group));
  Check(HcclCommDestroy(tp_group));

  const std::vector<aclFloat16> result = out.Download<aclFloat16>();
  std::vector<float> squares(2);  // of the error, and of the expected values
  for (int64_t row = 0; row < kExperts * tokens; ++row) {
    const auto expected = layer.Unsharded(row / tokens, first_token + row % tokens);
    for (int64_t h = 0; h < kHidden; ++h) {
      squares[0] += std::pow(aclFloat16ToFloat(result[row * kHidden + h]) - expected[h], 2);
      squares[1] += std::pow(expected[h], 2);
    }
  }
  const example::Buffer totals(squares);
  Check(HcclAllReduce(totals.data(), totals.data(), 2, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, world, stream));
  Check(aclrtSynchronizeStream(stream));
  squares = totals.Download<float>();
  return std::sqrt(squares[0] / squares[1]);
}

void RunRank(int rank, int device, const std::function<int(HcclComm*)>& join) {
  aclrtStream stream = nullptr;
  HcclComm world = nullptr;
  Check(aclrtSetDevice(device));
  Check(aclrtCreateStream(&stream));
  Check(join(&world));
  const double error = RunLayer(world, rank, stream);
  if (rank == 0) std::printf("%d ranks: relative L2 error against the unsharded layer is %.6e\n", kRanks, error);
  Check(HcclCommDestroy(world));
  Check(aclrtDestroyStream(stream));
  Check(aclrtResetDevice(device));
  if (!(error < 1e-3)) std::exit(EXIT_FAILURE);
}

int RunThreads() {
  Check(aclInit(nullptr));
  HcclRootInfo root_info;
  Check(HcclGetRootInfo(&root_info));
  std::array<std::jthread, kRanks> threads;
  for (int rank = 0; rank < kRanks; ++rank) {
    threads[rank] = std::jthread(RunRank, rank, rank, [&root_info, rank](HcclComm* world) {
      return HcclCommInitRootInfo(kRanks, &root_info, rank, world);
    });
  }
  return EXIT_SUCCESS;
}

// The forks come before the first call to the library. Rank 0 then sends each its root info through a pipe.
int RunProcesses() {
  std::vector<FILE*> pipes;
  HcclRootInfo root_info;
  int rank = kRanks - 1;
  for (; rank > 0; --rank) {
    std::array<int, 2> ends{};
    const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
    if (child < 0) return EXIT_FAILURE;
    close(ends[child == 0 ? 1 : 0]);
    pipes.push_back(child == 0 ? fdopen(ends[0], "r") : fdopen(ends[1], "w"));
    if (child == 0) break;
  }
  Check(aclInit(nullptr));
  if (rank == 0) Check(HcclGetRootInfo(&root_info));
  if (rank > 0 && std::fread(&root_info, sizeof root_info, 1, pipes.back()) != 1) return EXIT_FAILURE;
  for (FILE* each : pipes) {
    if (rank == 0) std::fwrite(&root_info, sizeof root_info, 1, each);
    std::fclose(each);
  }
  RunRank(rank, 0, [&](HcclComm* world) { return HcclCommInitRootInfo(kRanks, &root_info, rank, world); });
  bool failed = false;
  for (int status = 0; wait(&status) > 0;) failed = failed || status != 0;
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 1 && words[0] == "threads") return RunThreads();
  if (words.size() == 1 && words[0] == "processes") return RunProcesses();
  if (words.size() != 2 || words[1].size() != 1 || words[1][0] < '0' || words[1][0] >= '0' + kRanks) {
    std::fprintf(stderr, "usage: expert_layer threads | processes | TABLE.json RANK, where RANK is 0 to 7\n");
    return 2;
  }
  const int rank = words[1][0] - '0';
  Check(aclInit(nullptr));
  RunRank(rank, 0, [&](HcclComm* world) { return HcclCommInitClusterInfo(words[0].c_str(), rank, world); });
}
