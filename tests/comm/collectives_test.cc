#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>
#include <span>

#include "support/device_array.h"
#include "support/numbers.h"
#include "support/ranks.h"

namespace foothill::test {
namespace {

using Words = std::vector<int32_t>;
using DeviceWords = DeviceArray<int32_t>;
constexpr HcclDataType kWord = HCCL_DATA_TYPE_INT32;

// Different for every sender, receiver and position.
Words Parcel(int from, int to, size_t count) {
  Words words(count);
  for (size_t index = 0; index < count; ++index) words[index] = static_cast<int32_t>(index * 4099 + from * 64 + to);
  return words;
}

Words Joined(int ranks, const std::function<Words(int)>& part) {
  Words all;
  for (int rank = 0; rank < ranks; ++rank) std::ranges::copy(part(rank), std::back_inserter(all));
  return all;
}

// All are queued before the one wait, so they also test the stream's order.
void CheckMoves(const Rank& self, size_t count) {
  const int me = self.rank;
  const int root = self.size - 1;
  const Words for_each = Joined(self.size, [&](int to) { return Parcel(me, to, count); });
  const DeviceWords send(for_each);
  const DeviceWords gathered(for_each.size());
  const DeviceWords swapped(for_each.size());
  const DeviceWords in_place(for_each);
  const DeviceWords scattered(count);
  const DeviceWords broadcast(Parcel(me, 0, count));
  EXPECT_OK(HcclAllGather(send.at(), gathered.at(), count, kWord, self.world, self.stream));
  EXPECT_OK(HcclAllGather(in_place.at(me * count), in_place.at(), count, kWord, self.world, self.stream));
  EXPECT_OK(HcclAlltoAll(send.at(), count, kWord, swapped.at(), count, kWord, self.world, self.stream));
  EXPECT_OK(HcclBarrier(self.world, self.stream));
  EXPECT_OK(
      HcclScatter(me == root ? swapped.at() : nullptr, scattered.at(), count, kWord, root, self.world, self.stream));
  EXPECT_OK(HcclBroadcast(broadcast.at(), 2 * count, HCCL_DATA_TYPE_UINT16, root, self.world, self.stream));
  ASSERT_OK(self.Synchronize());
  EXPECT_TRUE(gathered.Read() == Joined(self.size, [&](int from) { return Parcel(from, 0, count); }));
  EXPECT_TRUE(in_place.Read() == Joined(self.size, [&](int from) { return Parcel(from, from, count); }));
  EXPECT_TRUE(swapped.Read() == Joined(self.size, [&](int from) { return Parcel(from, me, count); }));
  EXPECT_TRUE(scattered.Read() == Parcel(me, root, count));
  EXPECT_TRUE(broadcast.Read() == Parcel(root, 0, count));
}

// Some parts are empty, and a poisoned word follows each that is received.
void CheckUnevenMoves(const Rank& self) {
  const auto parcel = [](int from, int to) { return Parcel(from, to, (from * 5 + to * 3) % 4 * 33); };
  Words sent;
  Words expected;
  std::vector<uint64_t> send_counts(self.size);
  std::vector<uint64_t> send_starts(self.size);
  std::vector<uint64_t> receive_counts(self.size);
  std::vector<uint64_t> receive_starts(self.size);
  for (int peer = self.size - 1; peer >= 0; --peer) {
    send_starts[peer] = sent.size();
    receive_starts[peer] = expected.size();
    send_counts[peer] = parcel(self.rank, peer).size();
    receive_counts[peer] = parcel(peer, self.rank).size();
    std::ranges::copy(parcel(self.rank, peer), std::back_inserter(sent));
    std::ranges::copy(parcel(peer, self.rank), std::back_inserter(expected));
    expected.push_back(-1);
  }
  const DeviceWords send(sent);
  const DeviceWords receive(expected.size());
  EXPECT_OK(HcclAlltoAllV(send.at(), send_counts.data(), send_starts.data(), kWord, receive.at(), receive_counts.data(),
                          receive_starts.data(), kWord, self.world, self.stream));
  ASSERT_OK(self.Synchronize());
  EXPECT_EQ(receive.Read(), expected);
}

void CheckPointToPoint(const Rank& self) {
  constexpr size_t kCount = 777;
  const int me = self.rank;
  const auto next = static_cast<uint32_t>((me + 1) % self.size);
  const auto previous = static_cast<uint32_t>((me + self.size - 1) % self.size);

  // Along a chain, each passing on what it has just received.
  const DeviceWords relay(Parcel(me, 0, kCount));
  if (me > 0) {
    EXPECT_OK(HcclRecv(relay.at(), kCount, kWord, previous, self.world, self.stream));
  }
  if (next > 0) {
    EXPECT_OK(HcclSend(relay.at(), kCount, kWord, next, self.world, self.stream));
  }

  // Round a ring with the sends first: two parcels to one peer, and one to the rank itself.
  const DeviceWords out(Joined(3, [&](int part) { return Parcel(me, part, kCount); }));
  const DeviceWords in(3 * kCount);
  std::vector<HcclSendRecvItem> items;
  for (const HcclSendRecvType way : {HCCL_SEND, HCCL_RECV}) {
    for (const int part : {0, 1, 2}) {
      const uint32_t neighbour = way == HCCL_SEND ? next : previous;
      items.push_back(
          {way, (way == HCCL_SEND ? out : in).at(part * kCount), kCount, kWord, part == 2 ? me : neighbour});
    }
  }
  EXPECT_OK(HcclBatchSendRecv(items.data(), items.size(), self.world, self.stream));
  ASSERT_OK(self.Synchronize());
  EXPECT_EQ(relay.Read(), Parcel(0, 0, kCount));
  EXPECT_EQ(in.Read(), Joined(3, [&](int part) { return Parcel(part == 2 ? me : previous, part, kCount); }));
  if (self.size == 1) return;

  // The same ring, with the send and the receive on different streams.
  aclrtStream other = nullptr;
  EXPECT_OK(aclrtCreateStream(&other));
  EXPECT_OK(HcclSend(out.at(), kCount, kWord, next, self.world, other));
  EXPECT_OK(HcclRecv(relay.at(), kCount, kWord, previous, self.world, self.stream));
  EXPECT_OK(self.Synchronize());
  EXPECT_OK(aclrtSynchronizeStream(other));
  EXPECT_EQ(relay.Read(), Parcel(previous, 0, kCount));
}

// `Stored` holds an element's bits, and `Wide` is what the ranks' values are combined in.
template <class Stored, class Wide>
struct Reducible {
  HcclDataType type;
  std::function<Stored(Random&)> draw;
  std::function<Wide(Stored)> widen = [](Stored value) { return static_cast<Wide>(value); };
  std::function<Stored(Wide)> narrow = [](Wide value) { return static_cast<Stored>(value); };

