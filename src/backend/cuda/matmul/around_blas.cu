// What cuBLASLt leaves to do before a product and after it.
#include "backend/cuda/matmul/epilogue.cuh"

namespace foothill::cuda {
namespace {

__global__ void ExpandSide(const __grid_constant__ Expansion expansion) {
  const Lines& from = expansion.from.values;
  ForEachRun<8>(from.count, from.length, [&](int64_t line, int64_t first) {
    StoreFloats(LoadScaled(expansion.from, line, StartOf(from, line), first), expansion.to,
                line * expansion.pitch + first, expansion.type, from.length - first);
  });
}

__global__ void FinishProducts(const __grid_constant__ ProductsToFinish work) {
  const int64_t columns = work.epilogue.output.length;
  ForEachRun<8>(work.epilogue.output.count, columns, [&](int64_t row, int64_t column) {
    const int64_t count = columns - column;
    Finish(work.epilogue, Floats::Load(work.products + row * columns + column, count), row, column, count);
  });
}

}  // namespace

cudaError_t LaunchExpansion(const Expansion& expansion, cudaStream_t stream) {
  const Lines& from = expansion.from.values;
  return Launch(ExpandSide, GridForRuns<8>(from.count, from.length), stream, expansion);
}

cudaError_t LaunchEpilogue(const ProductsToFinish& products, cudaStream_t stream) {
  const Lines& output = products.epilogue.output;
  return Launch(FinishProducts, GridForRuns<8>(output.count, output.length), stream, products);
}

}  // namespace foothill::cuda
