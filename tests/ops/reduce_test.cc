// Reductions, running sums and sorting, against references in float64.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/row_scene.h"

namespace foothill::test::reduce {
namespace {

using RowsOfReduceOnEveryPath = DeviceTest;

bool HoldsFloats(aclDataType type) { return type == ACL_FLOAT || type == ACL_FLOAT16 || type == ACL_BF16; }

// Some of a shape's dims, or with `single` one, and the rows that they make.
struct Reduced {
  Reduced(RowScene& scene, const Shape& shape, bool single) : keeps(scene.random.Chance(0.5)) {
    std::vector<bool> along(std::max<size_t>(shape.size(), 1));
    for (int64_t tries = single ? 1 : scene.random.Between(0, 3); tries > 0; --tries) {
      const auto [axis, dim] = scene.AnyAxis(shape);
      if (!along[axis]) dims.push_back(dim);
      along[axis] = true;
    }
    if (dims.empty()) along.flip();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (keeps || !along[axis]) result.push_back(along[axis] ? 1 : shape[axis]);
      has_empty_dim = has_empty_dim || (along[axis] && shape[axis] == 0);
    }
    rows = IndicesByRow(shape, along);
  }

  bool keeps;
  bool has_empty_dim = false;
  Shape dims;
  Shape result;
  std::vector<std::vector<int64_t>> rows;
};

// What a sum of this type makes of the next value.
void AddAs(aclDataType type, double value, Expected& sum) {
  if (HoldsFloats(type)) {
    sum = {sum.value + value, sum.magnitude + std::abs(value) / 8};  // only the conversion to float32 errs
  } else if (type == ACL_BOOL) {
    sum.value = sum.value != 0 || value != 0 ? 1 : 0;
  } else {
    sum.value += std::trunc(value);
    const double range = std::ldexp(1, 8 * static_cast<int>(aclDataTypeSize(type)));
    sum.value -= range * std::floor(sum.value / range + (type == ACL_UINT8 ? 0 : 0.5));
  }
}

void CheckSum(RowScene& scene, const Shape& shape) {
  const auto any_type = [&] { return scene.random.Chance(0.1) ? ACL_BOOL : scene.AnyNumber(); };
  const RowTensor self = scene.Input(any_type(), shape);
  const Reduced reduced(scene, shape, false);
  const RowTensor out = scene.Output(scene.random.Chance(0.5) ? self.type() : any_type(), reduced.result);
  ASSERT_OK(RUN_ROWS(scene, ReduceSum, self, IntArray(reduced.dims), reduced.keeps, out.type(), out));
  Expectations sums;
  for (const auto& row : reduced.rows) {
    Expected& sum = sums.emplace_back();
    for (const int64_t index : row) {
      AddAs(out.type(), self.type() == ACL_BOOL ? std::min(self.values[index], 1.0) : self.values[index], sum);
    }
  }
  EXPECT_TRUE(Matches(out, sums));
}

void CheckMeanAndNorm(RowScene& scene, const Shape& shape) {
  const bool special = scene.random.Chance(0.3);
  const RowTensor self = scene.Input(scene.AnyFloat(), shape, [&] {
    return special && scene.random.Chance(0.05) ? scene.random.OneOf<double>({0, NAN, INFINITY})
                                                : scene.random.Normal();
  });
  const Reduced reduced(scene, shape, false);
  auto power = scene.random.OneOf<double>({2, 2, 1, 0, 3, 0.5, -1.5, INFINITY, -INFINITY});
  Expectations means;
  Expectations norms;
  for (const auto& row : reduced.rows) {
    double sum = 0;
    double powers = 0;
    Values sizes;
    for (const int64_t index : row) {
      sum += self.values[index];
      sizes.push_back(std::abs(self.values[index]));
      powers += power == 0 ? static_cast<double>(sizes.back() != 0) : std::pow(sizes.back(), power);
    }
    means.push_back({sum / static_cast<double>(row.size()), 1e-6});
    double norm = power == 0 ? powers : std::pow(powers, 1 / power);
    if (std::isinf(power) && !row.empty()) {
      norm = std::isnan(powers) ? NAN : power > 0 ? std::ranges::max(sizes) : std::ranges::min(sizes);
    }
    norms.push_back({norm, norm / 8});
    means.back().magnitude += std::abs(means.back().value) / 8;
  }

  const RowTensor mean = scene.Output(scene.AnyFloat(), reduced.result);
  ASSERT_OK(RUN_ROWS(scene, Mean, self, IntArray(reduced.dims), reduced.keeps, mean.type(), mean));
  EXPECT_TRUE(Matches(mean, means));

  const RowTensor norm = scene.Output(scene.AnyFloat(), reduced.result);
  const std::shared_ptr<aclScalar> scalar(aclCreateScalar(&power, ACL_DOUBLE), aclDestroyScalar);
  const int status = RUN_ROWS(scene, Norm, self, scalar, IntArray(reduced.dims), reduced.keeps, norm);
  if (reduced.has_empty_dim && (power < 0 || std::isinf(power))) {
    EXPECT_REFUSED(status, ACLNN_ERR_PARAM_INVALID, "no result for the empty dim");
    return;
  }
  ASSERT_OK(status);
  EXPECT_TRUE(Matches(norm, norms)) << "p = " << power;
}

void CheckCumsum(RowScene& scene, const Shape& shape) {
  const RowTensor self = scene.Input(scene.AnyNumber(), shape);
  const Reduced reduced(scene, shape, true);
  const RowTensor out = scene.random.Chance(0.6) ? scene.OutputLike(self) : scene.Output(scene.AnyNumber(), shape);
  ASSERT_OK(RUN_ROWS(scene, Cumsum, self, reduced.dims[0], out.type(), out));
  Expectations sums(self.values.size());
  for (const auto& row : reduced.rows) {
    Expected sum;
    for (const int64_t index : row) {
      AddAs(out.type(), self.values[index], sum);
      sums[index] = sum;
    }
  }
  EXPECT_TRUE(Matches(out, sums));
}

void CheckArgsortAndArgMax(RowScene& scene, const Shape& shape) {
  const aclDataType type = scene.AnyNumber();
  const std::function<double()> with_ties = [&] {
    if (!HoldsFloats(type)) return static_cast<double>(scene.random.Between(-3, 3));
    return scene.random.OneOf<double>({0, -0.0, 1, -1, 1e-7, -1e-7, INFINITY, -INFINITY, NAN, -NAN});
  };
  const RowTensor self = scene.Input(type, shape, scene.random.Chance(0.4) ? with_ties : nullptr);
  const Reduced reduced(scene, shape, true);
  const bool descending = scene.random.Chance(0.5);
  Expectations orders(self.values.size());
  Expectations greatest;
  for (const auto& row : reduced.rows) {
    const auto below = [&](int64_t a, int64_t b) {
      return !std::isnan(self.values[row[a]]) && !(self.values[row[a]] >= self.values[row[b]]);
    };
    std::vector<int64_t> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    greatest.push_back({static_cast<double>(std::ranges::max_element(order, below) - order.begin())});
    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return descending ? below(b, a) : below(a, b); });
    for (size_t place = 0; place < row.size(); ++place) orders[row[place]].value = static_cast<double>(order[place]);
  }

  const RowTensor sorted = scene.Output(ACL_INT64, shape);
  ASSERT_OK(RUN_ROWS(scene, Argsort, self, reduced.dims[0], descending, sorted));
  EXPECT_TRUE(Matches(sorted, orders));

  const RowTensor found = scene.Output(scene.random.OneOf({ACL_INT32, ACL_INT64}), reduced.result);
  const int status = RUN_ROWS(scene, ArgMax, self, reduced.dims[0], reduced.keeps, found);
  if (reduced.has_empty_dim) {
    EXPECT_REFUSED(status, ACLNN_ERR_PARAM_INVALID, "no result for the empty dim");
    return;
  }
  ASSERT_OK(status);
  EXPECT_TRUE(Matches(found, greatest));
}

