#pragma once

#include <deque>
#include <optional>

#include "comm/control_message.h"

namespace foothill {

// A listener that lets in only callers whose first message is of one kind and holds the secret. Others are turned away,
// and silent ones hold up nobody.
class Acceptor {
 public:
  struct Connection {
    ControlStream stream;
    ControlMessage message;
  };

  Acceptor(Socket listener, ControlMessage::Kind kind, const Secret& secret)
      : listener_(std::move(listener)), kind_(kind), secret_(secret) {}

  // Sleeps until something happens here or on one of the other descriptors, or until the deadline.
  std::optional<Connection> Accept(Clock::time_point deadline, std::vector<int> others = {});

 private:
  std::optional<Connection> TryAccept();

  Socket listener_;
  ControlMessage::Kind kind_;
  Secret secret_;
  std::deque<ControlStream> callers_;
};

}  // namespace foothill
