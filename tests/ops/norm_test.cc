// Norms and softmax, against references in float64.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "support/row_scene.h"

namespace foothill::test::norm {
namespace {

using RowsOfNormOnEveryPath = DeviceTest;

struct Normalised {
  // Consecutive rows of `length`. Element i has the weights at weight_of(i).
  Normalised(const Values& x, int64_t rows, bool centres, double epsilon, const Values* scale, const Values* shift,
             const std::function<int64_t(int64_t)>& weight_of) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t length = std::ssize(x) / rows;
      const auto mean_of = [&](const auto& term) {
        double sum = 0;
        for (int64_t index = row * length; index < (row + 1) * length; ++index) sum += term(x[index]);
        return sum / static_cast<double>(length);
      };
      const double size = length > 0 ? mean_of([](double value) { return std::abs(value); }) : 0;
      const double mean = centres && length > 0 ? mean_of(std::identity()) : 0;
      const double rstd =
          1 / std::sqrt(mean_of([&](double value) { return (value - mean) * (value - mean); }) + epsilon);
      means.push_back({mean, size});
      rstds.push_back({rstd, rstd * (1 + size * rstd / 8)});
      for (int64_t index = row * length; index < (row + 1) * length; ++index) {
        const double factor = rstd * (scale != nullptr ? (*scale)[weight_of(index)] : 1);
        const double offset = shift != nullptr ? (*shift)[weight_of(index)] : 0;
        outputs.push_back(
            {(x[index] - mean) * factor + offset, (std::abs(x[index]) + size) * std::abs(factor) + std::abs(offset)});
      }
    }
  }

  Expectations outputs;
  Expectations means;
  Expectations rstds;
};

// The last few dims of a shape, and the shape of their statistics, with or without its dims of 1.
struct LastDims {
  LastDims(RowScene& scene, const Shape& shape)
      : dims(shape.begin() + scene.AnyAxis(shape).first, shape.end()),
        statistics(shape.begin(), shape.end() - std::ssize(dims)) {
    if (scene.random.Chance(0.5)) statistics.resize(shape.size(), 1);
  }

  int64_t operator()(int64_t index) const { return index % CountOf(dims); }

  Shape dims;
  Shape statistics;
};

using Maybe = std::optional<RowTensor>;

Maybe MaybeInput(RowScene& scene, const Shape& shape) {
  return scene.random.Chance(0.7) ? Maybe(scene.Input(scene.AnyFloat(), shape)) : std::nullopt;
}
aclTensor* HandleOf(const Maybe& tensor) { return tensor ? tensor->get() : nullptr; }
const Values* ValuesOf(const Maybe& tensor) { return tensor ? &tensor->values : nullptr; }

// A mean far from 0 shows a variance that is taken from the mean square.
RowTensor OffCentre(RowScene& scene, const Shape& shape) {
  const auto centre = scene.random.OneOf<double>({0, 1, 100});
  return scene.Input(scene.AnyFloat(), shape, [&] { return centre + scene.random.Normal(); });
}

void CheckRmsNorm(RowScene& scene, const Shape& shape) {
  const LastDims last(scene, shape);
  const RowTensor x = scene.Input(scene.AnyFloat(), shape);
  const RowTensor gamma = scene.Input(scene.AnyFloat(), last.dims);
  const RowTensor rstd = scene.Output(ACL_FLOAT, last.statistics);
  const auto epsilon = scene.random.OneOf({1e-6, 0.1});
  Values normalised = x.values;
  Maybe y = scene.OutputLike(x);
  if (scene.random.Chance(0.5)) {
    ASSERT_OK(RUN_ROWS(scene, RmsNorm, x, gamma, epsilon, *y, rstd));
  } else {
    const RowTensor addend = scene.Input(x.type(), shape);
    Maybe sum = scene.OutputLike(addend);
    if (sum->type() != x.type()) sum = scene.Output(x.type(), shape);
    ASSERT_OK(RUN_ROWS(scene, AddRmsNorm, x, addend, gamma, epsilon, *y, rstd, *sum));
    Expectations sums;
    for (size_t index = 0; index < normalised.size(); ++index) {
      normalised[index] = RoundTo(x.type(), RoundTo(ACL_FLOAT, x.values[index] + addend.values[index]));
      sums.push_back({normalised[index]});
    }
    EXPECT_TRUE(Matches(*sum, sums));
  }
  const Normalised expected(normalised, CountOf(last.statistics), false, epsilon, &gamma.values, nullptr, last);
  EXPECT_TRUE(Matches(*y, expected.outputs));
  EXPECT_TRUE(Matches(rstd, expected.rstds));
}

