// Gates and rotary position embedding, against references in float64.
#include <cmath>
#include <numbers>

#include "support/row_scene.h"

namespace foothill::test::gated {
namespace {

using RowsOfGatedOnEveryPath = DeviceTest;

// 0 and 1 are the two forms of GELU, and 2 is SiLU.
double Activation(int64_t form, double x) {
  if (form == 2) return x / (1 + std::exp(-x));
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x / 2 * (1 + (form == 0 ? std::erf(x / std::numbers::sqrt2) : std::tanh(inner)));
}

void CheckGate(RowScene& scene, const Shape& shape) {
  const auto [axis, dim] = scene.AnyAxis(shape);
  Shape doubled = shape;
  doubled[axis] *= 2;
  const RowTensor x = scene.Input(scene.AnyFloat(), doubled, [&] { return 3 * scene.random.Normal(); });
  const RowTensor out = scene.Output(scene.AnyFloat(), shape);
  const RowTensor gelu = scene.Output(scene.AnyFloat(), shape);
  const int64_t form = scene.random.Between(0, 2);
  const bool left = form == 2 || scene.random.Chance(0.5);

  const int64_t half = CountOf({shape.begin() + axis, shape.end()});
  Expectations products;
  Expectations activations;
  for (int64_t index = 0; index < CountOf(shape); ++index) {
    const int64_t first = index + index / half * half;
    const double gate = x.values[left ? first : first + half];
    const double value = x.values[left ? first + half : first];
    const double activated = Activation(form, gate);
    activations.push_back({activated, std::abs(activated) + std::abs(gate) / 16});
    products.push_back({activated * value, activations.back().magnitude * std::abs(value)});
  }
  if (form == 2) {
    ASSERT_OK(RUN_ROWS(scene, SwiGlu, x, dim, out));
  } else {
    ASSERT_OK(RUN_ROWS(scene, GeGluV3, x, dim, form, left, out, gelu));
    EXPECT_TRUE(Matches(gelu, activations));
  }
  EXPECT_TRUE(Matches(out, products));
}

// What multiplies the cosine and the sine at place i of a row.
std::pair<double, double> RotatedTerms(int64_t mode, const double* x, int64_t length, int64_t i) {
  const int64_t half = length / 2;
  const int64_t quarter = length / 4;
  switch (mode) {
    case 0: return {x[i], i < half ? -x[i + half] : x[i - half]};
    case 1: return {x[i], i % 2 == 0 ? -x[i + 1] : x[i - 1]};
    case 2: return {x[i], i / quarter % 2 == 0 ? -x[i + quarter] : x[i - quarter]};
    default: return i < half ? std::pair{x[2 * i], -x[2 * i + 1]} : std::pair{x[2 * (i - half) + 1], x[2 * (i - half)]};
  }
}

void CheckRotary(RowScene& scene, Shape shape) {
  const int64_t mode = scene.random.Between(0, 3);
  const int64_t length = shape.back() *= mode == 2 ? 4 : 2;
  const auto angles = [&] {
    Shape own(shape.begin() + (scene.random.Chance(0.8) ? 0 : scene.AnyAxis(shape).first), shape.end());
    for (size_t axis = 0; axis + 1 < own.size(); ++axis) own[axis] = scene.random.Chance(0.5) ? 1 : own[axis];
    return scene.Input(scene.AnyFloat(), own);
  };
  const RowTensor x = scene.Input(scene.AnyFloat(), shape);
  const RowTensor cos = angles();
  const RowTensor sin = angles();
  const RowTensor out = scene.OutputLike(x);
  ASSERT_OK(RUN_ROWS(scene, RotaryPositionEmbedding, x, cos, sin, mode, out));
  const std::vector<int64_t> in_cos = BroadcastIndices(cos.shape(), shape);
  const std::vector<int64_t> in_sin = BroadcastIndices(sin.shape(), shape);
  Expectations expected;
  for (int64_t index = 0; index < CountOf(shape); ++index) {
    auto [straight, crossed] = RotatedTerms(mode, &x.values[index - index % length], length, index % length);
    straight *= cos.values[in_cos[index]];
    crossed *= sin.values[in_sin[index]];
    expected.push_back({straight + crossed, (std::abs(straight) + std::abs(crossed)) / 4});
  }
  EXPECT_TRUE(Matches(out, expected)) << "mode " << mode;
}

TEST_F(RowsOfGatedOnEveryPath, GatesOfAnyRankTypeAndLayout) {
  ForEachRowScene(50, stream, [](RowScene& scene) { CheckGate(scene, scene.AnyShape(1)); });
}

TEST_F(RowsOfGatedOnEveryPath, RotationsOfAnyRankTypeAndLayout) {
  ForEachRowScene(60, stream, [](RowScene& scene) { CheckRotary(scene, scene.AnyShape(1)); });
}

TEST_F(RowsOfGatedOnEveryPath, SeveralPiecesAndThreads) {
  ForEachRowScene(1, stream, [](RowScene& scene) {
    CheckGate(scene, {9, scene.random.OneOf({4099, 4112})});
    CheckRotary(scene, {2, 33, 9, 32});
  });
}

}  // namespace
}  // namespace foothill::test::gated
