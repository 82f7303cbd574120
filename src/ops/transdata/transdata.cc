#include "ops/transdata/transdata.h"

#include "core/arithmetic.h"
#include "ops/atb_refusal.h"

namespace foothill {
namespace {

constexpr int64_t kNzRows = 16;

int64_t NzGroupOf(const TensorView& input) {
  if (!IsHalf(input.type) && input.type != DType::kInt8) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, "x is {}, expected FLOAT16, BF16 or INT8", NameOf(input.type));
  }
  return 32 / SizeOf(input.type);
}

}  // namespace

TensorView InferNz(const TensorView& nd) {
  const int64_t group = NzGroupOf(nd);
  const int64_t rank = nd.rank();
  if (rank != 2 && rank != 3) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM_NUM, "x is {}, expected [rows,columns] or [planes,rows,columns]",
             ToString(nd.shape));
  }
  return TensorView::Contiguous(
      nullptr, nd.type,
      {rank == 3 ? nd.shape[0] : 1, CeilDiv(nd.shape[rank - 1], group), RoundUp(nd.shape[rank - 2], kNzRows), group});
}

TensorView InferNd(const TensorView& nz, const Dims& crops) {
  NzGroupOf(nz);
  if (nz.rank() != 4) RefuseAs(atb::ERROR_INVALID_TENSOR_DIM_NUM, "x is {}, expected 4 dims", ToString(nz.shape));
  TensorView nd = TensorView::Contiguous(nullptr, nz.type, {nz.shape[0], crops[0], crops[1]});
  CheckAs(atb::ERROR_INVALID_TENSOR_DIM, [&] {
    CheckAddressable(nd, "output");
    CheckShape(nz, "x", InferNz(nd).shape, fmt::format("the NZ form of outCrops {}", ToString(crops)));
  });
  return nd;
}

void PlanTransdata(const TensorView& input, const TensorView& output, bool to_nz, PlanBuilder& builder) {
  const TensorView& nd = to_nz ? input : output;
  const TensorView& nz = to_nz ? output : input;
  const int64_t size = SizeOf(nz.type);
  const int64_t rows = nd.shape[nd.rank() - 2];
  const int64_t columns = nd.shape.back();
  const int64_t group = nz.shape[3];
  if (to_nz && nz.elements() != nd.elements()) builder.Add(ClearProblem{nz});
  const auto copy = [&](int64_t first_group, int64_t groups, int64_t width) {
    if (groups * width == 0) return;
    const Dims shape = {nz.shape[0], groups, rows, width};
    const TensorView plain{nd.data + first_group * group * size, nz.type, shape, {rows * columns, group, columns, 1}};
    const TensorView fractal{nz.data + first_group * nz.strides[1] * size, nz.type, shape, nz.strides};
    builder.Add(to_nz ? CopyProblem{fractal, plain} : CopyProblem{plain, fractal});
  };
  copy(0, columns / group, group);
  copy(columns / group, 1, columns % group);
}

}  // namespace foothill
