// Each rank keeps a connection to every peer, apart from the data links, and a thread that sleeps on them. It carries
// the cause of a failure to all ranks, and shows at once that a process has died, which Gloo may miss.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "comm/control_message.h"
#include "comm/links.h"
#include "comm/transport.h"

namespace foothill {

class PeerWatch {
 public:
  // `streams` is indexed by rank. A failure closes the links and aborts `local`, which must outlive this.
  PeerWatch(RankInfo rank_info, std::vector<ControlStream> streams, std::shared_ptr<Links> links, Transport& local);
  PeerWatch(const PeerWatch&) = delete;
  PeerWatch& operator=(const PeerWatch&) = delete;
  ~PeerWatch();

  // Makes the data links to these peers, and returns when all ranks have made theirs.
  void ConnectLinks(const std::vector<int>& peers);

  // Throws after Leave.
  std::shared_ptr<Links> links() const;

  void Abort(const Error& cause);
  // Counts a lost peer, although that fails only the operations that need it.
  std::optional<Error> Failure() const;
  void Leave();

  // For a link that broke: finds out why, fails the communicator and throws its failure.
  [[noreturn]] void FailLink(int peer, std::string_view symptom);

 private:
  struct Peer {
    std::string link_address;
    bool ready = false;
    std::optional<Error> gone;
    bool lost = false;  // gone with no goodbye
  };

  void Watch(const std::stop_token& stop);
  void Hear(int rank, const ControlMessage& message);
  bool Lose(int rank);
  void SendToAll(const ControlMessage& message) const;
  void AwaitSetUp(FunctionRef<bool()> done);

  const RankInfo rank_info_;
  Transport& local_;
  std::vector<ControlStream> streams_;  // read by the thread alone, and written under the mutex
  const Clock::time_point connect_deadline_;
  const Socket stop_;  // an eventfd

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Links> links_;
  std::vector<Peer> peers_;
  std::optional<Error> failure_;

  std::jthread thread_;
};

}  // namespace foothill
