// A call that a recipe makes, on tensors with random strides.
#pragma once

#include "support/copy_recipes.h"
#include "support/numbers.h"

namespace foothill::test {

// Runs it, and checks every element of the output and the gaps between them.
void CheckRandomCopyCall(const CopyRecipe& recipe, aclDataType type, Random& random, aclrtStream stream);

// Whether the first phase takes this type.
bool PlansCopyCall(const CopyRecipe& recipe, aclDataType type);

}  // namespace foothill::test
