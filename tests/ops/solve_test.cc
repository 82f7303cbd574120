// The triangular solve, by multiplying its result back in float64.
#include <cmath>

#include "support/row_scene.h"

namespace foothill::test::solve {
namespace {

using RowsOfSolveOnEveryPath = DeviceTest;

Shape Joined(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

void CheckSolve(RowScene& scene, const Shape& drawn, int64_t order, int64_t columns) {
  Random& random = scene.random;
  const bool upper = random.Chance(0.5);
  const bool transposed = random.Chance(0.5);
  const bool unit = random.Chance(0.3);
  // Each dim of the batch is whole on at least one side.
  std::array sides = {drawn, drawn};
  for (size_t axis = 0; axis < drawn.size(); ++axis) {
    if (random.Chance(0.4)) sides[random.Between(0, 1)][axis] = 1;
  }
  if (Shape& side = sides[random.Between(0, 1)]; !side.empty() && side[0] == 1) side.erase(side.begin());

  // What must not be read is NaN.
  const auto used = [&](int64_t row, int64_t column) { return row == column ? !unit : (row < column) == upper; };
  RowTensor a = scene.Output(ACL_FLOAT, Joined(sides[0], order, order));
  Values entries(CountOf(a.shape()));
  for (int64_t index = 0; index < std::ssize(entries); ++index) {
    const int64_t row = index / order % order;
    const int64_t column = index % order;
    const double entry = row == column ? random.Uniform(1, 2) : random.Normal() / static_cast<double>(order);
    entries[index] = used(row, column) ? entry : NAN;
  }
  a.Set(entries);
  const RowTensor b = scene.Input(ACL_FLOAT, Joined(sides[1], order, columns));
  const bool in_place = sides[1] == drawn && random.Chance(0.5);
  std::optional<RowTensor> x = in_place ? scene.OutputLike(b) : scene.Output(ACL_FLOAT, Joined(drawn, order, columns));
  if (x->type() != ACL_FLOAT) x = scene.Output(ACL_FLOAT, b.shape());
  const RowTensor copy = scene.Output(ACL_FLOAT, Joined(drawn, order, order));
  ASSERT_OK(RUN_ROWS(scene, TriangularSolve, b, a, upper, transposed, unit, *x, copy));

  Expectations matrices;
  for (const int64_t index : BroadcastIndices(a.shape(), copy.shape())) matrices.push_back({a.values[index]});
  EXPECT_TRUE(Matches(copy, matrices));
  EXPECT_TRUE(x->GapsUntouched());
  const Values unknowns = x->Get();
  const std::vector<int64_t> in_b = BroadcastIndices(b.shape(), x->shape());
  for (int64_t index = 0; index < std::ssize(unknowns); ++index) {
    const int64_t system = index / columns / order;
    const int64_t row = index / columns % order;
    Expected product;
    for (int64_t inner = 0; inner < order; ++inner) {
      const auto [i, j] = transposed ? std::pair{inner, row} : std::pair{row, inner};
      const double entry = used(i, j) ? matrices[(system * order + i) * order + j].value : i == j ? 1 : 0;
      const double term = entry * unknowns[(system * order + inner) * columns + index % columns];
      product = {product.value + term, product.magnitude + std::abs(term)};
    }
    ASSERT_NEAR(product.value, b.values[in_b[index]], 2e-6 * product.magnitude) << "element " << index;
  }
}

TEST_F(RowsOfSolveOnEveryPath, AnyFormBatchAndLayout) {
  ForEachRowScene(40, stream, [](RowScene& scene) {
    Shape batch(scene.random.Between(0, scene.random.Chance(0.2) ? 6 : 2));
    for (int64_t& dim : batch) dim = scene.random.Chance(0.02) ? 0 : scene.random.Between(1, batch.size() > 2 ? 2 : 3);
    const int64_t order = scene.random.Between(0, 9);
    CheckSolve(scene, batch, order, scene.random.Between(0, 20));
  });
}

TEST_F(RowsOfSolveOnEveryPath, SeveralPanelsAndThreads) {
  ForEachRowScene(1, stream,
                  [](RowScene& scene) { CheckSolve(scene, {2}, 70, OnCuda() ? 5 : scene.random.Between(100, 140)); });
}

}  // namespace
}  // namespace foothill::test::solve
