// Peers learn that a rank has gone from the end of its sockets, and a socket ends only when every process has closed
// it. So a child, such as a worker of a pool, closes its copies as it is forked.
#pragma once

#include <mutex>

#include "core/function_ref.h"

namespace foothill {

// No thread forks while one of these lives, so a socket can be made and listed in one step.
class ForkGuard {
 public:
  ForkGuard();

  // Lasts until the socket is closed, by whoever owns it. Also closes it on exec.
  void CloseInChildren(int socket) const;
  // The same for the open sockets that `owns` picks, for a library that makes its own.
  void CloseInChildren(FunctionRef<bool(int)> owns) const;

 private:
  struct Sockets;
  static Sockets& GetSockets();

  Sockets& sockets_;
  const std::scoped_lock<std::mutex> lock_;
};

// Ends those sockets' output, even if a child that came before CloseInChildren holds them.
void ShutDownSockets(FunctionRef<bool(int)> owns);

}  // namespace foothill
