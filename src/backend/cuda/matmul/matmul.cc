// A product goes to cuBLASLt. A side that it cannot read, for its type or its strides, is first expanded into the
// workspace. With few rows that would cost more than the product, so a kernel of our own reads such weights in place.
#include <algorithm>
#include <limits>
#include <utility>

#include "backend/cuda/kernel_names.h"
#include "backend/cuda/matmul/blas.h"
#include "backend/cuda/matmul/kernels.h"
#include "backend/cuda/prepare.h"
#include "core/arithmetic.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

// With `transposed`, the lines run along the last axis but one.
Lines LinesOf(const TensorView& view, bool transposed = false) {
  const int64_t along = view.rank() - (transposed ? 2 : 1);
  Lines lines{
      .data = view.data, .type = view.type, .stride = view.strides[along], .length = view.shape[along], .count = 1};
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    if (axis == along || view.shape[axis] == 1) continue;
    lines.counts.at(lines.axes) = static_cast<uint32_t>(view.shape[axis]);
    lines.strides[lines.axes++] = view.strides[axis];
    lines.count *= view.shape[axis];
  }
  return lines;
}

Lines LinesIfAny(const std::optional<TensorView>& view, bool transposed = false) {
  return view ? LinesOf(*view, transposed) : Lines{};
}

Side RightSideOf(const MatmulProblem& problem) {
  const bool along_depth = problem.column_stride() != 1 || problem.columns() == 1;
  Side side{.values = LinesOf(problem.right, along_depth), .scale = {}, .offset = {}, .along_depth = along_depth};
  if (const auto& scales = problem.weight_scales) {
    side.values.first = scales->first_nibble;
    side.scale = LinesOf(scales->scale, along_depth);
    side.offset = LinesIfAny(scales->offset, along_depth);
    side.group = static_cast<uint32_t>(scales->group);
  }
  return side;
}

Epilogue EpilogueOf(const MatmulProblem& problem) {
  const auto& scales = problem.output_scales;
  return {LinesOf(problem.output),
          LinesIfAny(problem.preactivation),
          LinesIfAny(problem.bias),
          scales ? LinesOf(scales->scale) : Lines{},
          scales ? LinesIfAny(scales->offset) : Lines{},
          problem.activation};
}

// In which both sides are multiplied.
DType FactorTypeOf(const MatmulProblem& problem) {
  const DType left = problem.left.type;
  const DType right = problem.right.type;
  if (left == right || problem.weight_scales) return left;
  const bool no_bfloat = left != DType::kBfloat16 && right != DType::kBfloat16;
  return no_bfloat && problem.narrowing == Narrowing::kFloat16 ? DType::kFloat16 : DType::kFloat32;
}

// The steps of a product on cuBLASLt, and their places in the workspace. None depends on an address.
class BlasSteps {
 public:
  explicit BlasSteps(const MatmulProblem& problem) : problem_(problem), type_(FactorTypeOf(problem)) {
    const auto reserve = [&](int64_t bytes) { return std::exchange(bytes_, bytes_ + RoundUp(bytes, 256)); };
    const auto reserve_side = [&](const Lines& lines) { return reserve(lines.count * PitchOf(lines) * SizeOf(type_)); };
    if (!InPlace(problem.left)) left_at_ = reserve_side(LinesOf(problem.left));
    if (!InPlace(problem.right)) right_at_ = reserve_side(RightSideOf(problem).values);
    // cuBLASLt may turn down any epilogue.
    if (!DirectOutput() || problem.bias || problem.activation != Activation::kNone) {
      products_at_ = reserve(problem.output.elements() * SizeOf(DType::kFloat32));
    }
  }

  int64_t workspace_bytes() const { return bytes_; }
  bool expands_weights() const { return right_at_.has_value(); }

  void Run(std::byte* workspace, const GpuStream& stream) const {
    const Side right = RightSideOf(problem_);
    const Side left{.values = LinesOf(problem_.left), .scale = {}, .offset = {}};
    BlasProduct product{.left = left_at_ ? Expand(left, false, workspace + *left_at_, stream) : *InPlace(problem_.left),
                        .right = right_at_ ? Expand(right, right.along_depth, workspace + *right_at_, stream)
                                           : *InPlace(problem_.right),
                        .output = {},
                        .tf32 = type_ == DType::kFloat32 && problem_.narrowing != Narrowing::kNone};
    if (const auto fused = Fused(product); fused && MultiplyOnBlas(*fused, workspace, stream)) return;

    std::byte* const products = workspace + products_at_.value_or(0);
    product.output = *BlasMatrices::Of(TensorView::Contiguous(products, DType::kFloat32, problem_.output.shape),
                                       problem_.batch_rank());
    if (!products_at_ || !MultiplyOnBlas(product, workspace, stream)) {
      Fail(Fault::kUnsupported, "cuBLASLt has no kernel for {} times {}", ToString(problem_.left.shape),
           ToString(problem_.right.shape));
    }
    Check(LaunchEpilogue({reinterpret_cast<const float*>(products), EpilogueOf(problem_)}, stream.handle),
          "launch the matmul's epilogue");
  }

