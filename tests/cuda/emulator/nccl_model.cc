// A model of NCCL, written from its documentation, in which ranks pass files. It is as strict as NCCL may be:
//
// - A communicator is in progress after each group, and until it is polled takes no other call.
// - A send is done only once its receive runs, and a communicator runs its groups in order.
// - Sizes must match, and two ranks may not share a GPU.
//
// FOOTHILL_EMULATED_FAULT may be "nccl", for one that is too old, or "nccl_network", for transfers that fail.
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <sstream>
#include <vector>

#include "emulator/gpus.h"

struct ncclComm {  // NOLINT(readability-identifier-naming)
  std::string id;
  int rank;
  int size;
  std::string gpu;
  std::set<int> unheard = {};  // the peers that have not joined yet
  bool polled = false;
  bool finalized = false;
  ncclResult_t failure = ncclSuccess;
  std::map<std::pair<int, bool>, int> counts = {};  // by peer and direction
  int groups_issued = 0;
  int groups_done = 0;
  std::shared_ptr<bool> aborted = std::make_shared<bool>(false);
};

namespace emulator {
namespace {

struct NcclMessage {
  ncclComm_t comm;
  std::shared_ptr<bool> aborted;
  int place;  // of its group, among the communicator's
  bool sends;
  char* data;
  size_t bytes;
  std::string name;
  bool started = false;
  bool done = false;
};

thread_local bool in_nccl_group = false;
thread_local std::vector<NcclMessage> grouped_messages;
thread_local cudaStream_t grouped_stream = nullptr;
size_t bytes_sent = 0;

bool NcclFaultIs(std::string_view fault) {
  const char* const given = std::getenv("FOOTHILL_EMULATED_FAULT");
  return given != nullptr && given == fault;
}

std::string NoteName(const ncclComm& comm, int from, int to, const std::string& what) {
  return comm.id + "-" + std::to_string(from) + "-" + std::to_string(to) + "-" + what;
}

void PutNote(const std::string& name, std::string_view contents) {
  std::ofstream(name + ".part", std::ios::binary) << contents;
  std::error_code gone;  // if a peer has aborted
  std::filesystem::rename(name + ".part", name, gone);
}

bool TakeNote(const std::string& name, std::string& contents) {
  std::ifstream file(name, std::ios::binary);
  if (!file) return false;
  contents = (std::ostringstream() << file.rdbuf()).str();
  unlink(name.c_str());
  return true;
}

void Advance(NcclMessage& message) {
  if (*message.aborted) message.done = true;
  if (message.done || message.comm->groups_done < message.place) return;
  std::string contents;
  if (!message.sends && !std::exchange(message.started, true))
    PutNote(message.name + "-wanted", std::to_string(message.bytes));
  if (!TakeNote(message.sends ? message.name + "-wanted" : message.name, contents)) return;
  if (message.sends) {
    if (std::stoull(contents) != message.bytes) Misuse("an NCCL send and its receive differ in size");
    PutNote(message.name, {message.data, message.bytes});
    bytes_sent += message.bytes;
  } else {
    std::memcpy(message.data, contents.data(), message.bytes);
  }
  message.done = true;
}

ncclResult_t AddMessage(ncclComm_t comm, bool sends, const void* data, size_t bytes, int peer, cudaStream_t stream) {
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, data);
  if (attributes.type != cudaMemoryTypeDevice) Misuse("NCCL is given host memory");
  const std::scoped_lock lock(GpuMutex());
  if (!in_nccl_group || !comm->polled || comm->finalized)
    Misuse("an NCCL message outside a group, or on a busy communicator");
  if (peer < 0 || peer >= comm->size || peer == comm->rank) Misuse("a bad NCCL peer");
  const std::string count = std::to_string(comm->counts[{peer, sends}]++);
  grouped_messages.push_back({comm, comm->aborted, comm->groups_issued, sends,
                              static_cast<char*>(const_cast<void*>(data)), bytes,
                              NoteName(*comm, sends ? comm->rank : peer, sends ? peer : comm->rank, count)});
  grouped_stream = stream;
  return ncclSuccess;
}

}  // namespace
}  // namespace emulator

using namespace emulator;

size_t NcclModelBytesSent() { return bytes_sent; }

ncclResult_t ncclGetVersion(int* version) {
  *version = NcclFaultIs("nccl") ? 21000 : 22800;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t status) {
  return status == ncclSystemError ? "unhandled system error" : "invalid usage";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  std::random_device random;
  const std::string name = "nccl-model-" + std::to_string(random()) + "." + std::to_string(random()) + ".";
  (std::filesystem::temp_directory_path() / name).string().copy(id->internal.data(), id->internal.size() - 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank, ncclConfig_t* config) {
  if (config->blocking != 0) Misuse("a blocking NCCL communicator hangs when a peer is lost");
  cudaDeviceProp properties{};
  cudaGetDeviceProperties(&properties, CurrentGpu());
  *comm = new ncclComm{id.internal.data(), rank, size,
                       std::to_string(properties.uuid[0]) + " " + std::to_string(properties.uuid[1])};
  for (int peer = 0; peer < size; ++peer) {
    if (peer == rank) continue;
    PutNote(NoteName(**comm, rank, peer, "joined"), (*comm)->gpu);
    (*comm)->unheard.insert(peer);
  }
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const std::scoped_lock lock(GpuMutex());
  std::erase_if(comm->unheard, [&](int peer) {
    std::string gpu;
    const bool joined = TakeNote(NoteName(*comm, peer, comm->rank, "joined"), gpu);
    if (gpu == comm->gpu) comm->failure = ncclInvalidUsage;
    return joined;
  });
  const bool settled = comm->unheard.empty() && std::exchange(comm->polled, true);
  *state = comm->failure != ncclSuccess || settled ? comm->failure : ncclInProgress;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  comm->finalized = true;
  comm->polled = false;
  return ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (!comm->finalized || comm->groups_done < comm->groups_issued) Misuse("a busy NCCL communicator is destroyed");
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const std::scoped_lock lock(GpuMutex());
  *comm->aborted = true;
  for (const auto& file : std::filesystem::directory_iterator(std::filesystem::temp_directory_path())) {
    if (file.path().string().starts_with(comm->id)) unlink(file.path().c_str());
  }
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  in_nccl_group = true;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  in_nccl_group = false;
  const std::scoped_lock lock(GpuMutex());
  if (grouped_messages.empty()) return ncclInProgress;
  for (const NcclMessage& message : grouped_messages) {
    message.comm->groups_issued = message.place + 1;
    message.comm->polled = false;
    if (NcclFaultIs("nccl_network")) message.comm->failure = ncclSystemError;
  }
  HoldStream(grouped_stream, [messages = std::exchange(grouped_messages, {})]() mutable {
    std::ranges::for_each(messages, Advance);
    if (!std::ranges::all_of(messages, &NcclMessage::done)) return false;
    for (const NcclMessage& message : messages) {
      if (!*message.aborted) message.comm->groups_done = message.place + 1;
    }
    return true;
  });
  return ncclInProgress;
}

ncclResult_t ncclSend(const void* data, size_t count, ncclDataType_t /*type*/, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return AddMessage(comm, true, data, count, peer, stream);
}

ncclResult_t ncclRecv(void* data, size_t count, ncclDataType_t /*type*/, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return AddMessage(comm, false, data, count, peer, stream);
}
