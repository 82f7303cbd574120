#include <gmock/gmock.h>

#include "backend/cpu/cpu_backend.h"

namespace foothill {
namespace {

TEST(ScoreModifiers, TheBackwardPassRefusesEachInPhaseOne) {
  const Factors given{SlotAddress(0)};
  const auto prepare = [](const ScoreModifiers& modifiers) {
    AttentionGradProblem problem;
    problem.forward.input_type = DType::kFloat32;
    problem.forward.modifiers = modifiers;
    return cpu::GetBackend().Prepare(problem);
  };
  EXPECT_NO_THROW(prepare({}));
  EXPECT_THROW(prepare({given, {}}), Error);
  EXPECT_THROW(prepare({{}, given}), Error);
  EXPECT_THROW(prepare({{}, {}, 0, {PositionBias::Distance::kLinear, given}}), Error);
}

}  // namespace
}  // namespace foothill
