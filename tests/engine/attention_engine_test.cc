#include "engine/engine_reference.h"
#include "support/emulated_schedule.h"

namespace foothill::test {
namespace {

// `least_squared_norm` is that of the terms of a difference which may cancel.
void ExpectPlanesNear(const char* name, const Planes& actual, const std::vector<double>& expected, aclDataType type,
                      double least_squared_norm = 0) {
  const std::vector<double> values = actual.tensor.Read();
  double squared_error = 0;
  for (size_t index = 0; index < values.size(); ++index) squared_error += std::pow(values[index] - expected[index], 2);
  const double squared_norm = std::max(Dot(expected.data(), expected.data(), std::ssize(expected)), least_squared_norm);
  EXPECT_LE(std::sqrt(squared_error), AccuracyBound(type) * std::sqrt(squared_norm)) << name;
  EXPECT_TRUE(actual.tensor.GapsUntouched()) << name;
}

// The backward pass of a scene, from the reference's forward results.
class EngineGrads {
 public:
  EngineGrads(EngineScene& scene, Random& random)
      : scene_(scene),
        rows_(ReferenceRows(scene)),
        dout_(scene.Like(*scene.query, scene.type, scene.problem.value_size)),
        dlse_(scene.Like(*scene.query, ACL_FLOAT, 1)),
        dq_(scene.Like(*scene.query, scene.type, scene.problem.key_size)),
        dk_(scene.Like(*scene.key, scene.type, scene.problem.key_size)),
        dv_(scene.Like(*scene.key, scene.type, scene.problem.value_size)),
        dsink_(scene.Like(*scene.query, ACL_FLOAT, 1)) {
    const ReferenceOutputs forward(scene, rows_);
    scene.output->values = scene.output->tensor.Write(forward.output);
    scene.lse->tensor.Write(forward.lse);
    dout_.Fill([&] { return random.Normal(); });
    const bool with_lse = random.Chance(0.3);
    dlse_.Fill([&] { return with_lse ? random.Normal() : 0; });
    problem_.forward = scene.problem;
    problem_.output_grad = dout_.View();
    problem_.query_grad = dq_.View();
    problem_.key_grad = dk_.View();
    problem_.value_grad = dv_.View();
    if (with_lse) problem_.lse_grad = dlse_.View();
    if (scene.sinks) problem_.sink_grad = dsink_.View();
    if (scene.bias && random.Chance(0.7)) {
      Shape shape = scene.bias->tensor.shape();
      if (random.Chance(0.2)) shape[1] = scene.problem.heads;  // as for a bias that its owner has expanded
      problem_.bias_grad = dbias_.emplace(ACL_FLOAT, shape).View();
    }
    if (!scene.packed) problem_.key_rows = scene.key->tensor.shape()[2];
    if (scene.packed && !scene.problem.device_lengths.present()) problem_.spare_keys = 2;
  }

  // Returns all that was written.
  std::vector<std::vector<std::byte>> Run(int threads) {
    if (dbias_) dbias_->Fill([] { return 0; });
    RunOnTheBackend(problem_, threads);
    return {dq_.tensor.ReadStorage(), dk_.tensor.ReadStorage(), dv_.tensor.ReadStorage(), dsink_.tensor.ReadStorage(),
            dbias_ ? dbias_->tensor.ReadStorage() : std::vector<std::byte>()};
  }

  void ExpectAccurate() {
    for (Planes* grad : {&dq_, &dk_, &dv_, &dsink_}) std::ranges::fill(grad->values, 0);
    for (const ReferenceRow& row : rows_) AddRow(row);
    const AttentionProblem& problem = scene_.problem;
    const double of_features = uncancelled_ * problem.scale * problem.scale * static_cast<double>(problem.key_size);
    ExpectPlanesNear("dq", dq_, dq_.values, scene_.type, of_features);
    ExpectPlanesNear("dk", dk_, dk_.values, scene_.type, of_features);
    ExpectPlanesNear("dv", dv_, dv_.values, scene_.type);
    if (scene_.sinks) ExpectPlanesNear("dsink", dsink_, dsink_.values, scene_.type);
    if (dbias_) ExpectPlanesNear("dbias", *dbias_, dbias_->values, scene_.type, uncancelled_);
  }