void CheckLayerNorm(RowScene& scene, const Shape& shape) {
  const LastDims last(scene, shape);
  const RowTensor x = OffCentre(scene, shape);
  const Maybe weight = MaybeInput(scene, last.dims);
  const Maybe bias = MaybeInput(scene, last.dims);
  const RowTensor out = scene.OutputLike(x);
  const RowTensor mean = scene.Output(scene.AnyFloat(), last.statistics);
  const RowTensor rstd = scene.Output(scene.AnyFloat(), last.statistics);
  const auto dims = IntArray(last.dims);
  const Normalised expected(x.values, CountOf(last.statistics), true, 1e-3, ValuesOf(weight), ValuesOf(bias), last);
  if (scene.random.Chance(0.3)) {
    ASSERT_OK(RUN_ROWS(scene, LayerNormWithImplMode, x, dims, HandleOf(weight), HandleOf(bias), 1e-3, out, nullptr,
                       nullptr, 1));
  } else {
    ASSERT_OK(RUN_ROWS(scene, LayerNorm, x, dims, HandleOf(weight), HandleOf(bias), 1e-3, out, mean, rstd));
    EXPECT_TRUE(Matches(mean, expected.means));
    EXPECT_TRUE(Matches(rstd, expected.rstds));
  }
  EXPECT_TRUE(Matches(out, expected.outputs));
}

void CheckGroupNorm(RowScene& scene, const Shape& given) {
  Shape shape = given;
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  const int64_t groups = shape[1] == 0           ? 1
                         : CountOf(shape) > 5000 ? 1 + (shape[1] + 1) % 2
                                                 : scene.random.Between(1, 3);
  if (shape[1] % groups != 0) shape[1] *= groups;
  const int64_t pixels = CountOf({shape.begin() + 2, shape.end()});
  const RowTensor x = OffCentre(scene, shape);
  const Maybe gamma = MaybeInput(scene, {shape[1]});
  const Maybe beta = MaybeInput(scene, {shape[1]});
  const RowTensor out = scene.OutputLike(x);
  const RowTensor mean = scene.Output(scene.AnyFloat(), {shape[0], groups});
  const RowTensor rstd = scene.Output(scene.AnyFloat(), {shape[0], groups});
  ASSERT_OK(RUN_ROWS(scene, GroupNorm, x, HandleOf(gamma), HandleOf(beta), shape[0], shape[1], pixels, groups, 1e-3,
                     out, mean, rstd));
  const Normalised expected(x.values, shape[0] * groups, true, 1e-3, ValuesOf(gamma), ValuesOf(beta),
                            [&](int64_t index) { return index / pixels % shape[1]; });
  EXPECT_TRUE(Matches(out, expected.outputs));
  EXPECT_TRUE(Matches(mean, expected.means));
  EXPECT_TRUE(Matches(rstd, expected.rstds));
}

// An error in a logarithm is a relative one in its exponential.
Expected Exponential(const Expected& log) {
  return {std::exp(log.value), std::isinf(log.value) ? 0 : std::exp(log.value) * log.magnitude + 1e-30};
}

