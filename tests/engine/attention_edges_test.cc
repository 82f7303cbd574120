// Values that the random scenes never draw. Each case has an answer that needs no reference.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "engine/engine_scene.h"

namespace foothill::test {
namespace {

using testing::Each;

auto IsFiniteNumber() {
  return testing::Truly([](double value) { return std::isfinite(value); });
}

// One head of one sequence, with normal inputs.
class AttentionEdgesOnEveryPath : public testing::TestWithParam<aclDataType> {
 protected:
  static constexpr int64_t kQueries = 128;
  static constexpr int64_t kKeys = 385;
  static constexpr int64_t kSize = 32;

  AttentionEdgesOnEveryPath() {
    for (Planes* input : {&query_, &key_, &value_, &dout_}) input->Fill([&] { return random_.Normal(); });
    forward_.input_type = forward_.output_type = static_cast<DType>(GetParam());
    forward_.heads = forward_.kv_heads = 1;
    forward_.key_size = forward_.value_size = kSize;
    forward_.scale = 0.2F;
    forward_.sequences = {{.queries = kQueries, .keys = kKeys}};
    forward_.query = query_.View();
    forward_.key = key_.View();
    forward_.value = value_.View();
    forward_.output = output_.View();
    forward_.lse = lse_.View();
    problem_.output_grad = dout_.View();
    problem_.query_grad = dq_.View();
    problem_.key_grad = dk_.View();
    problem_.value_grad = dv_.View();
  }

  static Planes Rows(int64_t count) { return {GetParam(), {1, 1, count, kSize}}; }

  static void SetRow(Planes& planes, int64_t row, double value) {
    std::fill_n(&planes.values[row * kSize], kSize, value);
    planes.Upload();
  }

  void SetBias(const std::function<double(int64_t query, int64_t key)>& at) {
    bias_.Fill([&, index = int64_t{-1}]() mutable {
      ++index;
      return at(index / kKeys, index % kKeys);
    });
    forward_.modifiers.bias = {bias_.View(), DType::kFloat32, TokenMask::Meaning::kBias, TokenMask::kGroup};
  }

  std::vector<double> Forward() {
    RunOnTheBackend(forward_);
    return output_.tensor.Read();
  }

  static void ExpectNear(const std::vector<double>& actual, const std::vector<double>& expected) {
    double error = 0;
    double norm = 0;
    for (size_t index = 0; index < expected.size(); ++index) {
      error += std::pow(actual[index] - expected[index], 2);
      norm += std::pow(expected[index], 2);
    }
    EXPECT_LE(std::sqrt(error), AccuracyBound(GetParam()) * std::sqrt(norm));
  }

  // For all queries.
  std::vector<double> MeanOfValues(int64_t first, int64_t end) const {
    std::vector<double> means(kQueries * kSize);
    for (int64_t index = 0; index < kQueries * kSize; ++index) {
      for (int64_t key = first; key < end; ++key) means[index] += value_.At(0, 0, key, index % kSize);
      means[index] /= static_cast<double>(end - first);
    }
    return means;
  }

