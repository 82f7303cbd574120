// `npu-smi info` lists the virtual devices. Build files take the chip's name from the third word of line 7.
#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "acl/acl.h"
#include "foothill/foothill.h"

namespace {

// The library has printed the reason.
void ExitUnless(bool succeeded) {
  if (!succeeded) std::exit(EXIT_FAILURE);
}

std::string DeviceRow(int32_t device, std::string_view chip, std::string_view kernels) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  ExitUnless(aclrtSetDevice(device) == 0 && aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total_bytes) == 0);
  return fmt::format("{:<5} {:<12} {:<8} {:<14} {} / {}", device, chip, "OK", kernels, (total_bytes - free_bytes) >> 20,
                     total_bytes >> 20);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || std::string_view(argv[1]) != "info") {
    fmt::print(stderr, "usage: npu-smi info\nThis is Foothill's npu-smi, which has no other command.\n");
    return 2;
  }
  uint32_t devices = 0;
  ExitUnless(aclInit(nullptr) == 0 && aclrtGetDeviceCount(&devices) == 0);
  const char* const kernels = foothillGetKernelName(ACL_FLOAT16);
  ExitUnless(kernels != nullptr);
  std::string_view chip = aclrtGetSocName();
  if (chip.starts_with("Ascend")) chip.remove_prefix(6);

  const auto rule = [](char line) { fmt::print("+{}+\n", std::string(72, line)); };
  const auto row = [](std::string_view text) { fmt::print("| {:<70} |\n", text); };
  rule('-');
  row(fmt::format("npu-smi of Foothill {}", foothillGetVersion()));
  row("These are Foothill's virtual devices, and not Ascend hardware.");
  rule('-');
  row(fmt::format("{:<5} {:<12} {:<8} {:<14} {}", "NPU", "Name", "Health", "Kernels", "Shared memory in use (MB)"));
  rule('=');
  for (uint32_t device = 0; device < devices; ++device) row(DeviceRow(static_cast<int32_t>(device), chip, kernels));
  rule('-');
}
