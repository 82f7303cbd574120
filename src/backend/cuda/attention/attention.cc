// Chooses the kernel for an attention problem, and launches it.
#include <algorithm>
#include <numbers>

#include "backend/cuda/attention/layout.h"
#include "backend/cuda/attention/sm90/planner.h"
#include "backend/cuda/kernel_names.h"
#include "backend/cuda/prepare.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

// The shape for these sizes, provided that the addresses allow it.
TileShape FastestShape(const AttentionProblem& problem) {
  const int64_t features = std::max(problem.key_size, problem.value_size);
  if (!IsHalf(problem.input_type) || problem.output_type != problem.input_type || features > 128) return kShapeGeneral;
  return features > 64 ? kShape128 : kShape64;
}

bool IsPlain(const AttentionProblem& problem) { return problem.scale > 0 && problem.modifiers.IsPlain(); }

bool SuitsWgmma(const AttentionProblem& problem) {
  return WgmmaIsChosen() && IsPlain(problem) && !FastestShape(problem).general && sm90::Takes(problem);
}

AttentionArguments ArgumentsOf(const AttentionProblem& problem) {
  AttentionArguments arguments{};
  arguments.input_type = problem.input_type;
  arguments.output_type = problem.output_type;
  arguments.group = BlockCount(problem.heads / problem.kv_heads);
  arguments.key_size = static_cast<int>(problem.key_size);
  arguments.value_size = static_cast<int>(problem.value_size);
  arguments.query = OperandOf(problem.query, problem.input_type, problem.key_size);
  arguments.key = OperandOf(problem.key, problem.input_type, problem.key_size);
  arguments.value = OperandOf(problem.value, problem.input_type, problem.value_size);
  arguments.output = OperandOf(problem.output, problem.output_type, problem.value_size);
  arguments.lse = problem.lse;
  arguments.blocks = problem.blocks;
  arguments.band = problem.band;
  arguments.mask = problem.mask;
  arguments.scale = problem.scale * std::numbers::log2e_v<float>;
  arguments.plain = IsPlain(problem);
  arguments.modifiers = problem.modifiers;
  arguments.quantization = problem.quantization;
  return arguments;
}

bool InputsAreChunked(const AttentionArguments& arguments) {
  return arguments.query.chunked && arguments.key.chunked && arguments.value.chunked;
}

// Addresses that are not aligned still send the problem to a slower kernel.
const char* RunAttention(const AttentionProblem& problem, bool wgmma, std::byte* workspace, const GpuStream& stream) {
  AttentionArguments arguments = ArgumentsOf(problem);
  std::byte* const aligned = workspace + -reinterpret_cast<uintptr_t>(workspace) % AttentionLayout::kAlignment;
  const bool chunked = InputsAreChunked(arguments);
  if (wgmma && chunked && arguments.output.chunked) {
    sm90::Planner(problem).Run(arguments, aligned, stream);
    return kWgmmaKernel;
  }

  const AttentionLayout layout(problem, ChooseTiling(problem, chunked ? FastestShape(problem) : kShapeGeneral));
  if (layout.tiling().tiles > 0) {
    layout.Prepare(arguments, aligned, stream.handle);
    Check(LaunchAttention(arguments, stream.handle), "launch attention");
  }
  return kMmaKernel;
}

}  // namespace

Prepared Prepare(AttentionProblem problem) {
  CheckMultiplies(problem.input_type);
  if (problem.pages.present()) {
    Fail(Fault::kUnsupported, "the CUDA backend has no paged keys and values (blockTable); the CPU backend has");
  }
  const AttentionArguments arguments = ArgumentsOf(problem);
  const bool wgmma = SuitsWgmma(problem) && InputsAreChunked(arguments) && arguments.output.chunked;
  const auto bytes_for = [&](TileShape shape) {
    return AttentionLayout(problem, ChooseTiling(problem, shape)).bytes();
  };
  const size_t bytes = std::max(
      {bytes_for(FastestShape(problem)), bytes_for(kShapeGeneral), wgmma ? sm90::Planner(problem).bytes() : 0});
  return MakeKernel<GpuStream>(std::move(problem), wgmma ? kWgmmaKernel : kMmaKernel,
                               bytes == 0 ? 0 : bytes + AttentionLayout::kAlignment,
                               [wgmma](const AttentionProblem& bound, std::byte* workspace, const GpuStream& stream) {
                                 return RunAttention(bound, wgmma, workspace, stream);
                               });
}

}  // namespace foothill::cuda
