// The backward pass of attention as its kernels take it.
//
// No two blocks add to one sum, so the results repeat bit for bit. One kernel runs twice for that. A block keeps rows
// of its own side, while those of the other side pass by:
//
//   own      others    scores   their gradients   sums
//   q, dout  k, v      q k^T    dout v^T          dq += dX k
//   k, v     q, dout   k q^T    v dout^T          dk += dX^T q,  dv += P^T dout
//
// Each side is cut into panels: 64 tokens of one head. A panel and one of the other side make a square of scores.
#pragma once

#include <array>

#include "backend/cuda/attention/arguments.h"

namespace foothill::cuda::backward {

inline constexpr int kPanelRows = 64;
inline constexpr int kTilePanels = 2;  // the Hopper kernel takes so many at once, so each head has a multiple

constexpr int64_t PanelsFor(int64_t rows) {
  return (rows + kTilePanels * kPanelRows - 1) / (kTilePanels * kPanelRows) * kTilePanels;
}

// One side of a sequence.
struct TokenSpan {
  int64_t first_token;
  int32_t tokens;
  int32_t written;      // with padding
  int32_t first_panel;  // counted for one head
};

// All that a kernel needs to know of a panel, so that it never divides or searches. Panels are numbered by sequence,
// then head, then position, so that neighbours share the other side's rows in the cache.
struct alignas(16) Panel {
  int64_t token;        // of its first row, as an index into the tensors
  int64_t other_token;  // the same for the other side's position 0
  int32_t sequence;
  int32_t head;
  int32_t other_head;  // the first, for a panel of keys
  int32_t first;       // a position in the sequence
  int16_t rows;
  int16_t written;     // with padding; 0 if there is nothing to do
  int32_t others;      // tokens of the other side
  int32_t band_begin;  // row r meets the others from band_begin + r to before band_end + r
  int32_t band_end;
  int32_t diagonal;           // the other on row 0's diagonal
  int32_t first_other_panel;  // of the sequence
  int32_t other_panels;       // of each head
  int32_t map_row;

  constexpr int OtherPanel(int its_head, int place) const {
    return first_other_panel + its_head * other_panels + place;
  }
};

// A hidden score has weight 0, and 0 times NaN or infinity is NaN. So where a score can be hidden, the rows that hold
// such numbers are noted, and left out of the sums. Their visible scores become NaN instead.
struct alignas(16) KeyFacts {
  uint64_t bad_rows;
};

struct alignas(16) QueryFacts {
  uint64_t bad_rows;
  // The LSE, in powers of two. Infinity for a row with no key, and NaN for a bad one.
  std::array<float, kPanelRows> origins;
  std::array<float, kPanelRows> deltas;
  std::array<DropoutRow, kPanelRows> dropout;
};

template <bool kOfKeys>
using Facts = std::conditional_t<kOfKeys, KeyFacts, QueryFacts>;

// A bit for each of 32 neighbouring squares of one panel.
struct alignas(8) SquareBits {
  static constexpr int kSquares = 32;

  uint32_t visible;
  uint32_t masked;  // a mask hides some of its scores
};

// What the block mask and the token mask leave of each square. The two sides' maps are each other's transposes.
struct SquareMap {
  SquareBits* words;  // null without such masks
  int heads;          // 1 where all query heads share the masks
  int row_words;

  constexpr SquareBits* Row(int map_row, int query_head) const {
    return words + (int64_t{map_row} * heads + (heads > 1 ? query_head : 0)) * row_words;
  }
};

struct Side {
  std::array<Operand, 2> inputs;  // q and dout, or k and v
  std::array<Operand, 2> grads;   // dq alone, or dk and dv
  int heads;
  int head_panels;  // of one head, over all sequences. With device lengths, the most that there can be
  TokenSpan* spans;
  Panel* panels;
  SquareMap squares;
  int32_t* tiles_taken;  // by the Hopper kernel's blocks, beyond the first of each

  constexpr int panel_count() const { return heads * head_panels; }
};

struct Arguments {
  DType type;
  DType product_type;        // of the factors, in the general shape
  int group;                 // query heads to a key head
  std::array<int, 2> sizes;  // features of each of a side's inputs
  int sequences;
  Side queries;
  Side keys;
  QueryFacts* query_facts;  // by panel
  KeyFacts* key_facts;

  BlockMask blocks;
  Band band;
  TokenMask mask;
  bool hides;  // some score inside a sequence may be hidden

  float scale;
  float scale_to_powers;  // of two
  float cap_in_powers;    // 0 for none
  float scale_over_cap;
  bool plain;  // there are no modifiers and no dropout
  ScoreModifiers modifiers;
  Dropout dropout;

  template <bool kOfKeys>
  constexpr const Side& side() const {
    return kOfKeys ? keys : queries;
  }

  template <bool kOfKeys>
  constexpr const Facts<kOfKeys>& facts(int panel) const {
    if constexpr (kOfKeys) {
      return key_facts[panel];
    } else {
      return query_facts[panel];
    }
  }
};

// What only the kernels that describe the panels need.
struct RowArguments {
  Arguments grad;
  SequenceTable table;
  int key_rows;          // that each sequence writes at the least
  int64_t last_key_end;  // the token before which the last one writes all
  Operand output;
  HeadsView lse;
  HeadsView lse_grad;
  Factors sinks;
  HeadsView sink_grad;
};

// Writes the spans, the panels, their facts and the sinks' gradient, ahead of every other launch.
cudaError_t LaunchPanels(const RowArguments& arguments, cudaStream_t stream);
cudaError_t LaunchSquareMaps(const Arguments& arguments, cudaStream_t stream);

// Both passes. The fast shapes take 16-bit types, chunked operands and up to kMostFastFeatures.
inline constexpr int kMostFastFeatures = 256;
cudaError_t LaunchFastShape(const Arguments& arguments, cudaStream_t stream);
cudaError_t LaunchGeneralShape(const Arguments& arguments, cudaStream_t stream);

struct BiasArguments {
  Arguments grad;
  HeadsView bias_grad;
  std::array<int, 4> blocks;  // by sequence, head, panel of queries and panel of keys; 1 along an axis that is summed
};

cudaError_t LaunchBiasGrad(const BiasArguments& arguments, cudaStream_t stream);

}  // namespace foothill::cuda::backward