Expectations LogSoftmaxOf(const RowTensor& x, int64_t axis) {
  std::vector<bool> along(x.shape().size() + 1);
  along[axis] = true;
  Expectations logs(x.values.size());
  for (const auto& row : IndicesByRow(x.shape(), along)) {
    double greatest = -INFINITY;
    double sum = 0;
    for (const int64_t index : row) greatest = std::max(greatest, x.values[index]);
    for (const int64_t index : row) sum += std::exp(x.values[index] - greatest);
    for (const int64_t index : row) {
      const double log = x.values[index] - greatest - std::log(sum);
      logs[index] = {log, 1 + std::abs(log) / 4};
    }
  }
  return logs;
}

void CheckSoftmax(RowScene& scene, const Shape& shape) {
  const auto [axis, dim] = scene.AnyAxis(shape);
  const auto spread = scene.random.OneOf<double>({1, 5, 60});
  const auto centre = scene.random.OneOf<double>({0, 0, 1000, -1000});
  const auto special = scene.random.OneOf<double>({0, 0, -INFINITY, -INFINITY, INFINITY, NAN});
  const RowTensor x = scene.Input(scene.AnyFloat(), shape, [&] {
    return centre + spread * scene.random.Normal() + (scene.random.Chance(special < 0 ? 0.4 : 0.01) ? special : 0);
  });
  const RowTensor out = scene.OutputLike(x);
  Expectations expected = LogSoftmaxOf(x, axis);
  if (scene.random.Chance(0.4)) {
    ASSERT_OK(RUN_ROWS(scene, LogSoftmax, x, dim, out));
  } else {
    ASSERT_OK(RUN_ROWS(scene, Softmax, x, dim, out));
    std::ranges::transform(expected, expected.begin(), Exponential);
  }
  EXPECT_TRUE(Matches(out, expected));
}

void CheckCrossEntropy(RowScene& scene, const Shape& given) {
  const Shape shape = {CountOf({given.begin(), given.end() - 1}), given.back()};
  const RowTensor features = scene.Input(scene.AnyFloat(), shape, [&] { return 4 * scene.random.Normal(); });
  const RowTensor labels = scene.Input(scene.AnyFloat(), shape, [&] { return scene.random.Uniform(0, 0.1); });
  const RowTensor loss = scene.Output(scene.AnyFloat(), {shape[0]});
  const RowTensor backprop = scene.OutputLike(scene.random.Chance(0.5) ? features : labels);
  ASSERT_OK(RUN_ROWS(scene, SoftmaxCrossEntropyWithLogits, features, labels, loss, backprop));
  Expectations losses(shape[0]);
  Expectations gradients;
  for (const Expected& log : LogSoftmaxOf(features, 1)) {
    const double label = labels.values[gradients.size()];
    Expected& sum = losses[gradients.size() / shape[1]];
    sum = {sum.value - label * log.value, sum.magnitude + label * (1 - log.value)};
    gradients.push_back({Exponential(log).value - label, Exponential(log).magnitude + label});
  }
  EXPECT_TRUE(Matches(loss, losses));
  EXPECT_TRUE(Matches(backprop, gradients));
}

constexpr std::array kChecks = {CheckRmsNorm, CheckLayerNorm, CheckGroupNorm, CheckSoftmax, CheckCrossEntropy};

TEST_F(RowsOfNormOnEveryPath, AnyRankTypeAndLayout) {
  for (const auto check : kChecks) {
    ForEachRowScene(40, stream, [&](RowScene& scene) { check(scene, scene.AnyShape(check == CheckSoftmax ? 0 : 1)); });
  }
}

// Several pieces and threads.
TEST_F(RowsOfNormOnEveryPath, LargeTensors) {
  const std::array<Shape, 4> shapes = {{{66001}, {2, 2, 9008}, {40, 1100}, {65536 + 32}}};
  for (const auto check : kChecks) {
    size_t next = 0;
    ForEachRowScene(OnCuda() ? 3 : 1, stream, [&](RowScene& scene) { check(scene, shapes[next++ % shapes.size()]); });
  }
}