 private:
  void AddRow(const ReferenceRow& row) {
    const AttentionProblem& problem = scene_.problem;
    const int64_t query_at = dq_.Index(row.sequence, row.head, row.token);
    const int64_t row_at = dlse_.Index(row.sequence, row.head, row.token);
    const double* dout = &dout_.At(row.sequence, row.head, row.token);
    const double delta =
        Dot(dout, &scene_.output->At(row.sequence, row.head, row.token), problem.value_size) - dlse_.values[row_at];
    dsink_.values[row_at] = -row.sink_weight * delta;
    for (const ReferenceWeight& weight : row.weights) {
      const double dweight = weight.kept * Dot(dout, &scene_.value->values[weight.value_at], problem.value_size);
      const double dscore = weight.softmax * (dweight - delta);
      if (dbias_) dbias_->values[dbias_->Index(row.sequence, row.head, row.query, weight.column)] += dscore;
      const double ddot = dscore * weight.cap_slope * problem.scale;
      for (int64_t feature = 0; feature < problem.key_size; ++feature) {
        dq_.values[query_at + feature] += ddot * scene_.key->values[weight.key_at + feature];
        dk_.values[weight.key_at + feature] += ddot * scene_.query->values[query_at + feature];
      }
      for (int64_t feature = 0; feature < problem.value_size; ++feature) {
        dv_.values[weight.value_at + feature] += weight.softmax * weight.kept * dout[feature];
      }
      uncancelled_ += std::pow(weight.softmax * weight.kept, 2) * static_cast<double>(problem.value_size);
    }
  }

  const EngineScene& scene_;
  const std::vector<ReferenceRow> rows_;
  Planes dout_, dlse_, dq_, dk_, dv_, dsink_;
  std::optional<Planes> dbias_;
  AttentionGradProblem problem_;
  double uncancelled_ = 0;  // the squared norm that dS would have if nothing cancelled in it
};

// FOOTHILL_TEST_SEED runs one case alone.
void ForEachEngineScene(uint64_t count, bool for_backward, const std::function<void(EngineScene&, Random&)>& body) {
  const Device device;
  const char* const only = std::getenv("FOOTHILL_TEST_SEED");  // NOLINT(concurrency-mt-unsafe)
  const uint64_t first = only != nullptr ? std::stoull(only) : 0;
  for (uint64_t seed = first; seed < (only != nullptr ? first + 1 : count) && !testing::Test::HasFailure(); ++seed) {
    Random random(seed);
    EngineScene scene(random, for_backward);
    SCOPED_TRACE("seed " + std::to_string(seed) + ":" + scene.features);
    body(scene, random);
  }
}

TEST(AttentionEngineOnEveryPath, ForwardMatchesTheReferenceWithAnyThreads) {
  ForEachEngineScene(30 * TestRounds(), false, [](const EngineScene& scene, Random& random) {
    RunOnTheBackend(scene.problem);
    const ReferenceOutputs expected(scene, ReferenceRows(scene));
    ExpectPlanesNear("output", *scene.output, expected.output, scene.type);
    const std::vector<double> lse = scene.lse->tensor.Read();
    for (size_t row = 0; row < lse.size(); ++row) {
      ASSERT_TRUE(lse[row] == expected.lse[row] ||
                  std::abs(lse[row] - expected.lse[row]) <= std::max(AccuracyBound(scene.type), 1e-5))
          << "row " << row << " has an LSE of " << lse[row] << ", expected " << expected.lse[row];
    }
    if (!random.Chance(0.25)) return;
    const std::vector<std::byte> first = scene.output->tensor.ReadStorage();
    RunOnTheBackend(scene.problem, /*threads=*/1);
    EXPECT_TRUE(scene.output->tensor.ReadStorage() == first);
  });
}

TEST(AttentionEngineOnEveryPath, BackwardMatchesTheReferenceWithAnyThreads) {
  ForEachEngineScene(20 * TestRounds(), true, [](EngineScene& scene, Random& random) {
    EngineGrads grads(scene, random);
    const auto first = grads.Run(/*threads=*/0);
    grads.ExpectAccurate();
    if (!random.Chance(0.25)) return;
    const EmulatedSchedule another(random.Between(1, 1000));
    EXPECT_TRUE(grads.Run(/*threads=*/1) == first);
  });
}

}  // namespace
}  // namespace foothill::test
