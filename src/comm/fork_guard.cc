#include "comm/fork_guard.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <map>
#include <memory>
#include <new>
#include <string_view>

namespace foothill {
namespace {

// 0 unless the descriptor is an open socket.
ino_t SocketInode(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void ForEachDescriptor(FunctionRef<void(int)> visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/fd"), closedir);
  if (!folder) return;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    int descriptor = -1;
    if (std::from_chars(name.begin(), name.end(), descriptor).ec == std::errc()) visit(descriptor);
  }
}

}  // namespace

struct ForkGuard::Sockets {
  void Add(int descriptor, ino_t inode) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    inodes[descriptor] = inode;
  }

  void CloseAll() const {
    for (const auto& [descriptor, inode] : inodes) {
      if (SocketInode(descriptor) == inode) close(descriptor);
    }
  }

  std::mutex mutex;
  // By descriptor. Gloo closes its sockets unannounced, and the inode shows when a number has gone to something else.
  std::map<int, ino_t> inodes;
};

ForkGuard::Sockets& ForkGuard::GetSockets() {
  static auto* const sockets = new Sockets;
  [[maybe_unused]] static const bool registered = [] {
    const auto before = [] { sockets->mutex.lock(); };
    const auto in_parent = [] { sockets->mutex.unlock(); };
    const auto in_child = [] {
      sockets->CloseAll();
      sockets->mutex.unlock();
    };
    if (pthread_atfork(before, in_parent, in_child) != 0) throw std::bad_alloc();
    return true;
  }();
  return *sockets;
}

ForkGuard::ForkGuard() : sockets_(GetSockets()), lock_(sockets_.mutex) {}

void ForkGuard::CloseInChildren(int socket) const {
  if (const ino_t inode = SocketInode(socket); inode != 0) sockets_.Add(socket, inode);
}

void ForkGuard::CloseInChildren(FunctionRef<bool(int)> owns) const {
  ForEachDescriptor([&](int descriptor) {
    const ino_t inode = SocketInode(descriptor);  // first, since the owner may close it at any moment
    if (inode != 0 && owns(descriptor)) sockets_.Add(descriptor, inode);
  });
}

void ShutDownSockets(FunctionRef<bool(int)> owns) {
  const ForkGuard guard;
  ForEachDescriptor([&](int descriptor) {
    if (!owns(descriptor)) return;
    const int held = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);  // this number cannot go to another socket
    if (held < 0) return;
    if (owns(held)) shutdown(held, SHUT_WR);
    close(held);
  });
}

}  // namespace foothill