  std::vector<Stored> Of(int rank, size_t count) const {
    Random random(rank);
    std::vector<Stored> values(count);
    for (Stored& value : values) value = draw(random);
    return values;
  }

  std::vector<Stored> InRankOrder(int ranks, size_t count, HcclReduceOp op) const {
    using Wrapping = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;
    std::vector<Wide> results(count);
    for (int rank = 0; rank < ranks; ++rank) {
      std::ranges::transform(results, Of(rank, count), results.begin(), [&](Wide kept, Stored stored) -> Wide {
        const Wide next = widen(stored);
        if (rank == 0) return next;
        if (op == HCCL_REDUCE_SUM) return static_cast<Wrapping>(kept) + static_cast<Wrapping>(next);
        if (op == HCCL_REDUCE_PROD) return static_cast<Wrapping>(kept) * static_cast<Wrapping>(next);
        return op == HCCL_REDUCE_MAX ? std::max(kept, next) : std::min(kept, next);
      });
    }
    std::vector<Stored> stored(count);
    std::ranges::transform(results, stored.begin(), narrow);
    return stored;
  }

  // Exact, so every kind of cluster gives the same bits.
  void Check(const Rank& self, size_t share, HcclReduceOp op) const {
    SCOPED_TRACE(testing::Message() << "type " << type << ", op " << op << ", share " << share);
    const size_t count = share * self.size;
    const std::vector<Stored> own = Of(self.rank, count);
    const DeviceArray<Stored> send(own);
    const DeviceArray<Stored> all(count);
    const DeviceArray<Stored> in_place(own);
    const DeviceArray<Stored> at_root(count);
    const DeviceArray<Stored> part(share);
    const DeviceArray<Stored> part_in_front(own);
    const bool is_root = self.rank == self.size / 2;
    EXPECT_OK(HcclAllReduce(send.at(), all.at(), count, type, op, self.world, self.stream));
    EXPECT_OK(HcclAllReduce(in_place.at(), in_place.at(), count, type, op, self.world, self.stream));
    EXPECT_OK(HcclReduce(send.at(), at_root.at(), count, type, op, self.size / 2, self.world, self.stream));
    EXPECT_OK(HcclReduceScatter(send.at(), part.at(), share, type, op, self.world, self.stream));
    EXPECT_OK(HcclReduceScatter(part_in_front.at(), part_in_front.at(), share, type, op, self.world, self.stream));
    ASSERT_OK(self.Synchronize());
    const std::vector<Stored> expected = InRankOrder(self.size, count, op);
    const std::span expected_part(expected.data() + self.rank * share, share);
    EXPECT_TRUE(all.Read() == expected);
    EXPECT_TRUE(in_place.Read() == expected);
    EXPECT_TRUE(at_root.Read() == (is_root ? expected : std::vector<Stored>(count, static_cast<Stored>(-1))));
    EXPECT_TRUE(std::ranges::equal(part.Read(), expected_part));
    EXPECT_TRUE(std::ranges::equal(part_in_front.Read() | std::views::take(share), expected_part));
  }

