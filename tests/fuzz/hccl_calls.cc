// Every rank makes its arguments from the same bytes, and one thread launches them all.
#include <array>
#include <deque>
#include <functional>

#include "aclnnop/aclnn_all_to_all_all_gather_batch_matmul.h"
#include "aclnnop/aclnn_batch_matmul_reduce_scatter_all_to_all.h"
#include "fuzz/arena.h"
#include "hccl/hccl.h"

namespace foothill::fuzz {
namespace {

// New for each input, because a failure lasts.
class Groups {
 public:
  // Device d is in the group of the `size` devices that are `step` apart.
  Groups(int devices, int size, int step) : comms_(devices) {
    for (int first = 0; first < devices; ++first) {
      if (first / step % size != 0) continue;
      std::vector<int32_t> members(size);
      std::vector<HcclComm> made(size);
      for (int rank = 0; rank < size; ++rank) members[rank] = first + rank * step;
      Require(HcclCommInitAll(size, members.data(), made.data()) == HCCL_SUCCESS, "communicators can be made");
      for (int rank = 0; rank < size; ++rank) comms_[members[rank]] = {made[rank], HcclCommDestroy};
    }
  }

  HcclComm Of(int device) const { return comms_[device].get(); }
  std::array<char, 128> NameOf(int device) const {
    std::array<char, 128> name{};
    HcclGetCommName(Of(device), name.data());
    return name;
  }

 private:
  std::vector<std::shared_ptr<void>> comms_;
};

struct RankInput {
  explicit RankInput(const Input& shared) : input(shared), arena(input) {}

