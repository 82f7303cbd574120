#include "comm/socket.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <ranges>
#include <system_error>

#include "comm/fork_guard.h"
#include "core/error.h"
#include "core/function_ref.h"
#include "core/settings.h"

namespace foothill {
namespace {

using AddressInfo = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

// Numeric, so no name server is asked.
AddressInfo Resolve(const Endpoint& endpoint) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(endpoint.ip.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found) != 0) {
    Fail(Fault::kNetwork, "{} is not an IP address", Quoted(endpoint.ip));
  }
  return {found, freeaddrinfo};
}

[[noreturn]] void FailOnSocket(std::string_view action, const Endpoint& endpoint, int error) {
  Fail(Fault::kNetwork, "cannot {} {}: {}", action, endpoint.ToString(), std::generic_category().message(error));
}

// Every socket is made here. If `open` fails, errno says why.
Socket OpenSocket(FunctionRef<int()> open) {
  const ForkGuard guard;
  Socket made(open());
  if (made) guard.CloseInChildren(made.descriptor());
  return made;
}

Socket OpenSocketFor(const AddressInfo& address) {
  return OpenSocket([&] { return socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

void SwitchOn(const Socket& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.descriptor(), level, option, &on, sizeof on);
}

// False at the deadline.
bool Poll(std::span<pollfd> entries, Clock::time_point deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (poll(entries.data(), entries.size(), static_cast<int>(std::clamp<int64_t>(left, 0, 3'600'000))) > 0)
      return true;
    if (Clock::now() >= deadline) return false;
  }
}

// "eth,ib" takes names that start so; a leading "=" asks for whole names, and a leading "^" for all others.
bool IsChosenInterface(std::string_view name, std::string_view choice) {
  const bool negated = choice.starts_with('^');
  if (negated) choice.remove_prefix(1);
  const bool whole = choice.starts_with('=');
  if (whole) choice.remove_prefix(1);
  bool listed = false;
  for (const auto part : std::views::split(choice, ',')) {
    const std::string_view entry(part.begin(), part.end());
    listed = listed || (!entry.empty() && (whole ? name == entry : name.starts_with(entry)));
  }
  return listed != negated;
}

std::string AddressOfInterface(std::string_view choice) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) Fail(Fault::kNetwork, "cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<std::pair<int, std::string>> found;  // version 4 before 6, and loopback last
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || (each->ifa_flags & IFF_UP) == 0) continue;
    const bool six = each->ifa_addr->sa_family == AF_INET6;
    if ((!six && each->ifa_addr->sa_family != AF_INET) || !IsChosenInterface(each->ifa_name, choice)) continue;
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(each->ifa_addr, six ? sizeof(sockaddr_in6) : sizeof(sockaddr_in), text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    // A link-local address comes with a "%scope", and so fails this.
    if (IsIpAddress(text.data())) found.emplace_back((IsLoopback(text.data()) ? 2 : 0) + (six ? 1 : 0), text.data());
  }
  if (found.empty()) {
    Fail(Fault::kInvalidSetting, "HCCL_SOCKET_IFNAME is {}, which names no interface that is up and has an address",
         Quoted(choice));
  }
  return std::ranges::min_element(found, {}, &std::pair<int, std::string>::first)->second;
}

}  // namespace

std::string Endpoint::ToString() const { return fmt::format("{} port {}", ip, port); }

bool IsIpAddress(const std::string& text) {
  in6_addr address{};
  return text.find('\0') == std::string::npos &&
         (inet_pton(AF_INET, text.c_str(), &address) == 1 || inet_pton(AF_INET6, text.c_str(), &address) == 1);
}

bool IsLoopback(const std::string& ip) { return ip.starts_with("127.") || ip == "::1"; }

std::string ListeningAddress() {
  const Settings& settings = GetSettings();
  if (const auto& ip = settings.interface_ip) {
    if (!IsIpAddress(*ip) || ip->find_first_not_of("0.:") == std::string::npos) {
      Fail(Fault::kInvalidSetting, "HCCL_IF_IP is {}, expected the IP address of one of this host's interfaces",
           Quoted(*ip));
    }
    return *ip;
  }
  return settings.interface_names ? AddressOfInterface(*settings.interface_names) : "127.0.0.1";
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

Socket Socket::Listen(const Endpoint& endpoint) {
  const AddressInfo address = Resolve(endpoint);
  Socket made = OpenSocketFor(address);
  if (!made) FailOnSocket("listen on", endpoint, errno);
  if (endpoint.port != 0) SwitchOn(made, SOL_SOCKET, SO_REUSEADDR);  // a fixed port serves one job after another
  if (bind(made.descriptor_, address->ai_addr, address->ai_addrlen) != 0 || listen(made.descriptor_, SOMAXCONN) != 0) {
    FailOnSocket("listen on", endpoint, errno);
  }
  return made;
}

Socket Socket::Connect(const Endpoint& endpoint, Clock::time_point deadline) {
  const AddressInfo address = Resolve(endpoint);
  Socket made = OpenSocketFor(address);
  if (!made || (connect(made.descriptor_, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    FailOnSocket("connect to", endpoint, errno);
  }
  pollfd entry{made.descriptor_, POLLOUT, 0};
  int error = ETIMEDOUT;
  socklen_t length = sizeof error;
  if (Poll({&entry, 1}, deadline)) getsockopt(made.descriptor_, SOL_SOCKET, SO_ERROR, &error, &length);
  if (error != 0) FailOnSocket("connect to", endpoint, error);
  SwitchOn(made, IPPROTO_TCP, TCP_NODELAY);
  return made;
}

uint16_t Socket::port() const {
  sockaddr_in6 address{};  // the port has the same place in a sockaddr_in
  socklen_t length = sizeof address;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(address.sin6_port);
}

Socket Socket::Accept() const {
  Socket made = OpenSocket([this] { return accept4(descriptor_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!made && (errno == EMFILE || errno == ENFILE)) Fail(Fault::kNetwork, "too many open files: raise ulimit -n");
  if (made) SwitchOn(made, IPPROTO_TCP, TCP_NODELAY);
  return made;
}

bool Socket::Send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    pollfd entry{descriptor_, POLLOUT, 0};
    if (!*this || !Poll({&entry, 1}, Clock::now() + std::chrono::seconds(1))) return false;
    const ssize_t sent = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return false;
    bytes = bytes.subspan(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool Socket::Receive(std::vector<std::byte>& bytes) const {
  std::array<std::byte, 4096> some;
  const ssize_t count = recv(descriptor_, some.data(), some.size(), 0);
  if (count > 0) bytes.insert(bytes.end(), some.begin(), some.begin() + count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

void AwaitInput(std::span<const int> descriptors, Clock::time_point deadline) {
  std::vector<pollfd> entries;
  for (const int descriptor : descriptors) entries.push_back({descriptor, POLLIN, 0});
  Poll(entries, deadline);
}

}  // namespace foothill