  const Device device_;
  Random random_{1};
  Planes query_ = Rows(kQueries), output_ = Rows(kQueries), dout_ = Rows(kQueries), dq_ = Rows(kQueries);
  Planes key_ = Rows(kKeys), value_ = Rows(kKeys), dk_ = Rows(kKeys), dv_ = Rows(kKeys);
  Planes lse_{ACL_FLOAT, {1, 1, kQueries, 1}};
  Planes bias_{ACL_FLOAT, {1, 1, kQueries, kKeys}};
  AttentionGradProblem problem_;
  AttentionProblem& forward_ = problem_.forward;
};

TEST_P(AttentionEdgesOnEveryPath, ARowThatSeesOnlyItsSinkSpoilsNoGradient) {
  const DeviceArray<float> sink(std::vector{1.7F});
  Planes dsink(ACL_FLOAT, {1, 1, kQueries, 1});
  forward_.sinks = {reinterpret_cast<std::byte*>(sink.at())};
  problem_.sink_grad = dsink.View();
  SetBias([](int64_t query, int64_t) { return query == 5 ? -INFINITY : 0; });
  SetRow(query_, 5, NAN);
  SetRow(dout_, 5, NAN);
  EXPECT_THAT(Forward(), Each(IsFiniteNumber()));
  EXPECT_EQ(lse_.tensor.Read()[5], 1.7F);
  RunOnTheBackend(problem_);
  for (const Planes* grad : {&dq_, &dk_, &dv_, &dsink}) EXPECT_THAT(grad->tensor.Read(), Each(IsFiniteNumber()));
  EXPECT_EQ(dsink.tensor.Read()[5], 0);
}

// As in the masks that transformers makes.
TEST_P(AttentionEdgesOnEveryPath, TheLowestBiasCountsOnlyInARowThatHasNoOther) {
  for (const double lowest : {double{std::numeric_limits<float>::lowest()}, -1e30}) {
    SetBias([&](int64_t, int64_t) { return lowest; });
    ExpectNear(Forward(), MeanOfValues(0, kKeys));
    RunOnTheBackend(problem_);
    for (const Planes* grad : {&dq_, &dk_, &dv_}) EXPECT_THAT(grad->tensor.Read(), Each(IsFiniteNumber()));
    SetBias([&](int64_t, int64_t key) { return key == 200 ? 0 : lowest; });
    ExpectNear(Forward(), MeanOfValues(200, 201));
  }
}

TEST_P(AttentionEdgesOnEveryPath, ABiasFarAboveTheScoresSoFarTakesAllWeight) {
  SetBias([](int64_t, int64_t key) { return key == 300 ? 500 : 0; });
  ExpectNear(Forward(), MeanOfValues(300, 301));
}

TEST_P(AttentionEdgesOnEveryPath, AHugeCapChangesNothingAndATinyOneEverything) {
  const std::vector<double> plain = Forward();
  forward_.modifiers.soft_cap = 1e9F;
  ExpectNear(Forward(), plain);
  forward_.modifiers.soft_cap = 1e-9F;
  ExpectNear(Forward(), MeanOfValues(0, kKeys));
}

TEST_P(AttentionEdgesOnEveryPath, ACapKeepsNanAndAnInfiniteQueryFromTheKeysThatItDoesNotSee) {
  forward_.modifiers.soft_cap = 5;
  forward_.band.after = 0;
  SetRow(query_, 3, NAN);
  query_.values[9 * kSize] = INFINITY;
  query_.Upload();
  EXPECT_TRUE(std::isnan(Forward()[3 * kSize]));
  RunOnTheBackend(problem_);
  const std::vector<double> dk = dk_.tensor.Read();
  EXPECT_THAT(std::vector(dk.begin() + 10 * kSize, dk.end()), Each(IsFiniteNumber()));
}

TEST_P(AttentionEdgesOnEveryPath, DropoutMayKeepAllOrNothing) {
  const std::vector<double> plain = Forward();
  const DeviceArray<uint64_t> seed(std::vector<uint64_t>{7});
  forward_.dropout = {reinterpret_cast<std::byte*>(seed.at()), 0, 1};
  EXPECT_EQ(Forward(), plain);
  forward_.dropout.threshold = Dropout::kOutcomes;
  EXPECT_THAT(Forward(), Each(0));
  RunOnTheBackend(problem_);
  for (const Planes* grad : {&dq_, &dk_, &dv_}) EXPECT_THAT(grad->tensor.Read(), Each(0));
}

// The first 64 queries see an odd number of keys, so their last one shares a bfloat16 cell with the next.
TEST_P(AttentionEdgesOnEveryPath, ANanValueReachesNoEarlierQuery) {
  forward_.band = {.after = 0, .bottom_right = true};
  SetRow(value_, kKeys - 64, NAN);
  RunOnTheBackend(forward_, /*threads=*/1);
  const std::vector<double> output = output_.tensor.Read();
  EXPECT_THAT(std::vector(output.begin(), output.begin() + 64 * kSize), Each(IsFiniteNumber()));
  EXPECT_TRUE(std::isnan(output[64 * kSize]));
}

INSTANTIATE_TEST_SUITE_P(Types, AttentionEdgesOnEveryPath, testing::Values(ACL_BF16, ACL_FLOAT));

}  // namespace
}  // namespace foothill::test
