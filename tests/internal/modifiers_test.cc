#include <gmock/gmock.h>

#include <functional>

#include "backend/cpu/cpu_backend.h"

namespace foothill {
namespace {

auto IsRefusedFor(const char* cause) { return testing::ThrowsMessage<Error>(testing::HasSubstr(cause)); }

TEST(ScoreModifiers, TheBackwardPassRefusesWhatHasNoGradientInPhaseOne) {
  const auto preparing = [](const std::function<void(AttentionProblem&)>& change) {
    AttentionGradProblem problem;
    problem.forward.input_type = problem.forward.output_type = DType::kFloat32;
    change(problem.forward);
    return [problem] { cpu::GetBackend().Prepare(problem); };
  };
  const Factors given{SlotAddress(0)};
  using Distance = PositionBias::Distance;
  EXPECT_NO_THROW(preparing([&](auto& it) { it.modifiers = {{}, {}, 30, {Distance::kAbsolute, given}}; })());
  EXPECT_THAT(preparing([&](auto& it) { it.modifiers.row_scales = given; }), IsRefusedFor("logN"));
  EXPECT_THAT(preparing([&](auto& it) { it.modifiers.head_scales = given; }), IsRefusedFor("factors"));
  for (const Distance distance : {Distance::kLinear, Distance::kSqrt, Distance::kNegated}) {
    EXPECT_THAT(preparing([&](auto& it) { it.modifiers.position_bias = {distance, given}; }), IsRefusedFor("ALiBi"));
  }
  EXPECT_THAT(preparing([](auto& it) { it.pages.size = 16; }), IsRefusedFor("paged"));
  EXPECT_THAT(preparing([](auto& it) { it.input_type = DType::kInt8; }), IsRefusedFor("int8"));
  EXPECT_THAT(preparing([](auto& it) { it.output_type = DType::kFloat16; }), IsRefusedFor("another type"));
  EXPECT_THAT(preparing([](auto& it) { it.mask = {{}, DType::kFloat32, TokenMask::Meaning::kBias}; }),
              IsRefusedFor("additive token mask"));
  EXPECT_THAT(preparing([&](auto& it) { it.device_lengths.queries = given.data; }), IsRefusedFor("device_lengths"));
}

TEST(ScoreModifiers, TheCpuRefusesDeviceLengthsInPhaseOne) {
  AttentionProblem problem;
  problem.input_type = problem.output_type = DType::kFloat32;
  problem.device_lengths.queries = problem.device_lengths.keys = SlotAddress(0);
  EXPECT_THAT([&] { cpu::GetBackend().Prepare(problem); }, IsRefusedFor("device_lengths"));
}

}  // namespace
}  // namespace foothill
