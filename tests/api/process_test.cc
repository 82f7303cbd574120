// Start-up, settings, exit and fork.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "aclnn/aclnn_base.h"
#include "foothill/foothill.h"
#include "support/device.h"
#include "support/gate.h"

namespace foothill::test {
namespace {

using testing::HasSubstr;

TEST(Process, InitAndFinalizeMayRepeat) {
  InFreshProcess({}, [] {
    EXPECT_OK(aclInit(nullptr));
    EXPECT_EQ(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE);
    EXPECT_OK(aclnnInit(nullptr));
    EXPECT_OK(aclnnFinalize());
    EXPECT_OK(aclFinalize());
    EXPECT_REFUSED(aclFinalize(), ACL_ERROR_REPEAT_FINALIZE, "again");
    EXPECT_OK(aclInit(""));
  });
}

TEST(Process, TheConfigurationFileMustBeJson) {
  InFreshProcess({}, [] {
    const std::string path = testing::TempDir() + "foothill-" + std::to_string(getpid()) + ".json";
    const auto init_with = [&](std::string_view text) {
      std::ofstream(path, std::ios::binary) << text;
      return aclInit(path.c_str());
    };
    EXPECT_REFUSED(aclInit(path.c_str()), ACL_ERROR_INVALID_FILE, "No such file");
    EXPECT_REFUSED(aclInit("two\nlines"), ACL_ERROR_INVALID_FILE, "two\\nlines");
    EXPECT_REFUSED(init_with("{\"dump\": "), ACL_ERROR_PARSE_FILE, "line 1");
    EXPECT_REFUSED(init_with({"\xFF\xFE{\0}\0", 6}), ACL_ERROR_PARSE_FILE, "UTF-8");
    for (const char* text : {"{}", "\xEF\xBB\xBF{\"dump\": {}}\r\n", "", "\xEF\xBB\xBF\r\n"}) {
      EXPECT_OK(init_with(text));
      EXPECT_OK(aclFinalize());
    }
    std::remove(path.c_str());
  });
}

TEST(Process, ABadSettingListsTheGoodOnes) {
  InFreshProcess({{"FOOTHILL_BACKEND", "npu"}},
                 [] { EXPECT_REFUSED(aclInit(nullptr), ACL_ERROR_INVALID_PARAM, "expected one of cpu, cuda"); });
  InFreshProcess({{"FOOTHILL_DEVICES", "1025"}},
                 [] { EXPECT_REFUSED(aclrtSetDevice(0), ACL_ERROR_INVALID_PARAM, "from 1 to 1024"); });
}

TEST(Process, SettingsShapeTheDevices) {
  const std::map<std::string, std::string> variables = {{"FOOTHILL_DEVICES", "12"},
                                                        {"ASCEND_RT_VISIBLE_DEVICES", "1,4,11,12,13"},
                                                        {"FOOTHILL_SOC", "Ascend910B3"},
                                                        {"FOOTHILL_BACKEND", "cpu"},
                                                        {"FOOTHILL_ISA", "portable"}};
  InFreshProcess(variables, [] {
    uint32_t count = 0;
    EXPECT_OK(aclrtGetDeviceCount(&count));
    EXPECT_EQ(count, 3);
    EXPECT_STREQ(aclrtGetSocName(), "Ascend910B3");
    EXPECT_STREQ(foothillGetKernelName(ACL_BF16), "portable");
  });
}

TEST(Process, AListOfDevicesThatIsCutShortWarns) {
  const auto expect = [](const char* list, uint32_t devices, const testing::Matcher<const std::string&>& log) {
    const auto count_devices = [&] {
      uint32_t count = 99;
      EXPECT_OK(aclrtGetDeviceCount(&count));
      EXPECT_EQ(count, devices);
    };
    InFreshProcess({{"ASCEND_RT_VISIBLE_DEVICES", list}, {"ASCEND_GLOBAL_LOG_LEVEL", "3"}}, count_devices, log);
  };
  expect("0, 1, 2", 1, HasSubstr(R"(warning: ASCEND_RT_VISIBLE_DEVICES is "0, 1, 2", which ends at " 1, 2")"));
  expect("0 1", 1, HasSubstr("gives 1 device:"));
  expect("1,3,2", 2, HasSubstr(R"(ends at "2" and gives 2 devices)"));
  expect("6,7,8", 2, HasSubstr("below 8"));
  expect("0,1,2", 3, testing::IsEmpty());
  expect("0,1,", 2, testing::IsEmpty());
}

TEST(Process, ASwitchIsNotTheNameOfATrace) {
  namespace fs = std::filesystem;
  using Names = std::vector<std::string>;
  const Names usual = {"foothill-trace.json"};
  for (const auto& [value, files] : std::map<std::string, Names>{
           {"0", {}}, {"OFF", {}}, {"false", {}}, {"1", usual}, {"True", usual}, {"./0", {"0"}}}) {
    InFreshProcess({{"FOOTHILL_TRACE", value}}, [&expected = files] {
      const fs::path folder = testing::TempDir() + "foothill-" + std::to_string(getpid());
      fs::create_directory(folder);
      fs::current_path(folder);
      EXPECT_OK(aclInit(nullptr));
      Names made;
      for (const auto& entry : fs::directory_iterator(folder)) made.push_back(entry.path().filename());
      EXPECT_EQ(made, expected);
      fs::remove_all(folder);
    });
  }
}

TEST(Process, ErrorsAndLaunchesAreLogged) {
  const auto body = [] {
    const Device device;
    aclrtSetDevice(99);
    EXPECT_OK(BlockSparseCall::Ones(1, 2, 3).Run(device.stream));
  };
  InFreshProcess({{"ASCEND_GLOBAL_LOG_LEVEL", "3"}, {"FOOTHILL_VERBOSE", "1"}}, body,
                 testing::AllOf(HasSubstr("foothill: error: aclrtSetDevice: deviceId is 99"),
                                HasSubstr("aclnnBlockSparseAttention query=FLOAT16[1,1,2,64]")));
}

TEST(Process, ExitsCleanlyWithWorkQueued) {
  const auto body = [] {
    EXPECT_OK(aclInit(nullptr));
    EXPECT_OK(aclrtSetDevice(0));
    static const auto* const gate = new Gate;
    gate->Hold(nullptr);
  };
  InFreshProcess({{"ASCEND_GLOBAL_LOG_LEVEL", "3"}}, body, testing::Not(HasSubstr("error")));
}

TEST_F(DeviceTest, AForkedChildGetsAnErrorAndNoHang) {
  ASSERT_OK(BlockSparseCall::Ones(1, 2, 3).Run(stream));
  const pid_t child = fork();
  if (child == 0) _exit(Refused(aclrtSynchronizeStream(stream), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "forked") ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace foothill::test
