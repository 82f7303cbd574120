#include "support/sums.h"

#include <functional>
#include <numeric>

namespace foothill::test {

double RoundingErrorOf(aclDataType type) {
  return type == ACL_FLOAT ? 0x1p-24 : type == ACL_FLOAT16 ? 0x1p-11 : 0x1p-8;
}

double TermError(int cube_math_type) {
  return BoundedSum::kFloat32Error + (OnCuda() && cube_math_type > 0 ? 0x1p-9 : 0);
}

testing::AssertionResult HoldsSums(const DeviceTensor& output, const std::vector<BoundedSum>& sums) {
  const std::vector<double> actual = output.Read();
  if (actual.size() != sums.size()) return testing::AssertionFailure() << "the reference has another size";
  for (size_t index = 0; index < sums.size(); ++index) {
    const auto [value, slack] = sums[index];
    const double least_half = output.type() == ACL_FLOAT16 ? 0x1p-25 : 0;
    const double rounding =
        output.type() == ACL_INT8 ? 0.5 : RoundingErrorOf(output.type()) * (std::abs(value) + slack) + least_half;
    if (!(std::abs(actual[index] - value) <= slack + rounding)) {
      return testing::AssertionFailure() << "element " << index << " is " << actual[index] << ", expected " << value
                                         << " within " << slack + rounding;
    }
  }
  if (!output.GapsUntouched()) return testing::AssertionFailure() << "memory outside the output was written";
  return testing::AssertionSuccess();
}

Shape MatrixStrides(const Shape& shape, Random& random) {
  if (random.Chance(0.3)) return ScatteredStrides(shape, random);
  const bool transposed = shape.size() >= 2 && random.Chance(0.5);
  Shape stored = shape;
  if (transposed) std::iter_swap(stored.rbegin(), stored.rbegin() + 1);
  Shape strides(shape.size());
  std::exclusive_scan(stored.rbegin(), stored.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  if (transposed) std::iter_swap(strides.rbegin(), strides.rbegin() + 1);
  return strides;
}

DeviceTensor AnyMatrices(aclDataType type, const Shape& shape, Random& random) {
  const int64_t offset = random.Chance(0.3) ? random.Between(1, 3) : 0;
  return {type, shape, MatrixStrides(shape, random), offset};
}

}  // namespace foothill::test
