#include "comm/control_message.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

#include "comm/transport.h"

namespace foothill {
namespace {

constexpr uint32_t kMessageMagic = 0x31'4C'48'46;  // "FHL1": the digit is the version

// The address and the text follow.
struct MessageHead {
  uint32_t magic;
  uint8_t kind;
  uint8_t fault;
  uint16_t address_length;
  Secret secret;
  uint64_t process;
  uint16_t rank;
  uint16_t size;
  uint16_t port;
  uint16_t text_length;
  int64_t device;
};
static_assert(std::has_unique_object_representations_v<MessageHead> && std::endian::native == std::endian::little);

// The faults that a message can carry, by their number on the wire.
constexpr std::array kMessageFaults = {Fault::kPeerFailed, Fault::kRanksDisagree, Fault::kPeerTimeout, Fault::kNetwork};

}  // namespace

Secret RandomSecret() {
  std::random_device source("/dev/urandom");
  std::uniform_int_distribution<uint64_t> any;
  return {any(source), any(source)};
}

ControlMessage ControlMessage::Failure(const Error& error) {
  return {.kind = Kind::kFailure, .fault = error.fault(), .text = error.what()};
}

Error ControlMessage::ToError() const {
  std::string message = text;
  std::ranges::replace_if(message, [](unsigned char letter) { return letter < ' ' || letter == 127; }, '?');
  return {fault, message};
}

std::vector<std::byte> EncodeMessage(const ControlMessage& message) {
  const std::string_view text = std::string_view(message.text).substr(0, ControlMessage::kLongestText);
  const MessageHead head{
      kMessageMagic,
      static_cast<uint8_t>(message.kind),
      static_cast<uint8_t>((std::ranges::find(kMessageFaults, message.fault) - kMessageFaults.begin()) %
                           kMessageFaults.size()),
      static_cast<uint16_t>(message.endpoint.ip.size()),
      message.secret,
      message.process,
      static_cast<uint16_t>(message.rank),
      static_cast<uint16_t>(message.size),
      message.endpoint.port,
      static_cast<uint16_t>(text.size()),
      message.device};
  const std::string tail = message.endpoint.ip + std::string(text);
  std::vector<std::byte> bytes(sizeof head + tail.size());
  std::memcpy(bytes.data(), &head, sizeof head);
  std::ranges::copy(std::as_bytes(std::span(tail)), bytes.begin() + sizeof head);
  return bytes;
}

std::optional<ControlMessage> ParseMessage(std::span<const std::byte>& bytes) {
  constexpr size_t kLongestAddress = 45;
  MessageHead head{};
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  if (head.magic != kMessageMagic || head.kind > static_cast<uint8_t>(ControlMessage::Kind::kGoodbye) ||
      head.fault >= kMessageFaults.size() || head.address_length > kLongestAddress ||
      head.text_length > ControlMessage::kLongestText || head.rank >= head.size || head.size > kMostRanks ||
      !std::in_range<int>(head.device)) {
    Fail(Fault::kNetwork, "these bytes are not from this version of Foothill");
  }
  const size_t length = sizeof head + head.address_length + head.text_length;
  if (bytes.size() < length) return std::nullopt;
  const auto* address = reinterpret_cast<const char*>(bytes.data()) + sizeof head;
  ControlMessage message{static_cast<ControlMessage::Kind>(head.kind),
                         head.secret,
                         head.rank,
                         head.size,
                         static_cast<int>(head.device),
                         head.process,
                         {{address, head.address_length}, head.port},
                         kMessageFaults[head.fault],
                         {address + head.address_length, head.text_length}};
  if (!message.endpoint.ip.empty() && !IsIpAddress(message.endpoint.ip)) {
    Fail(Fault::kNetwork, "{} is not an IP address", Quoted(message.endpoint.ip));
  }
  bytes = bytes.subspan(length);
  return message;
}

std::optional<ControlMessage> ControlStream::TryRead() {
  while (!ended()) {
    try {
      std::span<const std::byte> rest = unread_;
      if (auto message = ParseMessage(rest)) {
        unread_.erase(unread_.begin(), unread_.end() - std::ssize(rest));
        return message;
      }
    } catch (const Error&) {
      ended_ = true;
      break;
    }
    const size_t before = unread_.size();
    ended_ = !socket_.Receive(unread_);
    if (unread_.size() == before) break;
  }
  return std::nullopt;
}

std::optional<ControlMessage> ControlStream::Read(Clock::time_point deadline) {
  while (true) {
    auto message = TryRead();
    if (message || ended() || Clock::now() >= deadline) return message;
    AwaitInput(std::array{descriptor()}, deadline);
  }
}

}  // namespace foothill
