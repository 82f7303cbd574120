// Chooses the kernel for an attention problem, and launches it.
#include <algorithm>
#include <numbers>
#include <optional>

#include "backend/cuda/attention/layout.h"
#include "backend/cuda/attention/sm90/planner.h"
#include "backend/cuda/kernel_names.h"
#include "backend/cuda/prepare.h"
#include "core/error.h"

namespace foothill::cuda {
namespace {

bool HasPlainScores(const AttentionProblem& problem) { return problem.scale > 0 && problem.modifiers.IsPlain(); }

bool NeedsFullKernel(const AttentionProblem& problem) {
  return !HasPlainScores(problem) || problem.sinks.data != nullptr || problem.dropout.present() ||
         problem.pages.present() || problem.blocks.key_counts.present() || problem.blocks.patterns.present();
}

// The shape that takes any addresses.
TileShape GeneralShape(const AttentionProblem& problem) {
  return problem.input_type == DType::kFloat32 ? kShapeFloat : kShapeGeneral;
}

// The shape for these sizes, provided that the addresses allow it.
TileShape FastestShape(const AttentionProblem& problem) {
  const int64_t features = std::max(problem.key_size, problem.value_size);
  if (!IsHalf(problem.input_type) || problem.output_type != problem.input_type || features > kShape256.features) {
    return GeneralShape(problem);
  }
  if (features > kShape128.features) return kShape256;
  if (IsDecoding(problem)) {
    const int64_t rows = LongestOf(problem.sequences).queries * HeadsThatShareKeys(problem);
    return rows <= kShapeDecode.rows ? kShapeDecode : kShapeFull128;
  }
  if (NeedsFullKernel(problem)) return kShapeFull128;
  return features > kShape64.features ? kShape128 : kShape64;
}

bool SuitsWgmma(const AttentionProblem& problem) {
  const TileShape shape = FastestShape(problem);
  return WgmmaIsChosen() && !shape.general && shape.features <= kShape128.features && !IsDecoding(problem) &&
         sm90::Takes(problem);
}

bool BiasLiesInPairs(const AttentionProblem& problem) {
  const HeadsView& view = problem.modifiers.bias.values;
  return problem.modifiers.bias.type == problem.input_type && view.feature_stride == 1 &&
         (view.sequence_stride | view.head_stride | view.token_stride) % 2 == 0 &&
         reinterpret_cast<uintptr_t>(view.data) % sizeof(uint32_t) == 0;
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
  arguments.pages = problem.pages;
  arguments.blocks = problem.blocks;
  arguments.band = problem.band;
  arguments.mask = problem.mask;
  arguments.scale = problem.scale * std::numbers::log2e_v<float>;
  arguments.plain = HasPlainScores(problem);
  arguments.bias_in_pairs = BiasLiesInPairs(problem);
  arguments.modifiers = problem.modifiers;
  arguments.sinks = problem.sinks;
  if (problem.dropout.present()) arguments.dropout = problem.dropout;
  arguments.quantization = problem.quantization;
  return arguments;
}

bool InputsAreChunked(const AttentionArguments& arguments) {
  return arguments.query.chunked && arguments.key.chunked && arguments.value.chunked;
}

// All that the shapes decide. Addresses that are not aligned still send a launch to a slower kernel.
class AttentionPlan {
 public:
  explicit AttentionPlan(const AttentionProblem& problem)
      : fastest_(problem, ChooseTiling(problem, FastestShape(problem))),
        general_(problem, ChooseTiling(problem, GeneralShape(problem))),
        tiled_name_(problem.input_type == DType::kFloat32 ? kFmaKernel : kMmaKernel) {
    if (!SuitsWgmma(problem)) return;
    const AttentionArguments arguments = ArgumentsOf(problem);
    if (InputsAreChunked(arguments) && arguments.output.chunked) wgmma_.emplace(problem, NeedsFullKernel(problem));
  }

  const char* name() const { return wgmma_ ? kWgmmaKernel : tiled_name_; }

  size_t bytes() const {
    const size_t most = std::max({fastest_.bytes(), general_.bytes(), wgmma_ ? wgmma_->bytes() : 0});
    return most == 0 ? 0 : most + AttentionLayout::kAlignment;
  }

  const char* operator()(const AttentionProblem& bound, std::byte* workspace, const GpuStream& stream) const {
    AttentionArguments arguments = ArgumentsOf(bound);
    std::byte* const aligned = workspace + -reinterpret_cast<uintptr_t>(workspace) % AttentionLayout::kAlignment;
    const bool chunked = InputsAreChunked(arguments);
    if (wgmma_ && chunked && arguments.output.chunked) {
      wgmma_->Run(bound, arguments, aligned, stream);
      return kWgmmaKernel;
    }
    (chunked ? fastest_ : general_).Prepare(bound, arguments, aligned, stream);
    RunTiles(arguments, stream);
    return tiled_name_;
  }

 private:
  AttentionLayout fastest_;
  AttentionLayout general_;
  const char* tiled_name_;
  std::optional<sm90::Planner> wgmma_;
};

}  // namespace

Prepared Prepare(AttentionProblem problem) {
  if ((problem.input_type == DType::kFloat32) != (problem.output_type == DType::kFloat32)) {
    Fail(Fault::kUnsupported, "the CUDA backend's attention does not turn {} into {}", NameOf(problem.input_type),
         NameOf(problem.output_type));
  }
  AttentionPlan plan(problem);
  const char* const name = plan.name();
  const size_t bytes = plan.bytes();
  return MakeKernel<GpuStream>(std::move(problem), name, bytes, std::move(plan));
}

}  // namespace foothill::cuda
