#include "ops/matmul/matmul.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/dtype_lists.h"
#include "core/error.h"
#include "ops/copy/parts.h"
#include "ops/matmul/arrange.h"

namespace foothill {
namespace {

void CheckFactor(const TensorView& view, std::string_view name, int64_t least_rank, int64_t most_rank) {
  CheckTypeAmong(view, name, kFloatTypes);
  if (view.rank() >= least_rank && view.rank() <= most_rank) return;
  if (least_rank == most_rank) Refuse("{} is {}, expected rank {}", name, ToString(view.shape), least_rank);
  Refuse("{} is {}, expected a rank from {} to {}", name, ToString(view.shape), least_rank, most_rank);
}

// As torch.matmul gives it.
Dims ProductShape(const TensorView& self, const TensorView& other, std::string_view other_name) {
  const auto refuse = [&](std::string_view rule) {
    Refuse("self is {} and {} is {}: {}", ToString(self.shape), other_name, ToString(other.shape), rule);
  };
  if (self.shape.back() != other.shape[std::max<int64_t>(other.rank() - 2, 0)])
    refuse("their inner dims must be equal");
  Dims shape;
  for (int64_t back = std::max(self.rank(), other.rank()); back > 2; --back) {
    const int64_t left = back <= self.rank() ? self.shape[self.rank() - back] : 1;
    const int64_t right = back <= other.rank() ? other.shape[other.rank() - back] : 1;
    if (left != right && left != 1 && right != 1) refuse("their batch dims must be equal or 1");
    shape.push_back(left == 1 ? right : left);
  }
  if (self.rank() > 1) shape.push_back(self.shape[self.rank() - 2]);
  if (other.rank() > 1) shape.push_back(other.shape.back());
  return shape;
}

}  // namespace

void PlanProduct(ProductKind kind, const TensorView& self, const TensorView& other, const TensorView& out,
                 int cube_math_type, PlanBuilder& builder) {
  const bool any_rank = kind == ProductKind::kMatmul;
  const int64_t rank = kind == ProductKind::kBatchMatMul ? 3 : 2;
  const int64_t other_rank = kind == ProductKind::kMv ? 1 : rank;
  CheckFactor(self, "self", any_rank ? 1 : rank, any_rank ? 8 : rank);
  CheckFactor(other, RightNameOf(kind), any_rank ? 1 : other_rank, any_rank ? 8 : other_rank);
  CheckTypeAmong(out, "out", kFloatTypes);
  const Dims shape = ProductShape(self, other, RightNameOf(kind));
  // A single number may be given an axis.
  if (!shape.empty() || out.shape != Dims{1}) CheckShape(out, "out", shape, "the shape of the product");
  CheckWritable(out, "out");
  const Narrowing narrowing = NarrowingOf(cube_math_type);
  if (out.empty()) return;

  TensorView output = other.rank() == 1 ? WithAxis(out, out.rank(), 1, 0) : out;
  if (self.rank() == 1) output = WithAxis(output, output.rank() - 1, 1, 0);
  MatmulProblem problem = ArrangeProducts(self, other.rank() == 1 ? WithAxis(other, 1, 1, 0) : other, output);
  problem.narrowing = narrowing;
  builder.Add(std::move(problem));
}

uint64_t PaddedWeightElements(const Dims& shape, std::string_view name, DType type, const Policy& policy) {
  if (type == DType::kFloat32) {
    policy.Unportable("a FLOAT weight");
  } else if (!IsHalf(type) && type != DType::kInt8) {
    Refuse("{} is for {}, expected FLOAT16, BF16, INT8 or FLOAT", name, NameOf(type));
  }
  if (shape.size() < 2 || shape.size() > 6 || std::ranges::min(shape) < 1) {
    Refuse("{} is {}, expected 2 to 6 positive dims", name, ToString(shape));
  }
  TensorView padded = TensorView::Contiguous(nullptr, type, shape);
  CheckAddressable(padded, name);
  padded.shape[shape.size() - 2] = RoundUp(shape[shape.size() - 2], 16);
  padded.shape.back() = RoundUp(shape.back(), type == DType::kInt8 ? 32 : 16);
  return padded.elements();
}

}  // namespace foothill
