#include "backend/cuda/attention/backward/sm90/planner.h"

#include <algorithm>

#include "backend/cuda/attention/backward/sm90/arguments.h"

namespace foothill::cuda::backward {
namespace {

// The tensors of one side.
class SideViews {
 public:
  SideViews(const AttentionGradProblem& problem, const Arguments& arguments, bool of_keys)
      : arguments_(arguments),
        side_(of_keys ? arguments.keys : arguments.queries),
        reach_(of_keys ? KeyReach(problem) : QueryReach(problem)),
        grads_(of_keys ? 2 : 1) {}

  bool CanMap() const {
    bool can = reach_.read > 0;
    for (int index = 0; index < 2; ++index) {
      can = can && CanMapTokens(side_.inputs[index].view, Shape(index, reach_.read)) &&
            (index >= grads_ || CanMapTokens(side_.grads[index].view, Shape(index, reach_.written)));
    }
    return can;
  }

  std::array<TokenMap, 2> MapInputs(int window_rows) const { return Map(side_.inputs, 2, reach_.read, window_rows); }
  std::array<TokenMap, 2> MapGrads() const { return Map(side_.grads, grads_, reach_.written, kStoreRows); }
  int tiles() const { return side_.panel_count() / kTilePanels; }

 private:
  ViewShape Shape(int index, int64_t tokens) const {
    return {arguments_.sequences, side_.heads, tokens, arguments_.sizes[index]};
  }

  std::array<TokenMap, 2> Map(const std::array<Operand, 2>& operands, int count, int64_t tokens, int rows) const {
    std::array<TokenMap, 2> maps{};
    for (int index = 0; index < count; ++index)
      maps[index] = MapTokens(operands[index].view, Shape(index, tokens), rows);
    return maps;
  }

  const Arguments& arguments_;
  const Side& side_;
  Reach reach_;
  int grads_;
};

}  // namespace

bool HopperTakes(const AttentionGradProblem& problem, const Arguments& arguments) {
  return std::ranges::max(arguments.sizes) <= kMostHopperFeatures && SideViews(problem, arguments, false).CanMap() &&
         SideViews(problem, arguments, true).CanMap();
}

void RunOnHopper(const AttentionGradProblem& problem, const Arguments& arguments, const GpuStream& stream) {
  const int multiprocessors = GpuAttribute(cudaDevAttrMultiProcessorCount, stream.gpu);
  for (const bool for_keys : {false, true}) {
    const SideViews own(problem, arguments, for_keys);
    const SideViews others(problem, arguments, !for_keys);
    if (own.tiles() == 0) continue;
    const HopperArguments pass{own.MapInputs(kTileRows), others.MapInputs(kPanelRows), own.MapGrads(), arguments};
    Check(LaunchHopperPass(pass, for_keys, std::min(own.tiles(), multiprocessors), stream.handle),
          "launch attention's backward pass");
  }
}

}  // namespace foothill::cuda::backward
