#include "ops/gated/gated.h"

#include <utility>

#include "core/error.h"
#include "ops/rows/row_frame.h"

namespace foothill {
namespace {

void CheckAngles(const NamedView& angles, const NamedView& x) {
  CheckRowTensor(angles);
  bool fits = angles.rank() >= 1 && angles.rank() <= x.rank() && angles.shape.back() == x.shape.back();
  for (int64_t axis = 0; fits && axis < angles.rank(); ++axis) {
    fits = angles.shape[axis] == 1 || angles.shape[axis] == x.shape[x.rank() - angles.rank() + axis];
  }
  if (!fits) {
    Refuse("{} is {}, expected the last dim of x, and others that broadcast to x's: x is {}", angles.name,
           ToString(angles.shape), ToString(x.shape));
  }
}

void AddRotary(Pairing pairing, const TensorView& x, const TensorView& cos, const TensorView& sin,
               const TensorView& out, PlanBuilder& builder) {
  const RowFrame frame(x.shape, AxisBit(x.rank() - 1));
  RotaryProblem problem{pairing, frame.Spread(x), frame.Spread(cos), frame.Spread(sin), frame.Spread(out)};
  frame.Add(problem, builder);
}

}  // namespace

void PlanGate(const NamedView& input, const GateChoice& choice, const NamedView& out,
              const std::optional<NamedView>& activated, PlanBuilder& builder) {
  CheckRowTensor(input);
  const int64_t axis = WrappedAxis(choice.dim, "dim", input);
  if (input.rank() == 0 || input.shape[axis] % 2 != 0) {
    Refuse("{} is {}, expected an even size along dim {}", input.name, ToString(input.shape), choice.dim);
  }
  Dims shape = input.shape;
  shape[axis] /= 2;
  CheckRowOutput(out, shape, "the input's shape, halved along dim");
  if (activated) CheckRowOutput(*activated, shape, "the shape of out");
  if (out.empty()) return;

  const RowFrame frame(shape, AxesFrom(axis));
  GateProblem problem{choice.activation, frame.Spread(input), frame.Spread(input), frame.Spread(out),
                      frame.Spread(activated)};
  (choice.activates_first ? problem.value : problem.gate).data +=
      shape[axis] * input.strides[axis] * SizeOf(input.type);
  frame.Add(problem, builder);
}

void PlanRotary(const NamedView& x, const NamedView& cos, const NamedView& sin, int64_t mode, const NamedView& out,
                PlanBuilder& builder) {
  constexpr std::array kPairings = {Pairing::kHalves, Pairing::kNeighbours, Pairing::kHalves,
                                    Pairing::kNeighboursToHalves};
  if (mode < 0 || mode >= std::ssize(kPairings)) Refuse("mode is {}, expected 0, 1, 2 or 3", mode);
  const bool by_quarters = mode == 2;
  CheckRowTensor(x);
  if (const int64_t parts = by_quarters ? 4 : 2; x.rank() == 0 || x.shape.back() % parts != 0) {
    Refuse("x is {}, expected a last dim that is a multiple of {} in mode {}", ToString(x.shape), parts, mode);
  }
  CheckAngles(cos, x);
  CheckAngles(sin, x);
  CheckRowOutput(out, x.shape, "x's shape");
  if (x.rank() != 4 || cos.rank() != 4 || sin.rank() != 4) {
    builder.policy().Unportable("x, cos or sin does not have 4 dims, which Ascend may refuse");
  }
  builder.plan().rules = Rules::kElementwiseOperator;
  if (x.empty()) return;
  if (!by_quarters) return AddRotary(kPairings[mode], x, cos, sin, out, builder);
  // Quarters are the halves of rows that are half as long.
  const auto halved = [](const TensorView& view) { return SplitInParts(view, view.rank() - 1, 2); };
  AddRotary(kPairings[mode], halved(x), halved(cos), halved(sin), halved(out), builder);
}

}  // namespace foothill
