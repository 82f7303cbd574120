// Every copy, fill and index operator, against its recipe.
#include "support/copy_scene.h"
#include "support/device.h"

namespace foothill::test {

// For GoogleTest, which would print its bytes.
void PrintTo(const CopyRecipe& recipe, std::ostream* out) { *out << recipe.name; }

namespace {

class CopiesOnEveryPath : public DeviceTest, public testing::WithParamInterface<CopyRecipe> {};

TEST_P(CopiesOnEveryPath, AnyRankTypeAndLayout) {
  const CopyRecipe& recipe = GetParam();
  const bool converts = recipe.name == "aclnnCast";  // so it has a case for each pair of types
  for (uint64_t seed = 0; seed < (converts ? 200 : 18) * TestRounds() && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed * 100 + recipe.name.size());
    CheckRandomCopyCall(recipe, static_cast<aclDataType>(recipe.types[seed % recipe.types.size()]), random, stream);
  }
}

INSTANTIATE_TEST_SUITE_P(, CopiesOnEveryPath, testing::ValuesIn(CopyRecipes()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace foothill::test
