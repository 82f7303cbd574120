#include "backend/cuda/matmul/blas.h"

#include <cublasLt.h>

#include <map>
#include <mutex>

#include "core/error.h"
#include "core/joined_axes.h"

namespace foothill::cuda {
namespace {

void CheckBlas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Fail(status == CUBLAS_STATUS_ALLOC_FAILED ? Fault::kOutOfMemory : Fault::kKernelFailed, "cuBLASLt failed: {}",
       cublasLtGetStatusString(status));
}

cublasLtHandle_t BlasHandle(int gpu) {
  struct Handles {
    std::mutex mutex;
    std::map<int, cublasLtHandle_t> by_gpu;
  };
  static auto* const handles = new Handles;
  const std::scoped_lock lock(handles->mutex);
  cublasLtHandle_t& handle = handles->by_gpu[gpu];
  if (handle == nullptr) CheckBlas(cublasLtCreate(&handle));
  return handle;
}

cublasLtMatrixLayoutOpaque_t LayoutOf(const BlasMatrices& matrices) {
  cudaDataType_t element = matrices.type == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
  if (matrices.type == DType::kFloat32) element = CUDA_R_32F;
  cublasLtMatrixLayoutOpaque_t layout;
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    CheckBlas(cublasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof(value)));
  };
  CheckBlas(cublasLtMatrixLayoutInit(&layout, element, matrices.length, matrices.lines, matrices.pitch));
  set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(matrices.batch));
  set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
  return layout;
}

// Of every line's start, up to the 256 bytes that cuBLASLt assumes.
uint32_t AlignmentOf(const BlasMatrices& matrices) {
  const uint64_t multiples = reinterpret_cast<uintptr_t>(matrices.data) |
                             (matrices.pitch | matrices.batch_stride) * SizeOf(matrices.type) | 256;
  return multiples & -multiples;
}

}  // namespace

std::optional<BlasMatrices> BlasMatrices::Of(const TensorView& view, int64_t batch_rank) {
  const auto batch = JoinAxes(view, 0, batch_rank);
  const auto rows = JoinAxes(view, batch_rank, view.rank() - 1);
  if (!batch || !rows) return std::nullopt;
  const JoinedAxis columns{view.shape.back(), view.strides.back()};
  for (const bool transposed : {false, true}) {
    const JoinedAxis& along = transposed ? *rows : columns;
    const JoinedAxis& across = transposed ? columns : *rows;
    const int64_t pitch = across.count == 1 ? along.count : across.stride;
    if ((along.count > 1 && along.stride != 1) || pitch < along.count || pitch > INT32_MAX) continue;
    const int64_t batch_stride = batch->count == 1 ? pitch * across.count : batch->stride;
    return BlasMatrices{view.data, view.type, transposed, along.count, across.count, pitch, batch->count, batch_stride};
  }
  return std::nullopt;
}

// The sizes that NVIDIA recommends: with less, cuBLASLt passes over its fastest kernels. A plan may run on any GPU.
uint64_t BlasWorkspace() {
  static const uint64_t bytes = [] {
    for (int gpu = 0; gpu < GpuCount(); ++gpu) {
      if (GpuAttribute(cudaDevAttrComputeCapabilityMajor, gpu) >= 9) return 32 << 20;
    }
    return 4 << 20;
  }();
  return bytes;
}

// Its matrices are column-major, so it is asked for output^T = right^T . left^T.
bool MultiplyOnBlas(const BlasProduct& product, std::byte* workspace, const GpuStream& stream) {
  const BlasMatrices& left = product.left;
  const BlasMatrices& right = product.right;
  const BlasMatrices& output = product.output;
  cublasLtMatmulDescOpaque_t operation;
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    CheckBlas(cublasLtMatmulDescSetAttribute(&operation, attribute, static_cast<const void*>(&value),
                                             sizeof(decltype(value))));
  };
  CheckBlas(
      cublasLtMatmulDescInit(&operation, product.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
  set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t{left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  if (product.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{product.gelu ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_BIAS});
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
    set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, product.bias_batch_stride);
  } else if (product.gelu) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_GELU});
  }

  cublasLtMatmulPreferenceOpaque_t preference;
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    CheckBlas(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof(value)));
  };
  CheckBlas(cublasLtMatmulPreferenceInit(&preference));
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, BlasWorkspace());
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, AlignmentOf(right));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, AlignmentOf(left));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, AlignmentOf(output));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, AlignmentOf(output));

  auto a = LayoutOf(right);
  auto b = LayoutOf(left);
  auto d = LayoutOf(output);
  cublasLtHandle_t handle = BlasHandle(stream.gpu);
  cublasLtMatmulHeuristicResult_t choice{};
  int choices = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle, &operation, &a, &b, &d, &d, &preference, 1, &choice, &choices);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) CheckBlas(status);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || choices == 0) return false;
  const float one = 1;
  const float zero = 0;
  CheckBlas(cublasLtMatmul(handle, &operation, &one, right.data, &a, left.data, &b, &zero, output.data, &d, output.data,
                           &d, &choice.algo, workspace, BlasWorkspace(), stream.handle));
  return true;
}

}  // namespace foothill::cuda
