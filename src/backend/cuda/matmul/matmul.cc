// The expert matmul, on cuBLASLt. Its matrices are column-major, so it is asked for output^T = right^T . left^T.
#include <cublasLt.h>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "backend/cuda/copy/copy.h"
#include "backend/cuda/kernel_names.h"
#include "backend/cuda/matmul/epilogue.h"
#include "backend/cuda/prepare.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

// The start of the workspace is cuBLASLt's own, and the float32 products follow. These are the sizes that NVIDIA
// recommends: with less, it passes over its fastest kernels. A plan may run on any of the GPUs.
uint64_t LibraryWorkspace() {
  static const uint64_t bytes = [] {
    for (int gpu = 0; gpu < GpuCount(); ++gpu) {
      if (GpuAttribute(cudaDevAttrComputeCapabilityMajor, gpu) >= 9) return 32 << 20;
    }
    return 4 << 20;
  }();
  return bytes;
}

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

// A batch of column-major matrices that do not overlap.
struct BlasMatrices {
  std::byte* data;
  DType type;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int64_t batch_stride;

  // The view's last axis becomes the rows, and those between its first and last the columns.
  static BlasMatrices OfContiguous(const TensorView& view) {
    const int64_t rows = view.shape.back();
    const int64_t elements = view.elements() / view.shape[0];
    return {view.data, view.type, rows, elements / rows, rows, elements};
  }

  // The same, if the strides allow.
  static std::optional<BlasMatrices> Of(const TensorView& view) {
    const int64_t rows = view.shape.back();
    BlasMatrices matrices{view.data, view.type, rows, 1, rows, view.strides[0]};
    for (int64_t axis = view.rank() - 2; axis > 0; --axis) {
      if (view.shape[axis] == 1) continue;
      if (matrices.columns == 1) matrices.pitch = view.strides[axis];
      if (view.strides[axis] != matrices.pitch * matrices.columns) return std::nullopt;
      matrices.columns *= view.shape[axis];
    }
    if (view.shape[0] == 1) matrices.batch_stride = matrices.pitch * matrices.columns;
    const bool dense_rows = rows == 1 || view.strides.back() == 1;
    const bool apart = matrices.pitch >= rows && matrices.batch_stride >= matrices.pitch * matrices.columns;
    return dense_rows && apart ? std::optional(matrices) : std::nullopt;
  }

  cublasLtMatrixLayoutOpaque_t Layout(int32_t batch) const {
    cudaDataType_t element = type == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
    if (type == DType::kFloat32) element = CUDA_R_32F;
    cublasLtMatrixLayoutOpaque_t layout;
    CheckBlas(cublasLtMatrixLayoutInit(&layout, element, rows, columns, pitch));
    CheckBlas(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof(batch)));
    CheckBlas(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &batch_stride,
                                               sizeof(batch_stride)));
    return layout;
  }

  // Of every column's start, up to the 256 bytes that cuBLASLt assumes.
  uint32_t Alignment() const {
    const uint64_t multiples = reinterpret_cast<uintptr_t>(data) | (pitch | batch_stride) * SizeOf(type) | 256;
    return multiples & -multiples;
  }
};

class BlasProduct {
 public:
  BlasProduct(const MatmulProblem& problem, std::byte* workspace, const GpuStream& stream)
      : batch_(static_cast<int32_t>(problem.batch())),
        workspace_(workspace),
        stream_(stream),
        left_(BlasMatrices::OfContiguous(problem.left)),
        right_(ReadRight(problem.right)) {}

