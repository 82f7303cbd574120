#include "support/device.h"

#include <cstdio>
#include <cstdlib>

namespace foothill::test {

std::string TakeErrors() {
  const char* message = aclGetRecentErrMsg();
  return message != nullptr ? message : "";
}

testing::AssertionResult Succeeded(int status) {
  if (status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << TakeErrors();
}

testing::AssertionResult Refused(int status, int code, const std::string& text) {
  const std::string errors = TakeErrors();
  const std::string newest = errors.substr(0, errors.find('\n'));
  if (status == code && newest.find(text) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got " << status << " \"" << newest << "\", expected " << code << " with \""
                                     << text << '"';
}

bool OnCuda() {
  const char* backend = std::getenv("FOOTHILL_BACKEND");
  return backend != nullptr && std::string(backend) == "cuda";
}

uint64_t TestRounds() {
  const char* rounds = std::getenv("FOOTHILL_TEST_ROUNDS");
  return rounds != nullptr ? std::stoul(rounds) : 4;
}

Device::Device() {
  TakeErrors();
  EXPECT_OK(aclrtSetDevice(0));
  EXPECT_OK(aclrtCreateStream(&stream));
}

Device::~Device() { EXPECT_OK(aclrtResetDeviceForce(0)); }

void InFreshProcess(const std::map<std::string, std::string>& variables, const std::function<void()>& body,
                    const testing::Matcher<const std::string&>& standard_error) {
  const auto child = [&] {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    body();
    // GoogleTest prints nothing in a child.
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int index = 0; index < result.total_part_count(); ++index) {
      const testing::TestPartResult& part = result.GetTestPartResult(index);
      std::fprintf(stderr, "%s:%d: %s\n", part.file_name(), part.line_number(), part.message());
    }
    std::exit(result.Failed() ? EXIT_FAILURE : EXIT_SUCCESS);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(EXIT_SUCCESS), standard_error);
}

}  // namespace foothill::test
