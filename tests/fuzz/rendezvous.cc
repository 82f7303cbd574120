// Feeds damaged bytes to the root info's reader, to a rendezvous, and to a rank that waits for a rendezvous's answer.
// No address from the input is ever dialled: every connection goes to a loopback listener that this file opened.
#include "comm/rendezvous.h"

#include <sys/socket.h>

#include <future>

#include "fuzz/input.h"
#include "runtime/backends.h"

namespace foothill::fuzz {
namespace {

constexpr Secret kFuzzSecret = {1, 2};
constexpr const char* kLoopback = "127.0.0.1";

Clock::time_point Patience() { return Clock::now() + std::chrono::seconds(20); }

// A fair message of this kind, or one with some fields or bytes changed.
std::vector<std::byte> DamagedMessage(Input& input, ControlMessage::Kind kind, int rank, int size) {
  ControlMessage message{kind, kFuzzSecret, rank, size, rank, 7, {kLoopback, 1}};
  if (input.OneIn(16)) message.kind = static_cast<ControlMessage::Kind>(input.Between(0, 9));
  if (input.OneIn(16)) message.secret[input.Between(0, 1)] = input.Byte();
  for (int* number : {&message.rank, &message.size, &message.device}) {
    if (input.OneIn(32)) *number = static_cast<int>(input.OneIn(8) ? input.Extreme(*number) : input.Between(0, 4));
  }
  if (input.OneIn(16)) message.endpoint.ip = input.OneOf<const char*>({"", "::1", "192.0.2.1", "127.1", "%s\n"});
  if (input.OneIn(16)) message.text.assign(input.Between(0, 1100), static_cast<char>(input.Byte()));
  std::vector<std::byte> bytes = EncodeMessage(message);
  while (input.OneIn(8)) bytes[input.Between(0, std::ssize(bytes) - 1)] = std::byte{input.Byte()};
  if (input.OneIn(16)) bytes.resize(input.Between(0, 5000), std::byte{input.Byte()});
  return bytes;
}

// Closing it leaves no port in TIME_WAIT, of which a long run would use up all.
Socket Abrupt(Socket socket) {
  const linger at_once{1, 0};
  setsockopt(socket.descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  return socket;
}

void FuzzRootInfo(Input& input) {
  std::vector<std::byte> bytes = DamagedMessage(input, ControlMessage::Kind::kRootInfo, 0, 1);
  if (!input.OneIn(4)) bytes.resize(4108);
  try {
    const Invitation read = Invitation::FromRootInfo(bytes);
    Require(IsIpAddress(read.rendezvous.ip), "a root info that passes holds a numeric address");
    const Invitation again = Invitation::FromRootInfo(EncodeMessage(read.ToMessage()));
    Require(again.secret == read.secret && again.rendezvous.ToString() == read.rendezvous.ToString(),
            "a root info survives being written again");
  } catch (const Error& error) {
    Require(error.fault() == Fault::kInvalidArgument, "a bad root info is a bad argument");
  }
}

void FuzzRendezvous(Input& input) {
  const Endpoint place = OpenRendezvous({kLoopback, 0}, kFuzzSecret).rendezvous;
  const int size = static_cast<int>(input.Between(1, 4));
  // All connect before any speaks, while the port is sure to be this rendezvous's.
  const auto connect = [&] { return Abrupt(Socket::Connect(place, Patience())); };
  ControlStream silent(connect());
  std::vector<Socket> callers(size + 4);
  std::ranges::generate(callers, connect);

  for (int rank = 0; rank < size; ++rank) {
    const std::vector<std::byte> bytes = DamagedMessage(input, ControlMessage::Kind::kHello, rank, size);
    const size_t cut = input.Between(0, std::ssize(bytes));
    callers[rank].Send(std::span(bytes).first(cut));
    if (!input.OneIn(16)) callers[rank].Send(std::span(bytes).subspan(cut));
    if (input.OneIn(16)) callers[rank] = Socket();
  }
  // Fair ranks for whatever places are left, so that it ends without waiting for its time-out.
  for (int rank = 0; rank < 4; ++rank) {
    callers[size + rank].Send(
        EncodeMessage({ControlMessage::Kind::kHello, kFuzzSecret, rank, 4, rank, 8, {kLoopback, 1}}));
  }
  Require(!silent.Read(Patience()), "a caller without the secret is told nothing");
  Require(silent.ended(), "a rendezvous ends");
}

void FuzzWaitingRank(Input& input) {
  const Socket listener = Socket::Listen({kLoopback, 0});
  const int size = static_cast<int>(input.Between(1, 4));
  auto meeting = std::async(std::launch::async, [&] {
    return Meet({{kLoopback, listener.port()}, kFuzzSecret}, {&GetBackend(BackendKind::kCpu), 0, 0, size, "fuzz"});
  });
  AwaitInput(std::array{listener.descriptor()}, Patience());
  const Socket rank = Abrupt(listener.Accept());
  for (int member = 0; member < size; ++member)
    rank.Send(DamagedMessage(input, ControlMessage::Kind::kMember, member, size));
  shutdown(rank.descriptor(), SHUT_WR);
  try {
    Require(std::ssize(meeting.get().members) == size, "a meeting has every rank");
  } catch (const Error& error) {
    Require(std::string_view(error.what()).find('\n') == std::string_view::npos, "a peer's text stays on its line");
  }
}

}  // namespace
}  // namespace foothill::fuzz

using namespace foothill::fuzz;

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  unsetenv("HCCL_IF_IP");
  unsetenv("HCCL_SOCKET_IFNAME");
  return setenv("HCCL_CONNECT_TIMEOUT", "1", /*replace=*/1);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Input input({data, size});
  input.OneOf({FuzzRootInfo, FuzzRendezvous, FuzzWaitingRank})(input);
  return 0;
}
