#include "ops/matmul/arrange.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace foothill {
namespace {

// One axis of the output, with each tensor's stride along it.
struct ProductAxis {
  int64_t count = 1;
  int64_t left = 0;
  int64_t right = 0;
  int64_t output = 0;
  int64_t bias = 0;

  // Takes in an axis that goes on where this one ends.
  bool Absorb(const ProductAxis& outer) {
    if (count == 1) {
      *this = outer;
      return true;
    }
    const auto goes_on = [&](int64_t ProductAxis::* tensor) { return outer.*tensor == count * this->*tensor; };
    if (!std::ranges::all_of(kTensors, goes_on)) return false;
    count *= outer.count;
    return true;
  }

  static constexpr std::array kTensors = {&ProductAxis::left, &ProductAxis::right, &ProductAxis::output,
                                          &ProductAxis::bias};
};

// From the innermost axis outward.
class ProductAxes {
 public:
  void Add(const ProductAxis& outer) {
    if (count_ == 0 || !axes_[count_ - 1].Absorb(outer)) axes_.at(count_++) = outer;
  }

  void AppendTo(TensorView& view, int64_t ProductAxis::* tensor) const {
    for (size_t index = count_; index-- > 0;) {
      view.shape.push_back(axes_[index].count);
      view.strides.push_back(axes_[index].*tensor);
    }
  }

 private:
  std::array<ProductAxis, 8> axes_;
  size_t count_ = 0;
};

// Along the axis that lies this far before the last.
int64_t StrideFromEnd(const TensorView& view, int64_t back) {
  const int64_t axis = view.rank() - 1 - back;
  return axis < 0 || view.shape[axis] == 1 || view.empty() ? 0 : view.strides[axis];
}

}  // namespace

MatmulProblem ArrangeProducts(const TensorView& left, const TensorView& right, const TensorView& output,
                              const std::optional<TensorView>& bias) {
  const auto axis_at = [&](int64_t back) {
    return ProductAxis{output.shape[output.rank() - 1 - back], back == 0 ? 0 : StrideFromEnd(left, back),
                       back == 1 ? 0 : StrideFromEnd(right, back), StrideFromEnd(output, back),
                       bias ? StrideFromEnd(*bias, back) : 0};
  };
  ProductAxis columns = axis_at(0);
  ProductAxes rows;
  ProductAxes batch;
  rows.Add(axis_at(1));
  for (int64_t back = 2; back < output.rank(); ++back) {
    const ProductAxis axis = axis_at(back);
    if (axis.count == 1) continue;
    if (axis.right == 0) {
      rows.Add(axis);
    } else if (axis.left != 0 || !columns.Absorb(axis)) {
      batch.Add(axis);
    }
  }

  const auto append = [](TensorView& view, int64_t count, int64_t stride) {
    view.shape.push_back(count);
    view.strides.push_back(stride);
  };
  const auto place = [&](TensorView& view, const TensorView& tensor, int64_t ProductAxis::* stride) {
    view.data = tensor.data;
    view.type = tensor.type;
    batch.AppendTo(view, stride);
    if (stride == &ProductAxis::right) {
      append(view, left.shape.back(), StrideFromEnd(right, 1));
    } else {
      rows.AppendTo(view, stride);
    }
    if (stride == &ProductAxis::left) {
      append(view, left.shape.back(), StrideFromEnd(left, 0));
    } else {
      append(view, columns.count, columns.*stride);
    }
  };
  MatmulProblem problem;
  place(problem.left, left, &ProductAxis::left);
  place(problem.right, right, &ProductAxis::right);
  place(problem.output, output, &ProductAxis::output);
  if (bias) place(problem.bias.emplace(), *bias, &ProductAxis::bias);
  return problem;
}

Narrowing NarrowingOf(int cube_math_type) {
  switch (cube_math_type) {
    case -1:
    case 0: return Narrowing::kNone;
    case 1:
    case 3: return Narrowing::kTf32;
    case 2: return Narrowing::kFloat16;
    default:
      Refuse("cubeMathType is {}, expected 0 or -1 (keep the types), 1 or 3 (allow HF32) or 2 (allow FLOAT16)",
             cube_math_type);
  }
}

}  // namespace foothill