  Input input;
  Arena arena;
};

bool FuzzExpertLayer(Input& shared, bool gathers) {
  const int ep = static_cast<int>(shared.Between(1, 2));
  const int tp = static_cast<int>(shared.Between(1, 2));
  const Groups ep_groups(ep * tp, ep, tp);
  const Groups tp_groups(ep * tp, tp, 1);
  std::deque<RankInput> ranks;
  int launched = 0;
  for (int device = 0; device < ep * tp; ++device) {
    auto& [input, arena] = ranks.emplace_back(shared);
    aclrtStream stream = StreamOf(device);
    const aclDataType type = input.OneOf({ACL_BF16, ACL_FLOAT16});
    const int64_t shard = input.Between(0, 1);
    const int64_t activation = input.Between(0, 4);
    Shape dims = {input.Between(1, 3), input.Between(1, input.OneIn(8) ? 200 : 9), input.Between(1, 70),
                  input.Between(1, 70)};
    if (input.OneIn(16)) dims[input.Between(0, 3)] = input.Extreme(1) >> 3;  // no product below overflows
    const auto [experts, tokens, width, columns] = std::tuple(dims[0], dims[1], dims[2], dims[3]);
    const int64_t hidden = shard == 1 ? width : width * tp;
    const int64_t rows = ep * tokens * (shard == 1 ? tp : 1);
    const Shape weight_shape = gathers ? Shape{experts, hidden, columns} : Shape{experts, columns, hidden};

    aclTensor* routed = arena.Tensor(type, {ep * experts, tokens, width});
    aclTensor* product = arena.Tensor(type, {experts, rows, columns});
    aclTensor* weight = arena.Tensor(type, weight_shape);
    const Shape bias_shape = {experts, 1, gathers ? columns : width};
    aclTensor* bias = input.OneIn(2) ? arena.Tensor(type == ACL_BF16 ? ACL_FLOAT : type, bias_shape) : nullptr;
    aclTensor* y2 = gathers && input.OneIn(2) ? arena.Tensor(type, {experts, rows, hidden}) : nullptr;
    aclTensor* y3 =
        gathers && activation > 0 && input.OneIn(2) ? arena.Tensor(type, {experts, rows, columns}) : nullptr;
    const Shape numbers = {input.Hostile(ep), input.Hostile(tp), input.Hostile(shard), input.Hostile(activation)};
    const auto ep_name = ep_groups.NameOf(device);
    auto tp_name = tp_groups.NameOf(device);
    if (input.OneIn(64)) tp_name[input.Between(0, 9)] = static_cast<char>(input.Byte());

    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const aclnnStatus status = gathers ? aclnnAlltoAllAllGatherBatchMatMulGetWorkspaceSize(
                                             routed, weight, bias, ep_name.data(), tp_name.data(), numbers[0],
                                             numbers[1], numbers[2], numbers[3], product, y2, y3, &size, &executor)
                                       : aclnnBatchMatMulReduceScatterAlltoAllGetWorkspaceSize(
                                             product, weight, bias, ep_name.data(), tp_name.data(), numbers[0],
                                             numbers[1], numbers[2], routed, &size, &executor);
    if (!Accepted(status)) break;
    void* workspace = arena.Workspace(size);
    const auto launch = gathers ? aclnnAlltoAllAllGatherBatchMatMul : aclnnBatchMatMulReduceScatterAlltoAll;
    if (!arena.Runnable() || !Accepted(launch(workspace, size, executor, stream))) {
      aclDestroyAclOpExecutor(executor);
      break;
    }
    ++launched;
  }
  Require(launched == 0 || launched == ep * tp, "ranks with the same arguments get the same answer");
  for (int device = 0; device < launched; ++device) Finish(StreamOf(device));
  return launched > 0;
}

HcclResult CallCollective(RankInput& own, int kind, uint32_t ranks, uint32_t rank, HcclComm comm, aclrtStream stream) {
  Input& input = own.input;
  using Sized = std::pair<HcclDataType, int64_t>;
  const auto sized = input.OneOf<Sized>(
      {{HCCL_DATA_TYPE_FP32, 4}, {HCCL_DATA_TYPE_BFP16, 2}, {HCCL_DATA_TYPE_INT8, 1}, {HCCL_DATA_TYPE_INT64, 8}});
  const HcclDataType type = input.OneIn(64) ? static_cast<HcclDataType>(input.Between(18, 255)) : sized.first;
  const auto op = input.HostileEnum(static_cast<HcclReduceOp>(input.Between(0, 3)), 0, 255);
  const auto root = static_cast<uint32_t>(input.Hostile(input.Between(0, ranks - 1)));
  const int64_t fitting = input.Between(0, input.OneIn(8) ? 30000 : 100);
  // These calls have no first phase, so a count that no buffer stands behind must be one that is refused.
  const auto or_huge = [&](uint64_t count) {
    return input.OneIn(16) ? input.Extreme(1) | uint64_t{1} << input.Between(49, 63) : count;
  };
  const uint64_t count = or_huge(fitting);
  const auto buffer = [&](int64_t times) { return own.arena.Workspace(times * fitting * sized.second); };
  void* one = buffer(1);
  void* other = input.OneIn(4) ? one : buffer(1);
  void* all = buffer(ranks);
  void* more = buffer(ranks);
  switch (kind) {
    case 0: return HcclAllGather(one, all, count, type, comm, stream);
    case 1: return HcclAllReduce(one, other, count, type, op, comm, stream);
    case 2: return HcclReduceScatter(all, one, count, type, op, comm, stream);
    case 3: return HcclReduce(one, other, count, type, op, root, comm, stream);
    case 4: return HcclScatter(all, one, count, type, root, comm, stream);
    case 5: return HcclBroadcast(one, count, type, root, comm, stream);
    case 6: return HcclAlltoAll(all, count, type, more, or_huge(count), type, comm, stream);
    case 7: {
      std::vector<uint64_t> counts(ranks, count);
      std::vector<uint64_t> places(ranks);
      for (uint64_t& place : places) place = or_huge(input.Between(0, ranks - 1) * fitting);
      return HcclAlltoAllV(all, counts.data(), places.data(), type, more, counts.data(), places.data(), type, comm,
                           stream);
    }
    default: {
      const auto peer = static_cast<uint32_t>(input.OneIn(16) ? input.Extreme(1) | 1024 : (rank + 1) % ranks);
      std::array items = {HcclSendRecvItem{HCCL_SEND, one, count, type, peer},
                          HcclSendRecvItem{HCCL_RECV, other, count, type, (rank + ranks - 1) % ranks}};
      return HcclBatchSendRecv(items.data(), items.size(), comm, stream);
    }
  }
}

}  // namespace

bool FuzzGatherMatmul(Input& input) { return FuzzExpertLayer(input, true); }
bool FuzzMatmulScatter(Input& input) { return FuzzExpertLayer(input, false); }

bool FuzzCollective(Input& input) {
  const int size = static_cast<int>(input.Between(1, 4));
  const int kind = static_cast<int>(input.Between(0, 8));
  std::deque<RankInput> ranks;
  std::optional<Groups> group(std::in_place, size, size, 1);
  int launched = 0;
  for (int rank = 0; rank < size; ++rank) {
    const HcclResult result =
        CallCollective(ranks.emplace_back(input), kind, size, rank, group->Of(rank), StreamOf(rank));
    Require(result == HCCL_SUCCESS || result == HCCL_E_PARA || result == HCCL_E_PTR || result == HCCL_E_NOT_SUPPORT,
            "a collective succeeds, or refuses an argument");
    if (result == HCCL_SUCCESS) ++launched;
  }
  if (launched < size) group.reset();  // which fails the ranks that wait
  for (int rank = 0; rank < size; ++rank) {
    Require(aclrtSynchronizeStream(StreamOf(rank)) == 0 || launched < size, "a collective that all accept runs");
  }
  return launched == size;
}

}  // namespace foothill::fuzz
