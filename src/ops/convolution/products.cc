#include "ops/convolution/products.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/joined_axes.h"
#include "ops/convolution/geometry.h"
#include "ops/copy/parts.h"
#include "ops/matmul/arrange.h"

namespace foothill {
namespace {

constexpr int kTapAxis = SlidingWindows::kFirstAxis;
constexpr int kWindowAxis = SlidingWindows::kFirstWindowAxis;

// Some whole samples, or some of one sample's indices along another axis.
struct WindowChunk {
  int64_t first_sample;
  int64_t samples;
  int64_t first;
  int64_t count;

  TensorView Samples(const TensorView& view) const { return Narrowed(view, 0, first_sample, samples); }
};

// Calls add(chunk, its windows) for chunks that cover windows of this shape, in multiples of `unit` along `axis`. All
// chunks' windows are dense, in the same scratch memory.
void ForEachWindowChunk(const Dims& shape, DType type, size_t axis, int64_t unit, PlanBuilder& builder,
                        FunctionRef<void(const WindowChunk&, const TensorView&)> add) {
  constexpr int64_t kUsualBytes = 8 << 20;  // stays in cache between the two steps
  constexpr int64_t kUsualMostChunks = 256;
  const TensorView all = TensorView::Contiguous(nullptr, type, shape);
  CheckAddressable(all, "the tensor of all windows");
  const int64_t sample_bytes = all.strides[0] * SizeOf(type);
  const int64_t budget = std::max(kUsualBytes, shape[0] * sample_bytes / kUsualMostChunks);
  const auto even_part = [](int64_t count, int64_t most) {
    return CeilDiv(count, CeilDiv(count, std::max<int64_t>(most, 1)));
  };
  const int64_t samples = even_part(shape[0], budget / sample_bytes);
  const int64_t index_bytes = sample_bytes / shape[axis];
  const int64_t count = even_part(shape[axis] / unit, budget / index_bytes / unit) * unit;

  std::byte* const memory = builder.Scratch(samples * count * index_bytes);
  for (int64_t sample = 0; sample < shape[0]; sample += samples) {
    for (int64_t first = 0; first < shape[axis]; first += count) {
      Dims own = shape;
      own[0] = std::min(samples, shape[0] - sample);
      own[axis] = std::min(count, shape[axis] - first);
      add({sample, own[0], first, own[axis]}, TensorView::Contiguous(memory, type, own));
    }
  }
}

// The axes from `first` to before `end` as one. They must allow that.
TensorView WithAxesJoined(const TensorView& view, size_t first, size_t end) {
  const JoinedAxis joined = JoinAxes(view, first, end).value();
  return WithAxis(WithoutAxes(view, first, end - first), first, joined.count, joined.stride);
}

TensorView ByGroups(const TensorView& view, size_t axis, int64_t groups) {
  return WithAxisSplit(view, axis, {groups, view.shape[axis] / groups});
}

// [batch, groups, channels, D, H, W] as matrices of the channels by W.
TensorView ChannelsByWidth(const TensorView& view) {
  return WithAxis(WithoutAxes(view, 2), 4, view.shape[2], view.strides[2]);
}

// The windows where they lie in the input, unless they reach into the padding or a group's taps are no single run.
std::optional<TensorView> WindowsInPlace(const ConvolutionViews& views, const Dims& shape) {
  TensorView windows{views.input.data, views.input.type, shape, views.input.strides};
  for (int axis = 0; axis < SlidingWindows::kAxes; ++axis) {
    const auto [stride, dilation, padding] = views.sliding[axis];
    if (padding != 0) return std::nullopt;
    const int64_t step = views.input.strides[kTapAxis + axis];
    windows.strides[kTapAxis + axis] = shape[kTapAxis + axis] > 1 ? step * dilation : 0;
    windows.strides.push_back(shape[kWindowAxis + axis] > 1 ? step * stride : 0);
  }
  return JoinAxes(ByGroups(windows, 1, views.groups), 2, kWindowAxis + 1) ? std::optional(windows) : std::nullopt;
}

}  // namespace

void AddConvolution(const ConvolutionViews& views, PlanBuilder& builder) {
  TensorView weight = views.weight;
  if (!JoinAxes(weight, 1, kWindowAxis)) {
    weight =
        TensorView::Contiguous(builder.Scratch(weight.elements() * SizeOf(weight.type)), weight.type, weight.shape);
    AddCopy(weight, views.weight, builder);
  }
  // [groups, 1, 1, channels, ...]
  const auto for_each_place = [&](const TensorView& view) {
    return WithAxisSplit(view, 0, {views.groups, 1, 1, view.shape[0] / views.groups});
  };
  const TensorView filters = for_each_place(WithAxesJoined(weight, 1, kWindowAxis));
  const auto bias = views.bias ? std::optional(for_each_place(WithAxis(*views.bias, 1, 1, 0))) : std::nullopt;
  const auto multiply = [&](const TensorView& windows, const TensorView& output) {
    const TensorView taps = WithAxesJoined(ByGroups(windows, 1, views.groups), 2, kWindowAxis + 1);
    MatmulProblem problem =
        ArrangeProducts(filters, ChannelsByWidth(taps), ChannelsByWidth(ByGroups(output, 1, views.groups)), bias);
    problem.narrowing = views.narrowing;
    builder.Add(std::move(problem));
  };

  Dims shape = {views.input.shape[0], views.input.shape[1]};
  for (const TensorView* view : {&views.weight, &views.output})
    shape.insert(shape.end(), view->shape.begin() + kTapAxis, view->shape.end());
  if (const auto windows = WindowsInPlace(views, shape)) return multiply(*windows, views.output);

  const int spatial = shape[kWindowAxis] > 1 ? 0 : shape[kWindowAxis + 1] > 1 ? 1 : 2;
  ForEachWindowChunk(shape, views.input.type, kWindowAxis + spatial, 1, builder,
                     [&](const WindowChunk& chunk, const TensorView& windows) {
                       UnfoldProblem unfold{{chunk.Samples(views.input), windows, views.sliding}};
                       unfold.sliding[spatial].padding -= chunk.first * unfold.sliding[spatial].stride;
                       builder.Add(std::move(unfold));
                       multiply(windows,
                                Narrowed(chunk.Samples(views.output), kTapAxis + spatial, chunk.first, chunk.count));
                     });
}

void AddTransposedConvolution(const ConvolutionViews& views, PlanBuilder& builder) {
  Dims shape = {views.output.shape[0], views.output.shape[1]};
  for (const TensorView* view : {&views.weight, &views.input})
    shape.insert(shape.end(), view->shape.begin() + kTapAxis, view->shape.end());

  // A chunk has whole groups, or some channels of the only one.
  const int64_t group_channels = views.weight.shape[1];
  const int64_t unit = views.groups > 1 ? group_channels : 1;
  ForEachWindowChunk(
      shape, DType::kFloat32, 1, unit, builder, [&](const WindowChunk& chunk, const TensorView& windows) {
        const int64_t first_group = chunk.first / group_channels;
        const int64_t groups = CeilDiv(chunk.count, group_channels);
        // The batch axes are [sample, group, D, H, channel, two of taps], and the last tap makes a row.
        TensorView weight = Narrowed(ByGroups(views.weight, 0, views.groups), 0, first_group, groups);
        weight = Narrowed(weight, 2, chunk.first % group_channels, chunk.count / groups);
        const TensorView left =
            WithAxisSplit(WithAxis(WithoutAxes(weight, 1), 5, weight.shape[1], weight.strides[1]), 0, {groups, 1, 1});
        const TensorView input =
            ChannelsByWidth(Narrowed(ByGroups(chunk.Samples(views.input), 1, views.groups), 1, first_group, groups));
        const TensorView right = WithAxisSplit(input, 4, {1, 1, 1, input.shape[4]});
        TensorView products = ByGroups(windows, 1, groups);
        for (Dims* dims : {&products.shape, &products.strides})
          std::rotate(dims->begin() + 2, dims->begin() + 6, dims->begin() + 8);
        MatmulProblem problem = ArrangeProducts(left, right, products);
        problem.narrowing = views.narrowing;
        builder.Add(std::move(problem));

        const auto bias = views.bias ? std::optional(Narrowed(*views.bias, 0, chunk.first, chunk.count)) : std::nullopt;
        builder.Add(FoldProblem{
            {Narrowed(chunk.Samples(views.output), 1, chunk.first, chunk.count), windows, views.sliding}, bias});
      });
}

}  // namespace foothill
