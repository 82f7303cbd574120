// Drives a fuzz target with seeded random inputs, so that any compiler and every CI run can.
#include <array>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv);
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: %s COUNT [FIRST_SEED]\n", argv[0]);
    return 2;
  }
  LLVMFuzzerInitialize(&argc, &argv);
  const uint64_t first = argc > 2 ? std::stoull(argv[2]) : 0;
  for (uint64_t seed = first; seed < first + std::stoull(argv[1]); ++seed) {
    std::mt19937_64 random(seed);
    std::array<uint8_t, 600> bytes{};
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
