#pragma once

#include <span>

#include "api/door.h"
#include "atb/types.h"
#include "runtime/handle_table.h"

namespace foothill {

atb::Status AtbDoor(std::string_view call, FunctionRef<void()> body) noexcept;

void CheckReservedBytes(std::span<const uint8_t> bytes, std::string_view name);

// ATB's objects are used through their own addresses, and programs may delete them. Each is listed while it lives, so
// that a stale or foreign pointer given as an argument is still an error.
template <class Object>
class AtbListing {
 public:
  AtbListing(Object* object, void* address) : address_(address) {
    HandleTable<Object>::Get().Add({std::shared_ptr<void>(), object}, address);
  }
  AtbListing(const AtbListing&) = delete;
  AtbListing& operator=(const AtbListing&) = delete;
  ~AtbListing() { HandleTable<Object>::Get().TryRemove(address_); }

  static Object& Find(const void* address, std::string_view name) {
    return *HandleTable<Object>::Get().Find(address, name);
  }

 private:
  void* address_;
};

}  // namespace foothill
