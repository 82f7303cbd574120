// Fixtures and checks for tests of the public interfaces.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>

#include "acl/acl.h"

namespace foothill::test {

// This thread's error messages since the last call.
std::string TakeErrors();

testing::AssertionResult Succeeded(int status);
// The call failed with this code, and its message holds this text.
testing::AssertionResult Refused(int status, int code, const std::string& text);

#define EXPECT_OK(call) EXPECT_TRUE(::foothill::test::Succeeded(call))
#define ASSERT_OK(call) ASSERT_TRUE(::foothill::test::Succeeded(call))
#define EXPECT_REFUSED(call, code, text) EXPECT_TRUE(::foothill::test::Refused(call, code, text))

// Whether FOOTHILL_BACKEND chooses a GPU, real or emulated.
bool OnCuda();

// How many times over the random tests run their cases: FOOTHILL_TEST_ROUNDS, or 4.
uint64_t TestRounds();

// Device 0 set for this thread, with a stream.
class Device {
 public:
  Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  aclrtStream stream = nullptr;
};

class DeviceTest : public testing::Test, public Device {};

// Runs `body` in a new process with these variables set, and expects it to pass its checks, to exit cleanly, and to
// write something that matches to standard error. The test must not use the library before this, and so has no
// DeviceTest fixture.
void InFreshProcess(const std::map<std::string, std::string>& variables, const std::function<void()>& body,
                    const testing::Matcher<const std::string&>& standard_error = testing::_);

}  // namespace foothill::test
