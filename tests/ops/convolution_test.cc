#include <optional>

#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_im2col.h"
#include "support/sums.h"

namespace foothill::test {
namespace {

// Each shape has a value for each spatial axis. Window w's tap t lies at w * stride + t * dilation - padding.
struct WindowsCase {
  static WindowsCase Draw(int64_t axes, Random& random) {
    WindowsCase drawn;
    const bool padded = random.Chance(0.6);
    const bool pointwise = random.Chance(0.15);
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t windows = random.Between(1, axes == 1 ? 40 : axes == 2 ? 9 : 4);
      drawn.AddAxis(windows, pointwise ? 1 : random.Between(1, 3), random.OneOf({1, 1, 2, 3}), random.OneOf({1, 1, 2}));
      drawn.extra.back() = random.Between(0, drawn.stride.back() - 1);
      drawn.padding.back() = padded ? random.Between(0, std::min<int64_t>((drawn.image.back() - 1) / 2, 3)) : 0;
      drawn.image.back() += drawn.extra.back() - 2 * drawn.padding.back();
    }
    return drawn;
  }

  void AddAxis(int64_t window_count, int64_t tap_count, int64_t step, int64_t spread) {
    windows.push_back(window_count);
    taps.push_back(tap_count);
    stride.push_back(step);
    dilation.push_back(spread);
    padding.push_back(0);
    extra.push_back(0);
    image.push_back((window_count - 1) * step + (tap_count - 1) * spread + 1);
  }

  // For each tap and each window, in row-major order, its index in the image or -1.
  Shape Places() const {
    Shape places;
    for (int64_t pair = 0; pair < CountOf(taps) * CountOf(windows); ++pair) {
      int64_t tap = pair / CountOf(windows);
      int64_t window = pair % CountOf(windows);
      int64_t index = 0;
      int64_t step = 1;
      for (size_t axis = taps.size(); axis-- > 0 && index >= 0;
           tap /= taps[axis], window /= windows[axis], step *= image[axis]) {
        const int64_t place = window % windows[axis] * stride[axis] + tap % taps[axis] * dilation[axis] - padding[axis];
        index = place < 0 || place >= image[axis] ? -1 : index + place * step;
      }
      places.push_back(index);
    }
    return places;
  }

