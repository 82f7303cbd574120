// The warp that takes tiles until none is left, and feeds their visits to the copy engine. Which block gets a tile
// changes no bit of it.
#pragma once

#include "backend/cuda/attention/backward/sm90/block_memory.cuh"

namespace foothill::cuda::backward {

template <int kFeatures, bool kForKeys>
class HopperLoader {
 public:
  FOOTHILL_DEVICE explicit HopperLoader(const HopperArguments& arguments) : arguments_(arguments) {}

  FOOTHILL_DEVICE void Run() {
    for (int index = Block(); index < tile_count();) {
      const int next = Lane() == 0 ? static_cast<int>(gridDim.x) + atomicAdd(side().tiles_taken, 1) : 0;
      auto& panels = header().panels;
      const auto* const words = reinterpret_cast<const int32_t*>(&side().panels[FirstPanel(index)]);
      reinterpret_cast<int32_t*>(&panels)[Lane()] = words[Lane()];
      __syncwarp();
      SquareWalk<kForKeys, kTilePanels> walk(arguments_.grad, panels.data());
      bool more = walk.Advance();
      const TileKind kind = more ? kVisitedTile : kUnvisitedTile;
      // The first visit goes ahead of the own rows, since its stage comes free sooner.
      for (bool first = true; first || more; first = false) {
        if (more) {
          Visit visit = walk.Take();
          more = walk.Advance();
          if (!more) visit.verdicts |= kClosesTile;
          Send(panels[0], visit);
        }
        if (first && panels[0].written > 0) Open(kind, index);
      }
      __syncwarp();
      index = WarpUniform(next);
    }
    Open(kNoMoreTiles, 0);
  }

 private:
  using Memory = HopperMemory<kFeatures, kForKeys>;
  using Tile = Memory::Tile;
  static_assert(kTilePanels * sizeof(Panel) == kWarpSize * sizeof(int32_t), "each lane copies one word");

  FOOTHILL_DEVICE const Side& side() const { return arguments_.grad.side<kForKeys>(); }
  FOOTHILL_DEVICE int tile_count() const { return side().panel_count() / kTilePanels; }
  FOOTHILL_DEVICE int FirstPanel(int index) const { return kTilePanels * InOrderOfCost<kForKeys>(index, tile_count()); }
  FOOTHILL_DEVICE Memory::Header& header() const { return memory_.header(tiles_); }

  FOOTHILL_DEVICE void Open(TileKind kind, int index) {
    auto& opened = header();
    memory_.own().WaitEmpty(tiles_);
    if (Lane() == 0) opened.kind = kind;
    const auto load = [&](uint32_t to, uint64_t& full) {
      const auto& [first, second] = opened.panels;
      TokenRun run{};
      if (kind == kVisitedTile)
        run = {first.sequence, first.head, static_cast<int>(first.token), first.rows + second.rows};
      FOOTHILL_UNROLLED
      for (int input = 0; input < 2; ++input) {
        Tile::template Load<kTileRows>(to + input * sizeof(Tile), 0, arguments_.own[input], run, full);
      }
      ptx::LoadBytes(&opened.facts, &arguments_.grad.facts<kForKeys>(FirstPanel(index)), sizeof(opened.facts), full);
    };
    memory_.own().Fill(tiles_++, load, sizeof(opened.facts));
  }

  FOOTHILL_DEVICE void Send(const Panel& panel, const Visit& visit) {
    auto& step = memory_.step(turn_);
    memory_.others().WaitEmpty(turn_);
    if (Lane() == 0) step.visit = visit;
    const auto load = [&](uint32_t to, uint64_t& full) {
      const TokenRun run{panel.sequence, visit.head, static_cast<int>(panel.other_token) + visit.first,
                         Least(panel.others - visit.first, kPanelRows)};
      FOOTHILL_UNROLLED
      for (int input = 0; input < 2; ++input) {
        Tile::template Load<kPanelRows>(to, input * kPanelRows, arguments_.others[input], run, full);
      }
      const auto& facts = arguments_.grad.facts<!kForKeys>(panel.OtherPanel(visit.head, visit.first / kPanelRows));
      ptx::LoadBytes(&step.facts, &facts, sizeof(facts), full);
    };
    memory_.others().Fill(turn_++, load, sizeof(step.facts));
  }

  const HopperArguments& arguments_;
  Memory& memory_ = Memory::Get();
  unsigned turn_ = 0;
  unsigned tiles_ = 0;  // opened so far
};

}  // namespace foothill::cuda::backward
