// A random call of an elementwise operator, checked against its reference.
#pragma once

#include "support/elementwise_doors.h"
#include "support/tensor.h"

namespace foothill::test {

// Draws the types, the layouts, the values, and which inputs broadcast to `shape`. With `dense`, every tensor is
// row-major, and all have one type.
void CheckRandomElementwiseCall(const ElementwiseDoors& doors, const Shape& shape, bool dense, Random& random,
                                aclrtStream stream);

}  // namespace foothill::test
