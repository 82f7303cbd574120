#include <algorithm>

#include "backend/cuda/combine/reduction.h"
#include "backend/cuda/copy/upload.h"
#include "backend/cuda/prepare.h"

namespace foothill::cuda {
namespace {

void RunCombine(const CombineProblem& problem, const GpuStream& stream) {
  const auto rows_of = [](const TensorView& view) {
    return Reduction::Rows{view.data, view.strides[0], view.strides[1]};
  };
  std::vector<ReadableView> readable;
  std::vector<Reduction::Rows> sources;
  sources.reserve(problem.sources.size());
  for (const TensorView& source : problem.sources)
    sources.push_back(rows_of(readable.emplace_back(source, stream).view));

  Reduction reduction{};
  reduction.op = problem.op;
  reduction.type = problem.output.type;
  std::ranges::copy(problem.output.shape, reduction.shape.begin());
  reduction.bias = BiasRowsOf(problem.bias);
  reduction.output = rows_of(problem.output);
  reduction.sources = static_cast<int>(sources.size());
  const size_t near = std::min(sources.size(), Reduction::kNearSources);
  std::copy_n(sources.begin(), near, reduction.near.begin());

  StreamBuffer table;
  if (const auto far = std::as_bytes(std::span(sources).subspan(near)); !far.empty()) {
    table = AllocateOn(stream, far.size());
    reduction.far = reinterpret_cast<const Reduction::Rows*>(table.get());
    Check(LaunchUpload(table.get(), far, stream.handle), "send the ranks' addresses");
  }
  Check(LaunchReduction(reduction, stream.handle), "launch a reduction");
}

}  // namespace

Prepared Prepare(CombineProblem problem) { return MakeKernel<GpuStream>(std::move(problem), "reduce", 0, RunCombine); }

}  // namespace foothill::cuda
