#pragma once

#include <future>

#include "support/device.h"

namespace foothill::test {

// Holds a stream in a host function until it opens. Unlike a Gate it takes no processor time, and cannot be cancelled.
class Latch {
 public:
  explicit Latch(aclrtStream stream) {
    const auto wait = [](void* opened) {
      std::unique_ptr<std::future<void>>(static_cast<std::future<void>*>(opened))->wait();
    };
    EXPECT_OK(aclrtLaunchHostFunc(stream, wait, new std::future<void>(open_.get_future())));
  }

  void Open() { open_ = {}; }  // so does its destruction

 private:
  std::promise<void> open_;
};

}  // namespace foothill::test