  void CheckEachOp(const Rank& self) const {
    for (const HcclReduceOp op : {HCCL_REDUCE_SUM, HCCL_REDUCE_PROD, HCCL_REDUCE_MAX, HCCL_REDUCE_MIN}) {
      if (op == HCCL_REDUCE_PROD && (type == HCCL_DATA_TYPE_INT16 || type == HCCL_DATA_TYPE_BFP16)) continue;
      Check(self, op == HCCL_REDUCE_SUM ? 2061 : 19, op);
    }
  }
};

template <class T>
Reducible<T, T> Integers(HcclDataType type) {
  return {type, [](Random& random) { return static_cast<T>(random.Between(INT64_MIN, INT64_MAX)); }};
}

Reducible<float, float> Floats() {
  return {HCCL_DATA_TYPE_FP32, [](Random& random) { return static_cast<float>(random.Uniform(-3, 3)); }};
}

Reducible<uint16_t, float> Halves(HcclDataType type, aclDataType format) {
  const auto narrow = [format](float value) {
    uint16_t bits = 0;
    Encode(value, format, reinterpret_cast<std::byte*>(&bits));
    return bits;
  };
  return {type, [=](Random& random) { return narrow(random.Uniform(-3, 3)); },
          [=](uint16_t bits) { return static_cast<float>(Decode(reinterpret_cast<std::byte*>(&bits), format)); },
          narrow};
}

TEST(ReductionsOnEveryPath, EachTypeAndOperationInRankOrder) {
  OnThreads(3, [](const Rank& self) {
    Integers<int8_t>(HCCL_DATA_TYPE_INT8).CheckEachOp(self);
    Integers<int16_t>(HCCL_DATA_TYPE_INT16).CheckEachOp(self);
    Integers<int32_t>(HCCL_DATA_TYPE_INT32).CheckEachOp(self);
    Integers<int64_t>(HCCL_DATA_TYPE_INT64).CheckEachOp(self);
    Floats().CheckEachOp(self);
    Halves(HCCL_DATA_TYPE_FP16, ACL_FLOAT16).CheckEachOp(self);
    Halves(HCCL_DATA_TYPE_BFP16, ACL_BF16).CheckEachOp(self);
  });
}

TEST(ReductionsOnEveryPath, ANaNFromAnyRankWinsMaxAndMin) {
  OnThreads(3, [](const Rank& self) {
    for (const HcclReduceOp op : {HCCL_REDUCE_MAX, HCCL_REDUCE_MIN}) {
      std::vector<float> values(3, 1);
      values[self.rank] = NAN;
      const DeviceArray<float> data(values);
      EXPECT_OK(HcclAllReduce(data.at(), data.at(), 3, HCCL_DATA_TYPE_FP32, op, self.world, self.stream));
      EXPECT_OK(self.Synchronize());
      EXPECT_THAT(data.Read(), testing::Each(testing::IsNan()));
    }
  });
}

class CollectivesAcross : public testing::TestWithParam<Cluster> {};

TEST_P(CollectivesAcross, GiveExactResults) {
  OnCluster(GetParam(), [](const Rank& self) {
    for (const size_t count : {0, 1, 20011}) CheckMoves(self, count);
    CheckUnevenMoves(self);
    CheckPointToPoint(self);
    for (const size_t share : {0, 1, 2061}) Floats().Check(self, share, HCCL_REDUCE_SUM);
    Halves(HCCL_DATA_TYPE_BFP16, ACL_BF16).Check(self, 300, HCCL_REDUCE_SUM);
    // Past 8 MiB, a reduction goes in pieces.
    if (self.size == 2) Integers<int64_t>(HCCL_DATA_TYPE_INT64).Check(self, 530'000, HCCL_REDUCE_SUM);
  });
}

INSTANTIATE_TEST_SUITE_P(Clusters, CollectivesAcross,
                         testing::Values(Cluster{1}, Cluster{5}, Cluster{3, 1, Joining::kRootInfo},
                                         Cluster{3, 1, Joining::kRankTable}, Cluster{2, 2}, Cluster{5, 5},
                                         Cluster{6, 2}, Cluster{3, 3, Joining::kRankTable},
                                         Cluster{4, 4, Joining::kRootInfo, true}),
                         NameOfCluster);

// The even ranks' first stream is slow, so their second call is ready before their first.
TEST(Collectives, RunInTheOrderOfTheCallsWhateverTheStream) {
  OnThreads(4, [](const Rank& self) {
    aclrtStream second = nullptr;
    EXPECT_OK(aclrtCreateStream(&second));
    const DeviceWords ballast(1 << 18);
    for (int delay = 0; delay < (self.rank % 2 == 0 ? 20 : 0); ++delay) {
      EXPECT_OK(aclrtMemsetAsync(ballast.at(), 1 << 20, 0, 1 << 20, self.stream));
    }
    const DeviceWords data(Words{1, 100});
    EXPECT_OK(HcclAllReduce(data.at(0), data.at(0), 1, kWord, HCCL_REDUCE_SUM, self.world, self.stream));
    EXPECT_OK(HcclAllReduce(data.at(1), data.at(1), 1, kWord, HCCL_REDUCE_SUM, self.world, second));
    EXPECT_OK(aclrtSynchronizeDevice());
    EXPECT_EQ(data.Read(), (Words{4, 400}));
  });
}

TEST(Collectives, OneThreadMayDriveAllRanksEvenWithBlockingLaunches) {
  InFreshProcess({{"ASCEND_LAUNCH_BLOCKING", "1"}, {"HCCL_EXEC_TIMEOUT", "20"}}, [] {
    std::array devices = {5, 2};
    std::array<HcclComm, 2> comms{};
    ASSERT_OK(HcclCommInitAll(2, devices.data(), comms.data()));
    std::vector<DeviceWords> data;
    for (const int rank : {0, 1}) {
      EXPECT_OK(aclrtSetDevice(devices[rank]));
      EXPECT_OK(HcclBroadcast(data.emplace_back(Words{rank + 7}).at(), 1, kWord, 1, comms[rank], nullptr));
    }
    for (const int rank : {0, 1}) {
      EXPECT_OK(aclrtSetDevice(devices[rank]));
      EXPECT_OK(aclrtSynchronizeDevice());
      EXPECT_EQ(data[rank].Read(), Words{8});
      EXPECT_OK(HcclCommDestroy(comms[rank]));
    }
  });
}

TEST(Collectives, RefuseBadArgumentsAndLeaveTheCommunicatorWhole) {
  OnThreads(2, [](const Rank& self) {
    const DeviceWords data(16);
    HcclComm comm = self.world;
    aclrtStream stream = self.stream;
    const auto reduce = [&](void* from, void* to, uint64_t count, HcclDataType type,
                            HcclReduceOp op = HCCL_REDUCE_SUM) {
      return HcclAllReduce(from, to, count, type, op, comm, stream);
    };
    EXPECT_REFUSED(reduce(nullptr, data.at(), 4, kWord), HCCL_E_PTR, "sendBuf is null");
    EXPECT_REFUSED(reduce(data.at(), nullptr, 4, kWord), HCCL_E_PTR, "recvBuf is null");
    EXPECT_REFUSED(reduce(data.at(), data.at(1), 4, kWord), HCCL_E_PARA, "recvBuf overlaps sendBuf");
    EXPECT_REFUSED(reduce(data.at(), data.at(), UINT64_MAX, kWord), HCCL_E_PARA, "at most 2^48 bytes");
    EXPECT_REFUSED(reduce(data.at(1), data.at(1), 1, HCCL_DATA_TYPE_INT64), HCCL_E_PARA, "a multiple of 8 bytes");
    EXPECT_REFUSED(reduce(data.at(), data.at(), 4, HCCL_DATA_TYPE_RESERVED), HCCL_E_PARA, "dataType is 255");
    EXPECT_REFUSED(reduce(data.at(), data.at(), 4, kWord, HCCL_REDUCE_RESERVED), HCCL_E_PARA, "op is 255");
    EXPECT_REFUSED(reduce(data.at(), data.at(), 4, HCCL_DATA_TYPE_UINT8), HCCL_E_NOT_SUPPORT, "dataType is UINT8");
    EXPECT_REFUSED(reduce(data.at(), data.at(), 4, HCCL_DATA_TYPE_BFP16, HCCL_REDUCE_PROD), HCCL_E_NOT_SUPPORT, "PROD");
    EXPECT_REFUSED(HcclReduceScatter(data.at(), data.at(1), 4, kWord, HCCL_REDUCE_SUM, comm, stream), HCCL_E_PARA,
                   "overlaps");
    EXPECT_REFUSED(HcclBroadcast(data.at(), 4, kWord, 2, comm, stream), HCCL_E_PARA, "root is 2, expected 0 to 1");
    EXPECT_REFUSED(HcclAlltoAll(data.at(), 2, kWord, data.at(), 2, kWord, comm, stream), HCCL_E_PARA, "overlaps");
    EXPECT_REFUSED(HcclAlltoAll(data.at(), 2, kWord, data.at(8), 3, kWord, comm, stream), HCCL_E_PARA, "the same");
    EXPECT_REFUSED(
        HcclAlltoAllV(data.at(), nullptr, data.at(), kWord, data.at(), data.at(), data.at(), kWord, comm, stream),
        HCCL_E_PTR, "sendCounts is null");
    EXPECT_REFUSED(HcclSend(data.at(), 4, kWord, self.rank, comm, stream), HCCL_E_PARA, "the peer is this rank");
    EXPECT_REFUSED(HcclRecv(data.at(), 4, kWord, 9, comm, stream), HCCL_E_PARA, "the source rank is 9");
    EXPECT_REFUSED(HcclBatchSendRecv(nullptr, 1, comm, stream), HCCL_E_PTR, "sendRecvInfo is null");
    EXPECT_REFUSED(HcclBarrier(stream, stream), HCCL_E_PARA, "is not a live HcclComm");
    EXPECT_REFUSED(HcclBarrier(comm, comm), HCCL_E_PARA, "is not a live stream");
    EXPECT_OK(aclrtSetDevice(self.rank + 2));
    EXPECT_REFUSED(HcclBarrier(comm, nullptr), HCCL_E_PARA, "expected the communicator's device");
    EXPECT_OK(aclrtResetDeviceForce(self.rank + 2));
    EXPECT_OK(aclrtSetDevice(self.rank));
    CheckMoves(self, 3);
  });
}

}  // namespace
}  // namespace foothill::test
