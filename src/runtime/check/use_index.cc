#include "runtime/check/use_index.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "core/shared_bytes.h"
#include "runtime/check/footprint.h"

namespace foothill::check {

struct UseIndex::Node {
  using Tree = std::unique_ptr<Node>;

  explicit Node(Use made) : use(std::move(made)), own(Footprint::Of(use.view)), all(own), latest(use.ticket) {
    // Heights must not follow addresses, which often come in order.
    for (int round = 0; round < 3; ++round) height = (height ^ height >> 32) * 0x9E3779B97F4A7C15;
  }

  auto Key() const { return std::tie(own.begin, use.view.type, use.view.shape, use.view.strides); }

  void Summarize() {
    all = own;
    latest = use.ticket;
    count = 1;
    for (const Tree& side : sides) {
      if (!side) continue;
      all.Cover(side->all);
      latest = std::max(latest, side->latest);
      count += side->count;
    }
  }

  static void Insert(Tree& tree, Tree node) {
    if (!tree) {
      tree = std::move(node);
    } else if (node->Key() == tree->Key()) {
      tree->use = std::move(node->use);
    } else {
      const int side = node->Key() < tree->Key() ? 0 : 1;
      Insert(tree->sides[side], std::move(node));
      if (tree->sides[side]->height > tree->height) {
        Tree child = std::move(tree->sides[side]);
        tree->sides[side] = std::move(child->sides[1 - side]);
        tree->Summarize();
        child->sides[1 - side] = std::move(tree);
        tree = std::move(child);
      }
    }
    tree->Summarize();
  }

  // Moves the uses after ticket `retired` into `kept`.
  static void Sweep(Tree tree, uint64_t retired, Tree& kept) {
    if (!tree || tree->latest <= retired) return;
    for (Tree& side : tree->sides) Sweep(std::move(side), retired, kept);
    if (tree->use.ticket > retired) Insert(kept, std::move(tree));
  }

  struct Search {
    const TensorView& view;
    Footprint footprint;
    uint64_t after;
    const Use* found = nullptr;
    int64_t steps = 0;

    void Visit(const Tree& tree) {
      if (!tree || tree->latest <= after || !tree->all.Meets(footprint)) return;
      ++steps;
      if (tree->use.ticket > after && tree->own.Meets(footprint) && ShareBytes(view, tree->use.view)) {
        found = &tree->use;
        after = found->ticket;
      }
      for (const Tree& side : tree->sides) Visit(side);
    }
  };

  Use use;
  Footprint own;
  uint64_t height = own.begin + (use.ticket << 40);
  std::array<Tree, 2> sides;
  // Of the subtree.
  Footprint all;
  uint64_t latest;
  int64_t count = 1;
};

UseIndex::UseIndex() = default;
UseIndex::UseIndex(UseIndex&&) noexcept = default;
UseIndex& UseIndex::operator=(UseIndex&&) noexcept = default;
UseIndex::~UseIndex() = default;

void UseIndex::Add(Use use, uint64_t retired) {
  auto node = std::make_unique<Node>(std::move(use));
  if (size() >= size_to_sweep_) {
    Node::Sweep(std::exchange(root_, nullptr), retired, root_);
    size_to_sweep_ = 2 * size() + 8;
  }
  Node::Insert(root_, std::move(node));
}

const Use* UseIndex::Latest(const TensorView& view, uint64_t done, int64_t* steps) const {
  if (!root_ || root_->latest <= done) return nullptr;
  Node::Search search{view, Footprint::Of(view), done};
  search.Visit(root_);
  if (steps != nullptr) *steps += search.steps;
  return search.found;
}

int64_t UseIndex::size() const { return root_ ? root_->count : 0; }

}  // namespace foothill::check
