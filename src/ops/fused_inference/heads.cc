#include "ops/fused_inference/heads.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "ops/attention/sequences.h"
#include "ops/copy/parts.h"

namespace foothill {
namespace {

Layout FusedLayoutOf(std::string_view text) {
  if (text == "BSH" || text == "BSND") return Layout::kBsnd;
  if (text == "BNSD" || text == "BNSD_BSND") return Layout::kBnsd;
  if (text != "TND") Refuse("inputLayout is {}, expected BSH, BSND, BNSD, BNSD_BSND or TND", Quoted(text));
  return Layout::kTnd;
}

// Checks a tensor's heads. If they are `merged` into its last dim, it gives them an axis.
TensorView WithHeadAxis(TensorView view, std::string_view name, Layout layout, bool merged, int64_t heads) {
  if (merged) {
    if (view.rank() != 3 || view.shape[2] % heads != 0) {
      Refuse("{} is {}, expected 3 dims, with the last a multiple of its {} heads", name, ToString(view.shape), heads);
    }
    view.shape[2] /= heads;
    return WithAxis(view, 2, heads, view.shape[2] * view.strides[2]);
  }
  CheckLayoutRank(view, name, layout);
  if (view.shape[HeadAxis(layout)] != heads) {
    Refuse("{} is {} in layout {}, expected {} heads from numHeads or numKeyValueHeads", name, ToString(view.shape),
           NameOf(layout), heads);
  }
  return view;
}

// Between BNSD and BSND.
TensorView WithHeadsAndTokensSwapped(TensorView view) {
  std::swap(view.shape[1], view.shape[2]);
  std::swap(view.strides[1], view.strides[2]);
  return view;
}

int64_t KeyHeadsOf(const FusedInference& call) { return call.kv_heads == 0 ? call.heads : call.kv_heads; }

Dims LengthsFromTotals(Dims totals, std::string_view name) {
  if (!std::ranges::is_sorted(totals) || (!totals.empty() && totals[0] < 0)) {
    Refuse("{} is {}, expected running totals in layout TND", name, ToString(totals));
  }
  std::adjacent_difference(totals.begin(), totals.end(), totals.begin());
  return totals;
}

Dims LengthsOfBatch(Dims given, std::string_view name, int64_t batch) {
  if (given.size() != 1 && std::ssize(given) < batch) {
    Refuse("{} has {} entries, expected 1 or at least B = {}", name, given.size(), batch);
  }
  given.resize(batch, given.empty() ? 0 : given[0]);
  return given;
}

}  // namespace

FusedHeads::FusedHeads(const FusedInference& call, const Policy& policy)
    : layout(FusedLayoutOf(call.layout)), key_layout(layout) {
  if (call.heads < 1 || call.kv_heads < 0 || call.heads % KeyHeadsOf(call) != 0) {
    Refuse("numHeads is {} and numKeyValueHeads is {}, expected a positive number and 0 or a divisor of it", call.heads,
           call.kv_heads);
  }
  query = WithHeadAxis(call.query, "query", layout, call.layout == "BSH", call.heads);
  if (call.heads > 256 || call.heads / KeyHeadsOf(call) > 64 || query.shape.back() > 512) {
    policy.Extension(
        fmt::format("query has {} heads of {} features for {} key heads, expected at most 256 heads, 512 features and "
                    "64 heads for each key head",
                    call.heads, query.shape.back(), KeyHeadsOf(call)));
  }
  if (call.layout == "BNSD_BSND" && decodes())
    policy.Extension("inputLayout is BNSD_BSND, expected more than one query");
  ReadKeys(call, policy);
  ReadOutputs(call);
  ReadLengths(call);
}

void FusedHeads::ReadKeys(const FusedInference& call, const Policy& policy) {
  const auto count = std::ssize(call.keys);
  const bool may_list = !packed() && !call.block_table && !call.key_prefix;
  if (count == 0 || std::ssize(call.values) != count || (count != 1 && (!may_list || count != query.shape[0]))) {
    Refuse(
        "key and value have {} and {} tensors, expected 1 each, or B each without TND, blockTable and a shared prefix",
        count, call.values.size());
  }
  // A pool's layout goes by its rank.
  const bool merged = call.block_table ? call.keys[0].rank() == 3 : call.layout == "BSH";
  if (call.block_table) key_layout = merged ? Layout::kBsnd : Layout::kBnsd;
  for (int64_t index = 0; index < count; ++index) {
    keys.push_back(WithHeadAxis(call.keys[index], "key", key_layout, merged, KeyHeadsOf(call)));
    values.push_back(WithHeadAxis(call.values[index], "value", key_layout, merged, KeyHeadsOf(call)));
  }
  if (values[0].shape.back() != query.shape.back()) policy.Unportable("value has another head size than query");
  if (!call.block_table) return;

  const int64_t size = keys[0].shape[TokenAxis(key_layout)];
  if (call.block_size != size)
    Refuse("blockSize is {}, but key is {}, with pages of {}", call.block_size, ToString(call.keys[0].shape), size);
  // Packed sequences may have a query each.
  if (const int64_t unit = decodes() || packed() ? 16 : 128; size > 512 || size % unit != 0) {
    policy.Extension(fmt::format("blockSize is {}, expected a multiple of {} up to 512", size, unit));
  }
}

void FusedHeads::ReadOutputs(const FusedInference& call) {
  const bool swapped = call.layout == "BNSD_BSND";
  Dims shape = swapped ? WithHeadsAndTokensSwapped(query).shape : call.query.shape;
  shape.back() = RepeatedDim(values[0].shape.back(), call.layout == "BSH" ? call.heads : 1, "numHeads");
  CheckShape(call.output, "attentionOut", shape, "query's shape in the output's layout, with value's head size");
  output = swapped ? WithHeadsAndTokensSwapped(call.output)
                   : WithHeadAxis(call.output, "attentionOut", layout, call.layout == "BSH", call.heads);
  if (!call.lse) return;

  shape = layout == Layout::kBsnd ? WithHeadsAndTokensSwapped(query).shape : query.shape;
  shape.back() = 1;
  CheckShape(*call.lse, "softmaxLse", shape, packed() ? "[T, N, 1]" : "[B, N, S, 1]");
  lse = layout == Layout::kBsnd ? WithHeadsAndTokensSwapped(*call.lse) : *call.lse;
}

void FusedHeads::ReadLengths(const FusedInference& call) {
  if (packed() && (!call.query_lengths || !call.key_lengths))
    Refuse("actualSeqLengths or actualSeqLengthsKv is null, but layout TND needs both");
  if (call.block_table && !call.key_lengths) Refuse("actualSeqLengthsKv is null, but blockTable needs it");
  const int64_t batch = packed() ? std::ssize(*call.query_lengths) : query.shape[0];
  CheckSequenceCount(batch, "query");
  if (packed()) {
    query_lengths = LengthsFromTotals(*call.query_lengths, "actualSeqLengths");
  } else if (call.query_lengths && !decodes()) {
    query_lengths = LengthsOfBatch(*call.query_lengths, "actualSeqLengths", batch);
  } else {
    query_lengths.assign(batch, query.shape[TokenAxis(layout)]);
  }
  if (key_layout == Layout::kTnd) {
    key_lengths = LengthsFromTotals(*call.key_lengths, "actualSeqLengthsKv");
  } else if (call.key_lengths) {
    key_lengths = LengthsOfBatch(*call.key_lengths, "actualSeqLengthsKv", batch);
  } else {
    for (int64_t index = 0; index < batch; ++index)
      key_lengths.push_back(keys[index % keys.size()].shape[TokenAxis(key_layout)]);
  }
}

void FusedHeads::PrependPrefix(const FusedInference& call, PlanBuilder& builder) {
  if (packed() || call.block_table) Refuse("keySharedPrefix is given, expected null with TND or a blockTable");
  const size_t axis = TokenAxis(layout);
  const auto read = [&](const TensorView& view, std::string_view name) {
    return WithHeadAxis(view, name, layout, call.layout == "BSH", KeyHeadsOf(call));
  };
  const TensorView key_prefix = read(*call.key_prefix, "keySharedPrefix");
  const int64_t stored = key_prefix.shape[axis];
  const Dims length = call.prefix_length.value_or(Dims{stored});
  if (length.size() != 1 || length[0] < 0 || length[0] > stored) {
    Refuse("actualSharedPrefixLen is {}, expected one entry from 0 to the prefix's {} tokens", ToString(length),
           stored);
  }
  const int64_t own_tokens = keys[0].shape[axis];
  for (int64_t& own : key_lengths) {
    if (own < 0 || own > own_tokens)
      Refuse("actualSeqLengthsKv holds {}, expected 0 to key's {} tokens", own, own_tokens);
    own += length[0];
  }

  const auto join = [&](TensorView prefix, std::string_view name, TensorView& own) {
    Dims shape = own.shape;
    shape[0] = 1;
    shape[axis] = stored;
    CheckType(prefix, name, own.type);
    CheckShape(prefix, name, shape, "a batch of 1, with keySharedPrefix's tokens and the other tensor's heads");
    prefix.shape[0] = shape[0] = own.shape[0];
    prefix.strides[0] = 0;
    shape[axis] = length[0] + own.shape[axis];
    TensorView joined = TensorView::Contiguous(nullptr, own.type, shape);
    CheckAddressable(joined, "a prefix with the tokens after it");
    joined.data = builder.Scratch(joined.elements() * SizeOf(own.type));
    AddCopy(Narrowed(joined, axis, 0, length[0]), Narrowed(prefix, axis, 0, length[0]), builder);
    AddCopy(Narrowed(joined, axis, length[0], own.shape[axis]), own, builder);
    own = joined;
  };
  join(key_prefix, "keySharedPrefix", keys[0]);
  join(read(*call.value_prefix, "valueSharedPrefix"), "valueSharedPrefix", values[0]);
}

}  // namespace foothill
