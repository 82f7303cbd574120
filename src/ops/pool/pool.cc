#include "ops/pool/pool.h"

#include <algorithm>

#include "core/error.h"
#include "ops/rows/row_frame.h"

namespace foothill {
namespace {

constexpr int64_t kLongestPoolAxis = INT32_MAX;

// `rule` lists the lengths that the array may have.
void CheckPoolArray(const Dims& values, std::string_view name, std::initializer_list<size_t> lengths,
                    std::string_view rule, int64_t least) {
  const auto fits = [&](int64_t value) { return value >= least && value <= kLongestPoolAxis; };
  if (std::ranges::count(lengths, values.size()) == 0 || !std::ranges::all_of(values, fits)) {
    Refuse("{} is {}, expected {} values from {} to 2^31 - 1", name, ToString(values), rule, least);
  }
}

PoolProblem PoolOver(const NamedView& self) {
  CheckRowTensor(self);
  if (self.rank() != 3 && self.rank() != 4) Refuse("{} is {}, expected 3 or 4 dims", self.name, ToString(self.shape));
  PoolProblem problem;
  int64_t dim = self.rank() - 2;
  for (PoolAxis* axis : {&problem.height, &problem.width}) {
    *axis = {.input_size = self.shape[dim], .input_stride = self.strides[dim]};
    if (axis->input_size < 1 || axis->input_size > kLongestPoolAxis) {
      Refuse("{} is {}, expected a height and a width from 1 to 2^31 - 1", self.name, ToString(self.shape));
    }
    ++dim;
  }
  return problem;
}

// An array that is shorter than it could be repeats.
void PlaceWindows(const PoolWindows& windows, std::string_view kernel_name, std::string_view pads_name,
                  PoolProblem& problem) {
  CheckPoolArray(windows.kernel, kernel_name, {1, 2}, "1 or 2", 1);
  CheckPoolArray(windows.strides, "strides", {0, 1, 2}, "0, 1 or 2", 1);
  const auto entry = [](const Dims& values, size_t index, int64_t otherwise) {
    return values.empty() ? otherwise : values[index % values.size()];
  };
  for (const size_t index : {0, 1}) {
    PoolAxis& axis = index == 0 ? problem.height : problem.width;
    axis.kernel = entry(windows.kernel, index, 1);
    axis.step = entry(windows.strides, index, axis.kernel);
    axis.pad_before = entry(windows.pads, index, 0);
    axis.pad_after = entry(windows.pads, index + 2, 0);
    if (std::max(axis.pad_before, axis.pad_after) > axis.kernel / 2) {
      Refuse("{} is {}, expected at most half of {}, which is {}", pads_name, ToString(windows.pads), kernel_name,
             ToString(windows.kernel));
    }
    const int64_t room =
        axis.input_size + axis.pad_before + axis.pad_after - axis.kernel + (windows.rounds_up ? axis.step - 1 : 0);
    if (room < 0) {
      Refuse("{} is {}, which is larger than the padded input of {} by {}", kernel_name, ToString(windows.kernel),
             problem.height.input_size, problem.width.input_size);
    }
    axis.output_size = room / axis.step + 1;
    // No window starts in the padding that follows the input.
    if ((axis.output_size - 1) * axis.step >= axis.input_size + axis.pad_before) --axis.output_size;
  }
}

void AddPool(PoolProblem problem, const NamedView& self, const NamedView& out, PlanBuilder& builder) {
  const int64_t height = self.rank() - 2;
  Dims shape = self.shape;
  shape[height] = problem.height.output_size;
  shape[height + 1] = problem.width.output_size;
  CheckRowOutput(out, shape, "self's shape, with the new height and width");
  problem.height.output_stride = out.strides[height];
  problem.width.output_stride = out.strides[height + 1];

  shape[height] = shape[height + 1] = 1;
  const RowFrame planes(shape, 0);
  problem.input = planes.Spread(self);
  problem.output = planes.Spread(out);
  planes.Add(problem, builder);
}

}  // namespace

void PlanAveragePool(const NamedView& self, const PoolWindows& windows, bool counts_padding, int64_t divisor,
                     const NamedView& out, PlanBuilder& builder) {
  PoolProblem problem = PoolOver(self);
  problem.averages = true;
  problem.counts_padding = counts_padding;
  problem.divisor = divisor;
  CheckPoolArray(windows.pads, "paddings", {1, 2}, "1 or 2", 0);
  PlaceWindows(windows, "kernelSize", "paddings", problem);
  AddPool(problem, self, out, builder);
}

void PlanMaxPool(const NamedView& self, const PoolWindows& windows, int64_t auto_pad, const Dims& dilations,
                 const NamedView& out, PlanBuilder& builder) {
  PoolProblem problem = PoolOver(self);
  if (auto_pad != 0) Refuse("autoPad is {}, expected 0", auto_pad);
  CheckPoolArray(dilations, "dilations", {0, 1, 2, 4}, "0, 1, 2 or 4", 1);
  if (std::ranges::count(dilations, 1) != std::ssize(dilations)) {
    Refuse("dilations is {}, expected only 1", ToString(dilations));
  }
  CheckPoolArray(windows.pads, "pads", {0, 1, 2, 4}, "0, 1, 2 or 4", 0);
  PlaceWindows(windows, "kernelShape", "pads", problem);
  if (self.type == DType::kBfloat16) builder.policy().Unportable("self is BF16, which Ascend may refuse");
  if (windows.pads.size() == 4 && windows.pads[1] != windows.pads[2]) {
    builder.policy().Caution("four pads are read as top, left, bottom and right; Ascend's order may differ");
  }
  AddPool(problem, self, out, builder);
}

void PlanNearest(const NamedView& self, const Dims& output_size, const NamedView& out, PlanBuilder& builder) {
  PoolProblem problem = PoolOver(self);
  if (self.rank() != 4) Refuse("{} is {}, expected 4 dims", self.name, ToString(self.shape));
  CheckPoolArray(output_size, "outputSize", {2}, "2", 1);
  problem.height.output_size = output_size[0];
  problem.width.output_size = output_size[1];
  AddPool(problem, self, out, builder);
}

}  // namespace foothill
