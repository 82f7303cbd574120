// NCCL's sends and receives. Its communicators are of the kind that never blocks, so that a lost peer hangs nothing.
#include "backend/cuda/nccl_links.h"

#if __has_include(<nccl.h>)

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <nccl.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>
#include <utility>

#include "backend/backend.h"
#include "backend/cuda/gpu_stream.h"

namespace foothill::cuda {
namespace {

// Loaded by name, so that the module needs no NCCL, and shares the copy that PyTorch has loaded.
void* NcclLibrary() {
  static void* const library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  return library;
}

#define FOOTHILL_NCCL(name)                                                                     \
  ([] {                                                                                         \
    static auto* const call = reinterpret_cast<decltype(&(name))>(dlsym(NcclLibrary(), #name)); \
    return call;                                                                                \
  }())

void CheckNccl(ncclResult_t status, std::string_view doing) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  Fail(Fault::kNetwork, "NCCL cannot {}: {}. NCCL_DEBUG=WARN says more, and FOOTHILL_NCCL=0 goes through the host",
       doing, FOOTHILL_NCCL(ncclGetErrorString)(status));
}

// Most waits are short, and a long one must not hold a core.
void PollUntil(FunctionRef<bool()> done, FunctionRef<void()> check) {
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    check();
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < std::chrono::microseconds(200)) continue;
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 16, std::chrono::milliseconds(2)));
  }
}

struct NcclGroup final : GpuGroup {
  // Finalizing sends what is still on its way, but ends only when the peers do the same, which they need not.
  ~NcclGroup() override {
    if (comm == nullptr) return;
    ncclResult_t state = FOOTHILL_NCCL(ncclCommFinalize)(comm);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    const auto settled = [&] {
      if (state == ncclSuccess || state == ncclInProgress) FOOTHILL_NCCL(ncclCommGetAsyncError)(comm, &state);
      return state != ncclInProgress || std::chrono::steady_clock::now() > deadline;
    };
    PollUntil(settled, [] {});
    (state == ncclSuccess ? FOOTHILL_NCCL(ncclCommDestroy) : FOOTHILL_NCCL(ncclCommAbort))(comm);
  }

  bool IsSettled(std::string_view doing) const {
    ncclResult_t state = ncclSuccess;
    CheckNccl(FOOTHILL_NCCL(ncclCommGetAsyncError)(comm, &state), doing);
    CheckNccl(state, doing);
    return state == ncclSuccess;
  }

  ncclComm_t comm = nullptr;  // null once aborted
};

// Makes the calls of `post` as one NCCL group, and waits until they are issued and then until `done`.
void RunAsOne(std::span<NcclGroup* const> groups, std::string_view doing, FunctionRef<ncclResult_t()> post,
              FunctionRef<bool()> done, FunctionRef<void()> check) {
  try {
    CheckNccl(FOOTHILL_NCCL(ncclGroupStart)(), doing);
    const ncclResult_t posted = post();
    const ncclResult_t ended = FOOTHILL_NCCL(ncclGroupEnd)();
    CheckNccl(posted, doing);
    CheckNccl(ended, doing);
    const auto is_settled = [&](const NcclGroup* group) { return group->IsSettled(doing); };
    PollUntil([&] { return std::ranges::all_of(groups, is_settled) && done(); }, check);
  } catch (const std::exception&) {
    for (NcclGroup* group : groups) {
      if (group->comm != nullptr) FOOTHILL_NCCL(ncclCommAbort)(std::exchange(group->comm, nullptr));
    }
    throw;
  }
}

class Nccl final : public GpuLinks {
 public:
  std::string NameOfGpu(int device) override {
    cudaDeviceProp properties{};
    Check(cudaGetDeviceProperties(&properties, device % GpuCount()), "name a GPU");
    return fmt::format("{:016x}", fmt::join(std::bit_cast<std::array<uint64_t, 2>>(properties.uuid), ""));
  }

  GroupId NewGroupId() override {
    ncclUniqueId id{};
    CheckNccl(FOOTHILL_NCCL(ncclGetUniqueId)(&id), "make an id");
    return std::bit_cast<GroupId>(id);
  }

  std::vector<std::unique_ptr<GpuGroup>> Join(std::span<const Seat> seats, int device,
                                              FunctionRef<void()> check) override {
    int callers_gpu = 0;
    Check(cudaGetDevice(&callers_gpu), "name the current GPU");
    const std::unique_ptr<int, void (*)(const int*)> restore(&callers_gpu, [](const int* gpu) { cudaSetDevice(*gpu); });
    UseGpu(device % GpuCount());
    std::vector<std::unique_ptr<GpuGroup>> joined(seats.size());
    std::vector<NcclGroup*> groups(seats.size());
    for (size_t index = 0; index < seats.size(); ++index) joined[index].reset(groups[index] = new NcclGroup);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    const auto post = [&] {
      for (size_t index = 0; index < seats.size(); ++index) {
        const auto& [id, rank, size] = seats[index];
        const ncclResult_t status = FOOTHILL_NCCL(ncclCommInitRankConfig)(
            &groups[index]->comm, size, std::bit_cast<ncclUniqueId>(id), rank, &config);
        if (status != ncclSuccess && status != ncclInProgress) return status;
      }
      return ncclSuccess;
    };
    RunAsOne(groups, "connect the ranks", post, [] { return true; }, check);
    return joined;
  }

  void Transfer(std::span<const Message> messages, Queue& queue, FunctionRef<void()> check) override {
    std::vector<NcclGroup*> groups;
    for (const Message& message : messages) {
      auto* const group = static_cast<NcclGroup*>(message.group);
      if (group->comm == nullptr) Fail(Fault::kPeerFailed, "NCCL's link was closed by an earlier failure");
      if (std::ranges::find(groups, group) == groups.end()) groups.push_back(group);
    }
    auto* const stream = static_cast<cudaStream_t>(queue.CurrentCudaStream());
    const auto post = [&] {
      for (const auto& [group, peer, sends, bytes] : messages) {
        ncclComm_t comm = static_cast<NcclGroup*>(group)->comm;
        const ncclResult_t status =
            sends ? FOOTHILL_NCCL(ncclSend)(bytes.data(), bytes.size(), ncclUint8, peer, comm, stream)
                  : FOOTHILL_NCCL(ncclRecv)(bytes.data(), bytes.size(), ncclUint8, peer, comm, stream);
        if (status != ncclSuccess && status != ncclInProgress) return status;
      }
      return ncclSuccess;
    };
    const auto done = [&] {
      const cudaError_t status = cudaStreamQuery(stream);
      if (status != cudaErrorNotReady) Check(status, "finish NCCL's messages");
      return status == cudaSuccess;
    };
    RunAsOne(groups, "move data between the ranks", post, done, check);
  }
};

}  // namespace

GpuLinks* NcclLinks() {
  constexpr int kOldestNccl = 21800;
  int version = 0;
  if (NcclLibrary() != nullptr) FOOTHILL_NCCL(ncclGetVersion)(&version);
  static auto* const links = new Nccl;
  return version >= kOldestNccl ? links : nullptr;
}

}  // namespace foothill::cuda

#else

foothill::GpuLinks* foothill::cuda::NcclLinks() { return nullptr; }

#endif
