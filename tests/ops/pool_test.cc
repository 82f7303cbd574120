// Pooling and resizing, against references in float64.
#include <algorithm>
#include <cmath>

#include "support/row_scene.h"

namespace foothill::test::pool {
namespace {

using RowsOfPoolOnEveryPath = DeviceTest;

struct Side {
  int64_t size;
  int64_t kernel;
  int64_t step;
  int64_t before;
  int64_t after;

  // Where each window starts. Rounding up adds one that sticks out, unless it would start past the input.
  Shape Starts(bool rounds_up) const {
    Shape starts;
    int64_t start = -before;
    for (; start + kernel <= size + after; start += step) starts.push_back(start);
    if (rounds_up && start - step + kernel < size + after) starts.push_back(start);
    if (starts.back() >= size) starts.pop_back();
    return starts;
  }
};

Side AnySide(Random& random, int64_t longest, bool symmetric) {
  const int64_t kernel = random.Between(1, longest > 30 && random.Chance(0.3) ? 20 : 5);
  const int64_t before = random.Between(0, kernel / 2);
  const int64_t after = symmetric ? before : random.Between(0, kernel / 2);
  return {random.Between(std::max<int64_t>(kernel - before - after, 1), longest), kernel, random.Between(1, 4), before,
          after};
}

Shape WithSides(Shape planes, int64_t height, int64_t width) {
  planes.insert(planes.end(), {height, width});
  return planes;
}

void CheckPool(RowScene& scene, const Shape& planes, int64_t longest) {
  Random& random = scene.random;
  const bool averages = random.Chance(0.5);
  const bool symmetric = averages || random.Chance(0.5);
  const bool square = symmetric && random.Chance(0.2);
  const bool default_steps = random.Chance(0.2);
  const bool rounds_up = random.Chance(0.5);
  const bool counts_padding = random.Chance(0.5);
  const auto divisor = random.OneOf<int64_t>({0, 0, 0, 3, -2});
  Side y = AnySide(random, longest, symmetric);
  Side x = square ? y : AnySide(random, longest, symmetric);
  for (Side* side : {&y, &x}) side->step = default_steps ? side->kernel : side->step;
  const auto both = [&](int64_t Side::* member) { return square ? Shape{y.*member} : Shape{y.*member, x.*member}; };

  const RowTensor self = scene.Input(scene.AnyFloat(), WithSides(planes, y.size, x.size), [&] {
    return random.Chance(0.005) ? random.OneOf<double>({NAN, -INFINITY}) : random.Normal();
  });
  const Shape tops = y.Starts(rounds_up);
  const Shape lefts = x.Starts(rounds_up);
  const RowTensor out = scene.Output(scene.AnyFloat(), WithSides(planes, std::ssize(tops), std::ssize(lefts)));
  const auto kernel = IntArray(both(&Side::kernel));
  const auto steps = IntArray(default_steps ? Shape() : both(&Side::step));
  const auto pads = IntArray(symmetric ? both(&Side::before) : Shape{y.before, x.before, y.after, x.after});
  ASSERT_OK(averages ? RUN_ROWS(scene, AvgPool2d, self, kernel, steps, pads, rounds_up, counts_padding, divisor,
                                int8_t{}, out)
                     : RUN_ROWS(scene, MaxPool, self, kernel, steps, 0, pads, IntArray({1, 1}), rounds_up, out));

  const auto pool = [&](int64_t plane, int64_t top, int64_t left) {
    Expected sum;
    double greatest = -INFINITY;
    int64_t count = 0;
    for (int64_t row = top; row < std::min(top + y.kernel, y.size + y.after); ++row) {
      for (int64_t column = left; column < std::min(left + x.kernel, x.size + x.after); ++column) {
        const bool inside = row >= 0 && row < y.size && column >= 0 && column < x.size;
        if (inside || counts_padding) ++count;
        if (!inside) continue;
        const double value = self.values[(plane * y.size + row) * x.size + column];
        sum = {sum.value + value, sum.magnitude + std::abs(value)};
        greatest = std::isnan(value) ? value : std::max(greatest, value);
      }
    }
    const auto by = static_cast<double>(divisor != 0 ? divisor : count);
    return averages ? Expected{sum.value / by, sum.magnitude / std::abs(by)} : Expected{greatest};
  };
  Expectations expected;
  for (int64_t plane = 0; plane < CountOf(planes); ++plane) {
    for (const int64_t top : tops) {
      for (const int64_t left : lefts) expected.push_back(pool(plane, top, left));
    }
  }
  EXPECT_TRUE(Matches(out, expected));
}

void CheckNearest(RowScene& scene, const Shape& planes, int64_t longest) {
  std::array<int64_t, 4> sizes{};
  for (int64_t& size : sizes) size = scene.random.Between(1, longest);
  const auto [height, width, new_height, new_width] = sizes;
  const RowTensor self = scene.Input(scene.AnyFloat(), WithSides(planes, height, width));
  const RowTensor out = scene.Output(scene.AnyFloat(), WithSides(planes, new_height, new_width));
  ASSERT_OK(RUN_ROWS(scene, UpsampleNearest2d, self, IntArray({new_height, new_width}), out));
  Expectations expected;
  for (int64_t index = 0; index < CountOf(out.shape()); ++index) {
    const int64_t row = index / new_width % new_height * height / new_height;
    const int64_t column = index % new_width * width / new_width;
    expected.push_back({self.values[(index / new_width / new_height * height + row) * width + column]});
  }
  EXPECT_TRUE(Matches(out, expected));
}

TEST_F(RowsOfPoolOnEveryPath, AnyWindowTypeAndLayout) {
  ForEachRowScene(60, stream, [](RowScene& scene) {
    const Shape planes = {scene.random.Between(scene.random.Chance(0.1) ? 0 : 1, 2), scene.random.Between(1, 3)};
    CheckPool(scene, scene.random.Chance(0.3) ? Shape{planes[1]} : planes, scene.random.OneOf({7, 7, 35}));
    CheckNearest(scene, planes, scene.random.OneOf({4, 20}));
  });
}

TEST_F(RowsOfPoolOnEveryPath, SeveralThreads) {
  ForEachRowScene(1, stream, [](RowScene& scene) {
    CheckPool(scene, {2, OnCuda() ? 1 : 9}, 90);
    CheckNearest(scene, {2, 9}, 90);
  });
}

}  // namespace
}  // namespace foothill::test::pool