  // False, with nothing launched, if cuBLASLt has no kernel for this.
  bool Multiply(const BlasMatrices& output, const BiasRows& bias, bool gelu) const {
    cublasLtMatmulDescOpaque_t operation;
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
      CheckBlas(cublasLtMatmulDescSetAttribute(&operation, attribute, static_cast<const void*>(&value),
                                               sizeof(decltype(value))));
    };
    CheckBlas(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{transposed_ ? CUBLAS_OP_T : CUBLAS_OP_N});
    if (bias.data != nullptr) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{gelu ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_BIAS});
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<const void*>(bias.data));
      set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, bias.batch_stride);
    } else if (gelu) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_GELU});
    }

    cublasLtMatmulPreferenceOpaque_t preference;
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      CheckBlas(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof(value)));
    };
    CheckBlas(cublasLtMatmulPreferenceInit(&preference));
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, LibraryWorkspace());
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, right_.Alignment());
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, left_.Alignment());
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, output.Alignment());
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, output.Alignment());

    auto a = right_.Layout(batch_);
    auto b = left_.Layout(batch_);
    auto d = output.Layout(batch_);
    cublasLtHandle_t handle = BlasHandle(stream_.gpu);
    cublasLtMatmulHeuristicResult_t choice{};
    int choices = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle, &operation, &a, &b, &d, &d, &preference, 1, &choice, &choices);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) CheckBlas(status);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || choices == 0) return false;
    const float one = 1;
    const float zero = 0;
    CheckBlas(cublasLtMatmul(handle, &operation, &one, right_.data, &a, left_.data, &b, &zero, output.data, &d,
                             output.data, &d, &choice.algo, workspace_, LibraryWorkspace(), stream_.handle));
    return true;
  }

 private:
  BlasMatrices ReadRight(const TensorView& right) {
    if (const auto matrices = BlasMatrices::Of(right)) return *matrices;
    TensorView swapped = right;
    std::swap(swapped.shape[1], swapped.shape[2]);
    std::swap(swapped.strides[1], swapped.strides[2]);
    if (const auto matrices = BlasMatrices::Of(swapped)) {
      transposed_ = true;
      return *matrices;
    }
    right_copy_ = AllocateOn(stream_, right.elements() * SizeOf(right.type));
    const TensorView dense = TensorView::Contiguous(right_copy_.get(), right.type, right.shape);
    RunCopy({dense, right}, stream_);
    return BlasMatrices::OfContiguous(dense);
  }

  int32_t batch_;
  std::byte* workspace_;
  GpuStream stream_;
  bool transposed_ = false;
  StreamBuffer right_copy_;
  BlasMatrices left_;
  BlasMatrices right_;
};

// cuBLASLt's own epilogue has one output, a bias of the output's type, and of our activations only GELU.
bool FitsBlasEpilogue(const MatmulProblem& problem, const BiasRows& bias) {
  const bool aligned_bias = reinterpret_cast<uintptr_t>(bias.data) % 16 == 0 && bias.batch_stride % 8 == 0;
  const bool plain_bias = bias.type == problem.output.type && bias.column_stride == 1 && bias.batch_stride >= 0;
  return !problem.preactivation && (!problem.bias || (plain_bias && aligned_bias)) &&
         (problem.activation == Activation::kNone || problem.activation == Activation::kGelu);
}

Epilogue::Output EpilogueOutput(const TensorView& view) {
  Epilogue::Output output{view.data, {}};
  std::ranges::copy(view.strides, output.strides.begin());
  return output;
}

size_t MatmulWorkspace(const MatmulProblem& problem) {
  if (std::max({problem.batch() * problem.rows(), problem.depth(), problem.columns()}) >
      std::numeric_limits<int32_t>::max()) {
    Fail(Fault::kUnsupported, "the CUDA backend multiplies fewer than 2^31 rows, features and columns at a time");
  }
  return LibraryWorkspace() + problem.batch() * problem.rows() * problem.columns() * sizeof(float);
}

void RunMatmul(const MatmulProblem& problem, std::byte* workspace, const GpuStream& stream) {
  const BlasProduct product(problem, workspace, stream);
  const BiasRows bias = BiasRowsOf(problem.bias);
  const auto output = BlasMatrices::Of(problem.output);
  if (output && FitsBlasEpilogue(problem, bias) &&
      product.Multiply(*output, bias, problem.activation == Activation::kGelu)) {
    return;
  }

  const TensorView products =
      TensorView::Contiguous(workspace + LibraryWorkspace(), DType::kFloat32, problem.output.shape);
  if (!product.Multiply(BlasMatrices::OfContiguous(products), {}, false)) {
    Fail(Fault::kUnsupported, "cuBLASLt has no kernel for {} times {}", ToString(problem.left.shape),
         ToString(problem.right.shape));
  }
  Epilogue epilogue{};
  epilogue.products = reinterpret_cast<const float*>(products.data);
  std::ranges::copy(products.shape, epilogue.shape.begin());
  epilogue.type = problem.output.type;
  epilogue.bias = bias;
  epilogue.activation = problem.activation;
  epilogue.output = EpilogueOutput(problem.output);
  if (problem.preactivation) epilogue.preactivation = EpilogueOutput(*problem.preactivation);
  Check(LaunchEpilogue(epilogue, stream.handle), "launch the matmul's epilogue");
}

}  // namespace

Prepared Prepare(MatmulProblem problem) {
  CheckMultiplies(problem.left.type);
  const size_t workspace_bytes = MatmulWorkspace(problem);
  return MakeKernel<GpuStream>(std::move(problem), kMmaKernel, workspace_bytes, RunMatmul);
}

}  // namespace foothill::cuda