  Shape image, windows, taps, stride, dilation, padding, extra;
};

Shape AfterTwoDims(int64_t first, int64_t second, Shape rest) {
  rest.insert(rest.begin(), {first, second});
  return rest;
}

struct ChannelsCase {
  int64_t batch;
  int64_t groups;
  int64_t inputs;  // of a group
  int64_t outputs;
  bool transposed;
};

void CheckConvolution(const WindowsCase& space, const ChannelsCase& channels, Random& random, aclrtStream stream) {
  const auto [batch, groups, inputs, outputs, transposed] = channels;
  const Shape& in_dims = transposed ? space.windows : space.image;
  const Shape& out_dims = transposed ? space.image : space.windows;
  const aclDataType usual = random.OneOf({ACL_FLOAT, ACL_FLOAT16, ACL_BF16});
  const auto tensor = [&](const Shape& shape) {
    const aclDataType type = random.Chance(0.7) ? usual : random.OneOf({ACL_FLOAT, ACL_FLOAT16, ACL_BF16});
    return random.Chance(0.5) ? DeviceTensor(type, shape) : AnyMatrices(type, shape, random);
  };
  const DeviceTensor input = tensor(AfterTwoDims(batch, groups * inputs, in_dims));
  const DeviceTensor weight = tensor(transposed ? AfterTwoDims(groups * inputs, outputs, space.taps)
                                                : AfterTwoDims(groups * outputs, inputs, space.taps));
  const DeviceTensor bias = tensor({groups * outputs});
  const DeviceTensor output = tensor(AfterTwoDims(batch, groups * outputs, out_dims));
  const bool has_bias = random.Chance(0.6);
  const auto math = static_cast<int8_t>(random.Chance(0.8) ? 0 : 1);
  SCOPED_TRACE(testing::PrintToString(std::tuple(input.shape(), weight.shape(), output.shape(), transposed)));

  const auto next = [&] { return random.Uniform(-1, 1); };
  const std::vector<double> x = input.Fill(next);
  const std::vector<double> w = weight.Fill(next);
  const std::vector<double> b = bias.Fill(next);
  const Shape places = space.Places();
  const int64_t taps = CountOf(space.taps);
  const int64_t windows = CountOf(space.windows);
  const double error = TermError(math);
  std::vector<BoundedSum> sums(CountOf(output.shape()));
  for (int64_t plane = 0; plane < batch * groups * outputs; ++plane) {
    const int64_t channel = plane % (groups * outputs);
    BoundedSum* const to = &sums[plane * CountOf(out_dims)];
    if (has_bias) std::for_each_n(to, CountOf(out_dims), [&](BoundedSum& sum) { sum.Add(b[channel]); });
    for (int64_t own = 0; own < inputs; ++own) {
      const double* const from = &x[(plane / outputs * inputs + own) * CountOf(in_dims)];
      const int64_t filter =
          transposed ? (channel / outputs * inputs + own) * outputs + channel % outputs : channel * inputs + own;
      for (int64_t pair = 0; pair < taps * windows; ++pair) {
        if (places[pair] < 0) continue;
        const double factor = w[filter * taps + pair / windows];
        transposed ? to[places[pair]].Add(factor * from[pair % windows], error)
                   : to[pair % windows].Add(factor * from[places[pair]], error);
      }
    }
  }

  ASSERT_OK(RunBothPhases(aclnnConvolutionGetWorkspaceSize, aclnnConvolution, stream, input.get(), weight.get(),
                          has_bias ? bias.get() : nullptr, IntArray(space.stride).get(), IntArray(space.padding).get(),
                          IntArray(space.dilation).get(), transposed, IntArray(space.extra).get(), groups, output.get(),
                          math));
  EXPECT_TRUE(HoldsSums(output, sums));
}

class Convolution : public DeviceTest {};

TEST_F(Convolution, MatchesTheReference) {
  for (uint64_t seed = 0; seed < 60 * TestRounds(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const WindowsCase space = WindowsCase::Draw(random.Between(1, 3), random);
    const auto channels = [&] { return random.Chance(0.3) ? 1 : random.Between(1, seed % 8 == 0 ? 70 : 5); };
    CheckConvolution(space,
                     {seed % 30 == 29 ? 0 : random.Between(1, 2), random.OneOf({1, 1, 2, 3}), channels(), channels(),
                      random.Chance(0.4)},
                     random, stream);
  }
}

// Long kernels make more than 8 MiB of windows from small tensors.
TEST_F(Convolution, ManyWindowsGoInChunks) {
  WindowsCase space;
  space.AddAxis(1101, 1000, 1, 1);
  space.padding[0] = 2;
  space.image[0] -= 4;
  Random random(1);
  for (const ChannelsCase& channels :
       {ChannelsCase{1, 1, 4, 1, false}, {1, 1, 1, 2, true}, {1, 2, 1, 1, true}, {2, 1, 1, 1, true}}) {
    CheckConvolution(space, channels, random, stream);
  }
}

TEST_F(Convolution, Im2colCopiesEachTap) {
  for (uint64_t seed = 0; seed < 20 * TestRounds(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const WindowsCase space = WindowsCase::Draw(2, random);
    const int64_t batch = random.Between(1, 2);
    const int64_t channels = random.Between(1, 3);
    const aclDataType type = random.OneOf({ACL_FLOAT, ACL_FLOAT16, ACL_BF16});
    const auto tensor = [&, skipped = batch == 1 && random.Chance(0.5) ? 1 : 0](const Shape& shape) {
      return AnyMatrices(type, Shape(shape.begin() + skipped, shape.end()), random);
    };
    const DeviceTensor self = tensor(AfterTwoDims(batch, channels, space.image));
    const DeviceTensor out = tensor({batch, channels * CountOf(space.taps), CountOf(space.windows)});
    const std::vector<double> image = self.Fill([&] { return random.Normal(); });
    std::vector<double> expected;
    for (int64_t plane = 0; plane < batch * channels; ++plane) {
      for (const int64_t place : space.Places())
        expected.push_back(place < 0 ? 0 : image[plane * CountOf(space.image) + place]);
    }
    ASSERT_OK(RunBothPhases(aclnnIm2colGetWorkspaceSize, aclnnIm2col, stream, self.get(), IntArray(space.taps).get(),
                            IntArray(space.dilation).get(), IntArray(space.padding).get(), IntArray(space.stride).get(),
                            out.get()));
    EXPECT_EQ(out.Read(), expected);
    EXPECT_TRUE(out.GapsUntouched());
  }
}

struct SmallConvolution {
  int Run(aclrtStream stream) const {
    return RunBothPhases(aclnnConvolutionGetWorkspaceSize, aclnnConvolution, stream, DeviceTensor(type, input).get(),
                         DeviceTensor(ACL_FLOAT, weight).get(), DeviceTensor(ACL_FLOAT, bias).get(),
                         IntArray(stride).get(), IntArray(padding).get(), IntArray(dilation).get(), extra.has_value(),
                         extra ? IntArray(*extra).get() : nullptr, groups, DeviceTensor(ACL_FLOAT, output).get(), 0);
  }

  aclDataType type = ACL_FLOAT;
  Shape input = {1, 2, 4, 4};
  Shape weight = {2, 2, 3, 3};
  Shape bias = {2};
  Shape stride = {1};
  Shape padding = {1};
  Shape dilation = {1};
  std::optional<Shape> extra = std::nullopt;
  int64_t groups = 1;
  Shape output = {1, 2, 4, 4};
};

TEST_F(Convolution, BadArgumentsAreRefusedByName) {
  EXPECT_OK(SmallConvolution().Run(stream));
  const std::vector<std::pair<SmallConvolution, std::string>> cases = {
      {{.type = ACL_INT8}, "input is INT8"},
      {{.input = {2, 4}}, "1 to 3 spatial dims"},
      {{.input = {1, 2, 0, 4}}, "only a batch may be empty"},
      {{.weight = {2, 2, 3}}, "expected input's rank"},
      {{.weight = {2, 1, 3, 3}}, "expected [Cout, Cin / groups"},
      {{.bias = {3}}, "bias is [3]"},
      {{.stride = {1, 1, 1}}, "stride is [1,1,1]"},
      {{.stride = {0}}, "stride is [0]"},
      {{.padding = {-1}}, "padding is [-1]"},
      {{.dilation = {3}}, "dilated kernel's 7"},
      {{.extra = Shape{1}}, "outputPadding is [1,1]"},
      {{.padding = {3}, .extra = Shape{0}}, "leaves nothing"},
      {{.groups = 3}, "groups is 3"},
      {{.output = {1, 2, 2, 2}}, "output is [1,2,2,2], expected [1,2,4,4]"},
  };
  for (const auto& [call, text] : cases) EXPECT_REFUSED(call.Run(stream), 161002, text);

  const auto one = IntArray({1});
  const auto unfold = [&](const aclIntArray* kernel, const DeviceTensor& out) {
    return RunBothPhases(aclnnIm2colGetWorkspaceSize, aclnnIm2col, stream, DeviceTensor(ACL_FLOAT, {1, 1, 2, 2}).get(),
                         kernel, one.get(), one.get(), one.get(), out.get());
  };
  EXPECT_REFUSED(unfold(one.get(), {ACL_FLOAT, {1, 1, 4}}), 161002, "out is [1,1,4], expected [1,1,16]");
  EXPECT_REFUSED(unfold(one.get(), {ACL_FLOAT16, {1, 1, 16}}), 161002, "out is FLOAT16");
  EXPECT_REFUSED(unfold(nullptr, {ACL_FLOAT, {1, 1, 16}}), 161001, "kernelSize is null");
}

}  // namespace
}  // namespace foothill::test
