// The program's own functions, as steps of a stream.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "runtime/stream.h"

namespace foothill {

struct HostCall {
  void (*function)(void*);
  void* argument;
};

// `thread` is a pthread_t. Unsubscribe itself makes the calls that are due and that the thread has not taken.
void Subscribe(uint64_t thread, const std::shared_ptr<Stream>& stream);
void Unsubscribe(uint64_t thread, const std::shared_ptr<Stream>& stream);
bool HasSubscriber(const std::shared_ptr<Stream>& stream);

// Waits until calls are due on this thread, and makes them. Gives false on expiry.
bool MakeDueCalls(Deadline deadline);

enum class Caller : uint8_t {
  kStream,              // the stream's thread, which also stands in for a subscriber that is missing
  kSubscriber,          // while the stream goes on
  kSubscriberBlocking,  // while it waits
};

// The call is due once all the work before it is done.
Task HostCallTask(std::string_view name, HostCall call, Caller caller);

}  // namespace foothill
