#include "comm/note.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

#include "comm/transport.h"

namespace foothill {
namespace {

constexpr uint32_t kNoteMagic = 0x31'4C'48'46;  // "FHL1": the digit is the version

// The address and the text follow.
struct NoteHead {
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
static_assert(std::has_unique_object_representations_v<NoteHead> && std::endian::native == std::endian::little);

// The faults that a note can carry, by their number on the wire.
constexpr std::array kNoteFaults = {Fault::kPeerFailed, Fault::kRanksDisagree, Fault::kPeerTimeout, Fault::kNetwork};

}  // namespace

Secret RandomSecret() {
  std::random_device source("/dev/urandom");
  std::uniform_int_distribution<uint64_t> any;
  return {any(source), any(source)};
}

Note Note::Failure(const Error& error) {
  return {.kind = Kind::kFailure, .fault = error.fault(), .text = error.what()};
}

Error Note::ToError() const {
  std::string message = text;
  std::ranges::replace_if(message, [](unsigned char letter) { return letter < ' ' || letter == 127; }, '?');
  return {fault, message};
}

std::vector<std::byte> EncodeNote(const Note& note) {
  const std::string_view text = std::string_view(note.text).substr(0, Note::kLongestText);
  const NoteHead head{
      kNoteMagic,
      static_cast<uint8_t>(note.kind),
      static_cast<uint8_t>((std::ranges::find(kNoteFaults, note.fault) - kNoteFaults.begin()) % kNoteFaults.size()),
      static_cast<uint16_t>(note.endpoint.ip.size()),
      note.secret,
      note.process,
      static_cast<uint16_t>(note.rank),
      static_cast<uint16_t>(note.size),
      note.endpoint.port,
      static_cast<uint16_t>(text.size()),
      note.device};
  const std::string tail = note.endpoint.ip + std::string(text);
  std::vector<std::byte> bytes(sizeof head + tail.size());
  std::memcpy(bytes.data(), &head, sizeof head);
  std::ranges::copy(std::as_bytes(std::span(tail)), bytes.begin() + sizeof head);
  return bytes;
}

std::optional<Note> ParseNote(std::span<const std::byte>& bytes) {
  constexpr size_t kLongestAddress = 45;
  NoteHead head{};
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  if (head.magic != kNoteMagic || head.kind > static_cast<uint8_t>(Note::Kind::kGoodbye) ||
      head.fault >= kNoteFaults.size() || head.address_length > kLongestAddress ||
      head.text_length > Note::kLongestText || head.rank >= head.size || head.size > kMostRanks ||
      !std::in_range<int>(head.device)) {
    Fail(Fault::kNetwork, "these bytes are not from this version of Foothill");
  }
  const size_t length = sizeof head + head.address_length + head.text_length;
  if (bytes.size() < length) return std::nullopt;
  const auto* address = reinterpret_cast<const char*>(bytes.data()) + sizeof head;
  Note note{static_cast<Note::Kind>(head.kind),
            head.secret,
            head.rank,
            head.size,
            static_cast<int>(head.device),
            head.process,
            {{address, head.address_length}, head.port},
            kNoteFaults[head.fault],
            {address + head.address_length, head.text_length}};
  if (!note.endpoint.ip.empty() && !IsIpAddress(note.endpoint.ip)) {
    Fail(Fault::kNetwork, "{} is not an IP address", Quoted(note.endpoint.ip));
  }
  bytes = bytes.subspan(length);
  return note;
}

std::optional<Note> NoteStream::TryRead() {
  while (!ended()) {
    try {
      std::span<const std::byte> rest = unread_;
      if (auto note = ParseNote(rest)) {
        unread_.erase(unread_.begin(), unread_.end() - std::ssize(rest));
        return note;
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

std::optional<Note> NoteStream::Read(Clock::time_point deadline) {
  while (true) {
    auto note = TryRead();
    if (note || ended() || Clock::now() >= deadline) return note;
    AwaitInput(std::array{descriptor()}, deadline);
  }
}

}  // namespace foothill
