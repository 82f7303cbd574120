#pragma once

#include <deque>
#include <optional>

#include "comm/note.h"

namespace foothill {

// A listener that lets in only callers whose first note is of one kind and holds the secret. Others are turned away,
// and silent ones hold up nobody.
class Lobby {
 public:
  struct Guest {
    NoteStream stream;
    Note note;
  };

  Lobby(Socket listener, Note::Kind kind, const Secret& secret)
      : listener_(std::move(listener)), kind_(kind), secret_(secret) {}

  // Sleeps until something happens here or on one of the other descriptors, or until the deadline.
  std::optional<Guest> Admit(Clock::time_point deadline, std::vector<int> others = {});

 private:
  std::optional<Guest> TryAdmit();

  Socket listener_;
  Note::Kind kind_;
  Secret secret_;
  std::deque<NoteStream> callers_;
};

}  // namespace foothill
