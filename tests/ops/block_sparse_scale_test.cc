// What must hold however large the tensors or the machine are.
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/device.h"
#include "support/sparse_scene.h"

namespace foothill::test {
namespace {

// The second head of each tensor lies 2^32 elements after the first, in address space that is otherwise never touched.
TEST(BlockSparseAtScale, OffsetsAre64Bit) {
  InFreshProcess({{"FOOTHILL_BACKEND", "cpu"}}, [] {
    constexpr int64_t kApart = int64_t{1} << 32;
    constexpr int64_t kHead = 20 * 64;
    constexpr size_t kBytes = (kApart + 4 * kHead) * sizeof(aclFloat16);
    void* space = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ASSERT_NE(space, MAP_FAILED);
    auto* elements = static_cast<aclFloat16*>(space);
    std::fill_n(elements, 3 * kHead, aclFloatToFloat16(1));
    std::fill_n(elements + kApart, 3 * kHead, aclFloatToFloat16(2));

    const Device device;
    const BlockSparseCall call = BlockSparseCall::Ones(2, 20, 20);
    const Shape strides = {0, kApart, 64, 1};
    int64_t offset = 0;
    for (const auto& tensor : {call.query, call.key, call.value, call.output}) {
      ASSERT_OK(aclInitTensor(tensor->get(), tensor->shape().data(), 4, ACL_FLOAT16, strides.data(), offset,
                              ACL_FORMAT_ND, nullptr, 0, space));
      offset += kHead;
    }
    ASSERT_OK(call.Run(device.stream));
    EXPECT_EQ(std::count(elements + 3 * kHead, elements + offset, aclFloatToFloat16(1)), kHead);
    EXPECT_EQ(std::count(elements + kApart + 3 * kHead, elements + kApart + offset, aclFloatToFloat16(2)), kHead);
  });
}

TEST(BlockSparseAtScale, TheThreadCountChangesNoBit) {
  // The children run this line again, and must get the parent's answer.
  const pid_t parent = testing::internal::InDeathTestChild() ? getppid() : getpid();
  const std::string path = testing::TempDir() + "foothill-bits-" + std::to_string(parent);
  for (const char* threads : {"1", "2", "7"}) {
    InFreshProcess({{"FOOTHILL_THREADS", threads}}, [&] {
      const Device device;
      Random random(1);
      std::ofstream file(path, std::ios::app);
      for (const int64_t block : {128, 3}) {
        const SparseScene scene({.block_queries = block, .query_lengths = {257}, .key_lengths = {600}}, random);
        ASSERT_OK(scene.call.Run(device.stream));
        for (const auto& tensor : {scene.call.output, scene.call.lse}) {
          for (const double value : tensor->Read()) file << std::hexfloat << value;
        }
      }
      file << '\n';
    });
  }
  std::ifstream file(path);
  std::vector<std::string> results;
  for (std::string line; std::getline(file, line);) results.push_back(line);
  std::filesystem::remove(path);
  ASSERT_EQ(results.size(), 3);
  EXPECT_TRUE(results[0] == results[1] && results[0] == results[2]);
}

}  // namespace
}  // namespace foothill::test
