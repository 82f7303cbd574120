// Block-sparse attention over the tokens of a short video, beside dense attention and a float64 reference.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <string>

#include "aclnn/opdev/bfloat16.h"
#include "aclnnop/aclnn_block_sparse_attention.h"
#include "example_support.h"
#include "foothill/foothill.h"

namespace {

using example::Check;
using example::Tensor;

constexpr int64_t kBlock = 128;
constexpr int64_t kBlocksPerFrame = 6;
constexpr int64_t kHeads = 4;
constexpr int64_t kHeadSize = 128;
const double kScale = 1 / std::sqrt(kHeadSize);

struct Video {
  explicit Video(int64_t frame_count)
      : blocks(frame_count * kBlocksPerFrame), tokens(blocks * kBlock), q(Noise(1)), k(Noise(2)), v(Noise(3)) {}

  std::vector<op::bfloat16> Noise(unsigned seed) const {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    std::vector<op::bfloat16> values(kHeads * tokens * kHeadSize);
    for (auto& value : values) value = normal(random);
    return values;
  }

  int64_t blocks;
  int64_t tokens;
  std::vector<op::bfloat16> q, k, v;  // [head, token, feature]
};

// Every block sees the first frame, and its own neighbourhood in space and time.
bool Sees(int64_t query_block, int64_t key_block) {
  const int64_t frames_apart = std::abs(query_block / kBlocksPerFrame - key_block / kBlocksPerFrame);
  const int64_t blocks_apart = std::abs(query_block % kBlocksPerFrame - key_block % kBlocksPerFrame);
  return key_block < kBlocksPerFrame || (frames_apart <= 1 && blocks_apart <= 1);
}

struct Result {
  std::vector<op::bfloat16> output;
  double seconds;  // the best of three runs
};

Result Attend(const Video& video, const std::vector<int8_t>& kept, aclrtStream stream) {
  const std::vector<int64_t> shape = {1, kHeads, video.tokens, kHeadSize};
  const Tensor q(video.q, shape, ACL_BF16);
  const Tensor k(video.k, shape, ACL_BF16);
  const Tensor v(video.v, shape, ACL_BF16);
  const Tensor mask(kept, {1, kHeads, video.blocks, video.blocks}, ACL_INT8);
  const Tensor out(std::vector<op::bfloat16>(video.q.size()), shape, ACL_BF16);
  std::string layout = "BNSD";

  double best = INFINITY;
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    uint64_t workspace_size = 0;
    aclOpExecutor* executor = nullptr;
    Check(aclnnBlockSparseAttentionGetWorkspaceSize(
        q.get(), k.get(), v.get(), mask.get(), /*attenMaskOptional=*/nullptr, /*blockShapeOptional=*/nullptr, nullptr,
        nullptr,
        /*blockTableOptional=*/nullptr, layout.data(), layout.data(), kHeads, /*maskType=*/0, kScale,
        /*innerPrecise=*/0,
        /*blockSize=*/0, INT32_MAX, INT32_MAX, /*softmaxLseFlag=*/0, out.get(), nullptr, &workspace_size, &executor));
    const example::Buffer workspace(workspace_size);
    Check(aclnnBlockSparseAttention(workspace.data(), workspace_size, executor, stream));
    Check(aclrtSynchronizeStream(stream));
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return {out.Download<op::bfloat16>(), best};
}

// `row` counts tokens across heads.
std::vector<double> ReferenceRow(const Video& video, int64_t row) {
  std::vector<double> result(kHeadSize);
  double total = 0;
  for (int64_t key = 0; key < video.tokens; ++key) {
    if (!Sees(row % video.tokens / kBlock, key / kBlock)) continue;
    const int64_t at = (row / video.tokens * video.tokens + key) * kHeadSize;
    double dot = 0;
    for (int64_t d = 0; d < kHeadSize; ++d) dot += double{video.q[row * kHeadSize + d]} * double{video.k[at + d]};
    const double weight = std::exp(dot * kScale);
    total += weight;
    for (int64_t d = 0; d < kHeadSize; ++d) result[d] += weight * double{video.v[at + d]};
  }
  for (double& value : result) value /= total;
  return result;
}

double SampledError(const Video& video, const std::vector<op::bfloat16>& output, int64_t samples) {
  double error = 0;
  double norm = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t row = (kHeads * video.tokens - 1) * sample / (samples - 1);
    const std::vector<double> expected = ReferenceRow(video, row);
    for (int64_t d = 0; d < kHeadSize; ++d) {
      error += std::pow(double{output[row * kHeadSize + d]} - expected[d], 2);
      norm += std::pow(expected[d], 2);
    }
  }
  return std::sqrt(error / norm);
}

}  // namespace

int main(int argc, char** argv) {
  char* end = nullptr;
  const int64_t frames = argc > 1 ? std::strtol(argv[1], &end, 10) : 12;
  if (argc > 2 || (end != nullptr && *end != '\0') || frames < 1 || frames > 1000) {
    std::fprintf(stderr, "usage: video_attention [FRAMES]   from 1 to 1000, 12 by default\n");
    return EXIT_FAILURE;
  }
  const example::Session session;
  const Video video(frames);
  std::vector<int8_t> kept(kHeads * video.blocks * video.blocks);
  for (int64_t index = 0; index < std::ssize(kept); ++index) {
    kept[index] = Sees(index / video.blocks % video.blocks, index % video.blocks) ? 1 : 0;
  }
  const double density = static_cast<double>(std::ranges::count(kept, 1)) / static_cast<double>(kept.size());
  std::printf("Foothill %s, kernel %s\n", foothillGetVersion(), foothillGetKernelName(ACL_BF16));
  std::printf("%ld frames, %ld tokens, %ld heads of %ld, bf16\n\n", frames, video.tokens, kHeads, kHeadSize);

  const Result sparse = Attend(video, kept, session.stream());
  const Result dense = Attend(video, std::vector<int8_t>(kept.size(), 1), session.stream());
  const double dense_gflop = 4e-9 * kHeads * kHeadSize * std::pow(video.tokens, 2);
  std::printf("dense                 %8.1f ms  %5.0f GFLOP/s\n", 1e3 * dense.seconds, dense_gflop / dense.seconds);
  std::printf("%3.0f%% of blocks kept   %8.1f ms  %5.0f GFLOP/s  %.1f times as fast\n", 100 * density,
              1e3 * sparse.seconds, density * dense_gflop / sparse.seconds, dense.seconds / sparse.seconds);

  constexpr int64_t kSamples = 64;
  const double error = SampledError(video, sparse.output, kSamples);
  std::printf("\nrelative L2 error against float64 on %ld rows: %.1e\n", kSamples, error);
  return error <= 4e-3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