constexpr std::array kChecks = {CheckSum, CheckMeanAndNorm, CheckCumsum, CheckArgsortAndArgMax};

TEST_F(RowsOfReduceOnEveryPath, AnyRankTypeAndLayout) {
  for (const auto check : kChecks)
    ForEachRowScene(50, stream, [&](RowScene& scene) { check(scene, scene.AnyShape()); });
}

// Several pieces, segments, blocks of rows and threads, along and across.
TEST_F(RowsOfReduceOnEveryPath, LargeTensors) {
  const std::array<Shape, 4> shapes = {{{70001}, {1100, 64}, {61, 1100}, {2, 3, 11000}}};
  for (const auto check : kChecks) {
    size_t next = 0;
    ForEachRowScene(OnCuda() ? 4 : 1, stream, [&](RowScene& scene) { check(scene, shapes[next++ % shapes.size()]); });
  }
}

TEST_F(RowsOfReduceOnEveryPath, ColumnsOfATallMatrix) {
  RowScene scene(0, stream);
  RowTensor self(ACL_FLOAT, {2100, 40}, {}, 0);
  Values values(2100 * 40);
  std::iota(values.begin(), values.end(), 0);
  self.Set(values);
  Expectations sums;
  for (int column = 0; column < 40; ++column) sums.push_back({2100.0 * column + 40.0 * 2100 * 2099 / 2});
  const RowTensor out = scene.Output(ACL_INT64, {40});
  ASSERT_OK(RUN_ROWS(scene, ReduceSum, self, IntArray({0}), false, ACL_INT64, out));
  EXPECT_TRUE(Matches(out, sums));
  ASSERT_OK(RUN_ROWS(scene, ArgMax, self, 0, false, out));
  EXPECT_TRUE(Matches(out, Expectations(40, {2099})));
}

}  // namespace
}  // namespace foothill::test::reduce