TEST_F(RowsOfNormOnEveryPath, GroupsOfChannelsWithManyPixels) {
  ForEachRowScene(6, stream, [](RowScene& scene) {
    CheckGroupNorm(scene, {2, 4, scene.random.OneOf({1, 3}), scene.random.OneOf({128, 131})});
  });
}

TEST_F(RowsOfNormOnEveryPath, ALongRowMayStartWithNothingButMaskedElements) {
  RowScene scene(0, stream);
  int64_t index = 0;
  const RowTensor x = scene.Input(ACL_FLOAT, {66000}, [&] { return index++ < 65998 ? -INFINITY : -5000.0; });
  ASSERT_OK(RUN_ROWS(scene, Softmax, x, 0, x));
  Expectations expected(66000);
  expected[65998] = expected[65999] = {0.5, 1};
  EXPECT_TRUE(Matches(x, expected));
}

// As llama.cpp gives them: with a byte for each value.
TEST_F(RowsOfNormOnEveryPath, StatisticsMayOverlapAndBeMisaligned) {
  RowScene scene(1, stream);
  const RowTensor x = scene.Input(ACL_FLOAT, {1, 6, 20});
  const RowTensor out = scene.Output(ACL_FLOAT, x.shape());
  const DeviceTensor room(ACL_UINT8, {3 + 3 * 4});
  const DeviceTensor mean(ACL_FLOAT, {1, 3});
  const DeviceTensor rstd(ACL_FLOAT, {1, 3});
  ASSERT_OK(aclSetRawTensorAddr(mean.get(), room.storage()));
  ASSERT_OK(aclSetRawTensorAddr(rstd.get(), static_cast<std::byte*>(room.storage()) + 3));
  ASSERT_OK(RUN_ROWS(scene, GroupNorm, x, nullptr, nullptr, 1, 6, 20, 3, 1e-5, out, mean, rstd));
  const Normalised expected(x.values, 3, true, 1e-5, nullptr, nullptr, nullptr);
  EXPECT_TRUE(Matches(out, expected.outputs));
  EXPECT_NEAR(Decode(&room.ReadStorage()[11], ACL_FLOAT), expected.rstds[2].value, 1e-5);
}

// Past the caches, where the second row starts off a vector's alignment.
TEST_F(RowsOfNormOnEveryPath, AStreamedOutput) {
  if (OnCuda()) GTEST_SKIP() << "only the CPU streams";
  RowScene scene(2, stream);
  constexpr int64_t kLength = 4096;
  for (const auto& [type, rows] : {std::pair{ACL_FLOAT, 1024}, {ACL_BF16, 2048}}) {
    RowTensor row(ACL_FLOAT, {kLength}, {}, 0);
    row.Set(scene.Input(ACL_FLOAT, {kLength}).values);
    const DeviceTensor x(ACL_FLOAT, {rows, kLength}, {0, 1});
    ASSERT_OK(aclSetRawTensorAddr(x.get(), row.storage()));
    const DeviceTensor out(type, {rows, kLength}, {kLength + 8, 1});
    ASSERT_OK(RUN_ROWS(scene, LogSoftmax, x, 1, out));
    const std::vector<std::byte> bytes = out.ReadStorage();
    const size_t size = aclDataTypeSize(type);
    for (int64_t index = 1; index < rows; ++index) {
      ASSERT_EQ(std::memcmp(bytes.data(), &bytes[index * (kLength + 8) * size], kLength * size), 0) << index;
    }
    const RowTensor first(type, {kLength}, {}, 0);
    ASSERT_OK(aclrtMemcpy(first.storage(), kLength * size, bytes.data(), kLength * size, ACL_MEMCPY_HOST_TO_DEVICE));
    EXPECT_TRUE(Matches(first, LogSoftmaxOf(row, 0)));
  }
}

}  // namespace
}  // namespace foothill::test::norm