 private:
  // Tensor cores want lines that start at multiples of 16 bytes.
  static int64_t PitchOf(const Lines& lines) { return RoundUp(lines.length, 8); }

  std::optional<BlasMatrices> InPlace(const TensorView& side) const {
    return side.type == type_ ? BlasMatrices::Of(side, problem_.batch_rank()) : std::nullopt;
  }

  BlasMatrices Expand(const Side& side, bool transposed, std::byte* to, const GpuStream& stream) const {
    const int64_t pitch = PitchOf(side.values);
    const int64_t lines = side.values.count / problem_.batch();
    Check(LaunchExpansion({side, to, type_, pitch}, stream.handle), "launch the expansion of a matmul's side");
    return {to, type_, transposed, side.values.length, lines, pitch, problem_.batch(), lines * pitch};
  }

  std::optional<BlasMatrices> DirectOutput() const {
    const auto output = BlasMatrices::Of(problem_.output, problem_.batch_rank());
    if (!output || output->transposed || output->batch_stride < output->pitch * output->lines ||
        problem_.preactivation) {
      return std::nullopt;
    }
    return output->type == type_ || output->type == DType::kFloat32 ? output : std::nullopt;
  }

  // cuBLASLt's own epilogue has one output, a bias of the output's type, and of our activations only GELU.
  std::optional<BlasProduct> Fused(BlasProduct product) const {
    const auto output = DirectOutput();
    product.gelu = problem_.activation == Activation::kGelu;
    if (!output || (!product.gelu && problem_.activation != Activation::kNone)) return std::nullopt;
    product.output = *output;
    if (!problem_.bias) return product;

    TensorView first_rows = *problem_.bias;
    for (int64_t axis = problem_.batch_rank(); axis < first_rows.rank() - 1; ++axis) {
      if (std::exchange(first_rows.shape[axis], 1) > 1 && first_rows.strides[axis] != 0) return std::nullopt;
    }
    const auto bias = BlasMatrices::Of(first_rows, problem_.batch_rank());
    if (!bias || bias->transposed || bias->type != output->type) return std::nullopt;
    product.bias = bias->data;
    product.bias_batch_stride = bias->batch > 1 ? bias->batch_stride : 0;
    const bool aligned = reinterpret_cast<uintptr_t>(product.bias) % 16 == 0 && product.bias_batch_stride % 8 == 0;
    return aligned ? std::optional(product) : std::nullopt;
  }

  const MatmulProblem& problem_;
  DType type_;
  int64_t bytes_ = static_cast<int64_t>(BlasWorkspace());
  std::optional<int64_t> left_at_;
  std::optional<int64_t> right_at_;
  std::optional<int64_t> products_at_;
};

void MultiplyFewRows(const MatmulProblem& problem, const GpuStream& stream) {
  Check(
      LaunchFewRows({LinesOf(problem.left), RightSideOf(problem), EpilogueOf(problem), problem.rows()}, stream.handle),
      "launch a matmul of few rows");
}

}  // namespace

Prepared Prepare(MatmulProblem problem) {
  constexpr int64_t kMostFewRows = 8;
  const int64_t longest = std::max({problem.rows(), problem.depth(), problem.columns()});
  if (longest > std::numeric_limits<int32_t>::max() / problem.batch()) {
    Fail(Fault::kUnsupported, "the CUDA backend multiplies fewer than 2^31 rows, features and columns in all batches");
  }
  const BlasSteps steps(problem);
  if (problem.depth() == 0 || (steps.expands_weights() && problem.rows() <= kMostFewRows)) {
    return MakeKernel<GpuStream>(std::move(problem), "cuda_few_rows", 0, MultiplyFewRows);
  }
  const size_t workspace_bytes = steps.workspace_bytes();
  return MakeKernel<GpuStream>(std::move(problem), kMmaKernel, workspace_bytes,
                               [](const MatmulProblem& bound, std::byte* workspace, const GpuStream& stream) {
                                 BlasSteps(bound).Run(workspace, stream);
                               });
}

}  // namespace foothill::cuda
