#include <cublasLt.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "emulator/gpus.h"
#include "emulator/matrices.h"

namespace emulator {
namespace {

using Layout = cublasLtMatrixLayoutOpaque_t;

template <class T>
cublasStatus_t SetField(T& field, const void* value, size_t bytes) {
  if (bytes != sizeof(T)) Misuse("a cuBLASLt attribute has the wrong size");
  field = *static_cast<const T*>(value);
  return CUBLAS_STATUS_SUCCESS;
}

DType HalfType(const Layout& layout) { return layout.type == CUDA_R_16F ? DType::kFloat16 : DType::kBfloat16; }

float ElementAt(const void* data, const Layout& layout, int64_t index) {
  if (layout.type == CUDA_R_32F) return static_cast<const float*>(data)[index];
  return Widen(static_cast<const uint16_t*>(data)[index], HalfType(layout));
}

// One matrix of the batch, as its columns or as its rows. TF32 is taken at its worst, which drops 13 bits.
std::vector<float> ReadLines(const void* data, const Layout& layout, int64_t batch, bool as_rows,
                             cublasComputeType_t compute) {
  const uint32_t kept_bits = compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? 0xFFFFE000 : 0xFFFFFFFF;
  std::vector<float> lines(layout.rows * layout.columns);
  for (int64_t column = 0; column < layout.columns; ++column) {
    for (int64_t row = 0; row < layout.rows; ++row) {
      const float value = ElementAt(data, layout, batch * layout.batch_stride + column * layout.pitch + row);
      lines[as_rows ? row * layout.columns + column : column * layout.rows + row] =
          std::bit_cast<float>(std::bit_cast<uint32_t>(value) & kept_bits);
    }
  }
  return lines;
}

float ApplyEpilogue(const cublasLtMatmulDescOpaque_t& operation, const Layout& d, int64_t batch, int64_t row, float z) {
  if ((operation.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0) {
    z += ElementAt(operation.bias, d, batch * operation.bias_batch_stride + row);
  }
  if ((operation.epilogue & CUBLASLT_EPILOGUE_GELU) == 0) return z;
  return z / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<float>) * (z + 0.044715F * z * z * z)));
}

}  // namespace
}  // namespace emulator

using namespace emulator;

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "not supported"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  static constexpr std::array<int, kGpus> kHandles = {0, 1};
  *handle = &kHandles[CurrentGpu()];
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayout_t layout, cudaDataType_t type, int64_t rows,
                                        int64_t columns, int64_t pitch) {
  if (pitch < rows) Misuse("a matrix's columns overlap");
  *layout = {type, rows, columns, pitch, 1, 0};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t bytes) {
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return SetField(layout->batch, value, bytes);
  return SetField(layout->batch_stride, value, bytes);
}

cublasStatus_t cublasLtMatmulDescInit(cublasLtMatmulDesc_t operation, cublasComputeType_t compute,
                                      cudaDataType_t /*scale*/) {
  *operation = {};
  operation->compute = compute;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return SetField(operation->transform_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return SetField(operation->transform_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return SetField(operation->epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return SetField(operation->bias, value, bytes);
    default: return SetField(operation->bias_batch_stride, value, bytes);
  }
}

cublasStatus_t cublasLtMatmulPreferenceInit(cublasLtMatmulPreference_t preference) {
  *preference = {{256, 256, 256, 256}, 0, 0};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return SetField(preference->workspace_bytes, value, bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return SetField(preference->reductions, value, bytes);
    default: return SetField(preference->alignments[attribute], value, bytes);
  }
}

// Offers no epilogue for an output that is not aligned to 16 bytes, so that tests meet a refusal.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t /*a*/, cublasLtMatrixLayout_t /*b*/,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  if (operation->epilogue != 0 && preference->alignments[3] < 16) return CUBLAS_STATUS_NOT_SUPPORTED;
  results->algo = *preference;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const float* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const float* beta, const void* c,
                              cublasLtMatrixLayout_t /*c_layout*/, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  const bool transposed = operation->transform_a == CUBLAS_OP_T;
  const bool b_transposed = operation->transform_b == CUBLAS_OP_T;
  const int64_t depth = b_transposed ? b_layout->columns : b_layout->rows;
  if (*handle != CurrentGpu()) Misuse("the cuBLASLt handle is another GPU's");
  if (*alpha != 1 || *beta != 0) Misuse("only a plain product is emulated");
  if ((transposed ? a_layout->rows : a_layout->columns) != depth ||
      (transposed ? a_layout->columns : a_layout->rows) != d_layout->rows ||
      (b_transposed ? b_layout->rows : b_layout->columns) != d_layout->columns || a_layout->batch != d_layout->batch ||
      b_layout->batch != d_layout->batch) {
    Misuse("the matrices' shapes do not fit");
  }
  if (a_layout->type != b_layout->type || (d_layout->type != a_layout->type && d_layout->type != CUDA_R_32F)) {
    Misuse("cuBLASLt does not multiply these types");
  }
  const auto aligned = [](const void* data, uint32_t bytes) { return reinterpret_cast<uintptr_t>(data) % bytes == 0; };
  const auto& needs = algorithm->alignments;
  if (!aligned(a, needs[0]) || !aligned(b, needs[1]) || !aligned(c, needs[2]) || !aligned(d, needs[3]) ||
      !aligned(workspace, 256) || workspace_bytes < algorithm->workspace_bytes) {
    Misuse("the algorithm does not get what its preference promised");
  }

  Enqueue(stream, [=, how = *operation, left = *a_layout, right = *b_layout, out = *d_layout] {
    for (int64_t batch = 0; batch < out.batch; ++batch) {
      const std::vector<float> rows = ReadLines(a, left, batch, !transposed, how.compute);
      const std::vector<float> columns = ReadLines(b, right, batch, b_transposed, how.compute);
      for (int64_t place = 0; place < out.rows * out.columns; ++place) {
        const int64_t row = place % out.rows;
        const int64_t column = place / out.rows;
        const float* const first = &rows[row * depth];
        const float sum = std::inner_product(first, first + depth, &columns[column * depth], 0.0F);
        const float z = ApplyEpilogue(how, out, batch, row, sum);
        const int64_t at = batch * out.batch_stride + column * out.pitch + row;
        if (out.type == CUDA_R_32F) {
          static_cast<float*>(d)[at] = z;
        } else {
          static_cast<uint16_t*>(d)[at] = Narrow(z, HalfType(out));
        }
      }
    }
    std::memset(workspace, 0xFF, workspace_bytes);
  });
  return CUBLAS_STATUS_SUCCESS;
}
