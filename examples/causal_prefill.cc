// Causal attention over a batch of prompts with ATB, as a language model's prefill runs it.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "atb/atb_infer.h"
#include "example_support.h"

namespace {

using example::Buffer;
using example::Check;

constexpr int64_t kHeads = 8;
constexpr int64_t kKeyHeads = 2;
constexpr int64_t kHeadSize = 128;

// Runs operations one at a time, and owns the device memory of their tensors.
class Runner {
 public:
  explicit Runner(aclrtStream stream) : stream_(stream) {
    Check(atb::CreateContext(&context_));
    Check(context_->SetExecuteStream(stream));
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { Check(atb::DestroyContext(context_)); }

  template <class Param>
  atb::Tensor Run(const Param& param, const atb::SVector<atb::Tensor>& inputs) {
    atb::Operation* operation = nullptr;
    Check(atb::CreateOperation(param, &operation));
    atb::SVector<atb::TensorDesc> in;
    atb::SVector<atb::TensorDesc> out;
    for (const atb::Tensor& input : inputs) in.push_back(input.desc);
    Check(operation->InferShape(in, out));

    const atb::VariantPack pack = {inputs, {Allocate(out[0])}};
    uint64_t workspace_size = 0;
    Check(operation->Setup(pack, workspace_size, context_));
    const Buffer workspace(workspace_size);
    Check(operation->Execute(pack, static_cast<uint8_t*>(workspace.data()), workspace_size, context_));
    Check(aclrtSynchronizeStream(stream_));
    Check(atb::DestroyOperation(operation));
    return pack.outTensors[0];
  }

  atb::Tensor UploadAsHalves(const std::vector<float>& values, const atb::Dims& shape) {
    const atb::Tensor wide = Allocate({ACL_FLOAT, ACL_FORMAT_ND, shape});
    Check(aclrtMemcpy(wide.deviceData, wide.dataSize, values.data(), wide.dataSize, ACL_MEMCPY_HOST_TO_DEVICE));
    return Cast(wide, ACL_FLOAT16);
  }

  std::vector<float> Download(const atb::Tensor& tensor) {
    Cast(tensor, ACL_FLOAT);
    return buffers_.back()->Download<float>();
  }

 private:
  atb::Tensor Allocate(const atb::TensorDesc& desc) {
    buffers_.push_back(std::make_unique<Buffer>(atb::Utils::GetTensorSize(desc)));
    return {desc, buffers_.back()->data(), nullptr, buffers_.back()->bytes()};
  }

  atb::Tensor Cast(const atb::Tensor& tensor, aclDataType type) {
    atb::infer::ElewiseParam param;
    param.elewiseType = atb::infer::ElewiseParam::ELEWISE_CAST;
    param.outTensorType = type;
    return Run(param, {tensor});
  }

  aclrtStream stream_;
  atb::Context* context_ = nullptr;
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

std::vector<float> Noise(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return normal(random); });
  return values;
}

// The largest error of head 0 at one token, which sees the tokens from `first` to itself.
double ErrorAt(int64_t first, int64_t token, const std::vector<float>& q, const std::vector<float>& k,
               const std::vector<float>& v, const std::vector<float>& output) {
  const float* query = &q[token * kHeads * kHeadSize];
  std::vector<double> sums(kHeadSize);
  double total = 0;
  for (int64_t at = first * kKeyHeads * kHeadSize; at <= token * kKeyHeads * kHeadSize; at += kKeyHeads * kHeadSize) {
    const double weight = std::exp(std::inner_product(query, query + kHeadSize, &k[at], 0.0) / std::sqrt(kHeadSize));
    for (int64_t feature = 0; feature < kHeadSize; ++feature) sums[feature] += weight * v[at + feature];
    total += weight;
  }
  double error = 0;
  for (int64_t feature = 0; feature < kHeadSize; ++feature) {
    const double difference = std::abs(sums[feature] / total - output[token * kHeads * kHeadSize + feature]);
    if (!(difference <= error)) error = difference;
  }
  return error;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  const example::Session session;
  Runner runner(session.stream());

  std::vector<int32_t> lengths = {300, 45, 128};
  const int64_t tokens = std::accumulate(lengths.begin(), lengths.end(), 0);
  const int64_t longest = std::ranges::max(lengths);
  const std::vector<float> q = Noise(tokens * kHeads * kHeadSize, 1);
  const std::vector<float> k = Noise(tokens * kKeyHeads * kHeadSize, 2);
  const std::vector<float> v = Noise(tokens * kKeyHeads * kHeadSize, 3);
  // With float16 and the default kernel, the mask is added to the scores.
  std::vector<float> mask(longest * longest);
  for (int64_t index = 0; index < longest * longest; ++index) {
    if (index % longest > index / longest) mask[index] = -INFINITY;
  }

  atb::infer::SelfAttentionParam param;
  param.calcType = atb::infer::SelfAttentionParam::PA_ENCODER;
  param.maskType = atb::infer::SelfAttentionParam::MASK_TYPE_NORM;
  param.headNum = kHeads;
  param.kvHeadNum = kKeyHeads;
  param.qkScale = 1 / std::sqrt(static_cast<float>(kHeadSize));
  const atb::Tensor seqlen = {{ACL_INT32, ACL_FORMAT_ND, {{std::ssize(lengths)}, 1}},
                              nullptr,
                              lengths.data(),
                              lengths.size() * sizeof(int32_t)};
  const std::vector<float> output =
      runner.Download(runner.Run(param, {runner.UploadAsHalves(q, {{tokens, kHeads, kHeadSize}, 3}),
                                         runner.UploadAsHalves(k, {{tokens, kKeyHeads, kHeadSize}, 3}),
                                         runner.UploadAsHalves(v, {{tokens, kKeyHeads, kHeadSize}, 3}),
                                         runner.UploadAsHalves(mask, {{longest, longest}, 2}), seqlen}));

  bool accurate = true;
  int64_t first = 0;
  for (const int32_t length : lengths) {
    const double error = ErrorAt(first, first + length / 2, q, k, v, output);
    std::printf("prompt of %3d tokens: the middle token is within %.1e of float64\n", length, error);
    accurate = accurate && error < 2e-3;
    first += length;
  }
  return accurate ? EXIT_SUCCESS : EXIT_FAILURE;
}
