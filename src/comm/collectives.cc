#include "comm/collectives.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace foothill {
namespace {

// Reductions go in pieces of this many bytes, which bounds their scratch memory.
constexpr size_t kReductionPiece = size_t{8} << 20;

TensorView BytesOf(Buffer buffer) { return TensorView::Bytes(buffer.data(), buffer.size()); }

// The part of [first, first + count) that the buffer has.
Buffer Clipped(Buffer buffer, size_t first, size_t count) {
  first = std::min(first, buffer.size());
  return buffer.subspan(first, std::min(count, buffer.size() - first));
}

void SendAny(Exchange& exchange, int peer, Buffer from) {
  if (!from.empty()) exchange.Send(peer, BytesOf(from));
}

void ReceiveAny(Exchange& exchange, int peer, Buffer to) {
  if (!to.empty()) exchange.Receive(peer, BytesOf(to));
}

void CopyOwn(const Turn& turn, Buffer to, Buffer from) {
  if (!from.empty() && to.data() != from.data()) PrepareAndRun(turn.queue(), CopyProblem{BytesOf(to), BytesOf(from)});
}

// Reduces every rank's part(this rank) into `output`, or, if that is empty, into scratch memory. Returns the result,
// once the peers are done with this rank's parts.
Buffer ReduceParts(Turn& turn, FunctionRef<Buffer(int)> part, Buffer output, Reduction reduction) {
  const auto typed = [&](Buffer buffer) {
    return TensorView::Contiguous(buffer.data(), reduction.type, {1, 1, std::ssize(buffer) / SizeOf(reduction.type)});
  };
  const Buffer own = part(turn.rank());
  Exchange& exchange = turn.Open();
  CombineProblem problem{.op = reduction.op, .sources = {}, .output = {}, .bias = {}};
  if (!own.empty()) {
    const size_t pitch = RoundUp(std::ssize(own), 64);
    std::byte* scratch = turn.Scratch(turn.size() * pitch);
    const auto landing = [&](int rank) { return Buffer(scratch + rank * pitch, own.size()); };
    if (output.empty()) output = landing(turn.rank());
    for (int rank = 0; rank < turn.size(); ++rank) {
      problem.sources.push_back(typed(rank == turn.rank() ? own : landing(rank)));
    }
    turn.ForEachPeer([&](int peer) { exchange.Borrow(peer, problem.sources[peer]); });
  }
  turn.ForEachPeer([&](int peer) {
    if (!part(peer).empty()) exchange.Send(peer, typed(part(peer)));
  });
  if (!own.empty()) {
    exchange.AwaitReceives();
    problem.output = typed(output);
    PrepareAndRun(turn.queue(), problem);
    exchange.GiveBack();
  }
  exchange.AwaitSends();
  return output;
}

}  // namespace

bool Overlap(Buffer some, Buffer other) {
  const auto begin = [](Buffer buffer) { return reinterpret_cast<uintptr_t>(buffer.data()); };
  return std::max(begin(some), begin(other)) < std::min(begin(some) + some.size(), begin(other) + other.size());
}

void AllGather(Turn& turn, Buffer own, Buffer all) {
  const auto part = [&](int rank) { return all.subspan(rank * own.size(), own.size()); };
  CopyOwn(turn, part(turn.rank()), own);
  Exchange& exchange = turn.Open();
  turn.ForEachPeer([&](int peer) {
    ReceiveAny(exchange, peer, part(peer));
    SendAny(exchange, peer, part(turn.rank()));
  });
  exchange.AwaitAll();
}

void Scatter(Turn& turn, Buffer all, Buffer own, int root) {
  Exchange& exchange = turn.Open();
  const auto part = [&](int rank) { return all.subspan(rank * own.size(), own.size()); };
  if (turn.rank() == root) {
    turn.ForEachPeer([&](int peer) { SendAny(exchange, peer, part(peer)); });
  } else {
    ReceiveAny(exchange, root, own);
  }
  exchange.AwaitAll();
  if (turn.rank() == root) CopyOwn(turn, own, part(root));
}

void Broadcast(Turn& turn, Buffer buffer, int root) {
  Exchange& exchange = turn.Open();
  if (turn.rank() == root) {
    turn.ForEachPeer([&](int peer) { SendAny(exchange, peer, buffer); });
  } else {
    ReceiveAny(exchange, root, buffer);
  }
  exchange.AwaitAll();
}

void AllToAll(Turn& turn, std::span<const Buffer> sends, std::span<const Buffer> receives) {
  Exchange& exchange = turn.Open();
  turn.ForEachPeer([&](int peer) {
    ReceiveAny(exchange, peer, receives[peer]);
    SendAny(exchange, peer, sends[peer]);
  });
  CopyOwn(turn, receives[turn.rank()], sends[turn.rank()]);
  exchange.AwaitAll();
}

// Each rank reduces one share of each piece, and hands it out.
void AllReduce(Turn& turn, Buffer input, Buffer output, Reduction reduction, std::optional<int> root) {
  constexpr int64_t kLeastShare = 4096;  // a smaller one is not worth its messages
  const auto wants = [&](int rank) { return root.value_or(rank) == rank; };
  for (size_t first = 0; first < input.size(); first += kReductionPiece) {
    const Buffer piece = Clipped(input, first, kReductionPiece);
    const size_t share = RoundUp(CeilDiv(std::ssize(piece), turn.size()), kLeastShare);
    const auto part_in = [&](int rank) { return Clipped(piece, rank * share, share); };
    const auto part_out = [&](int rank) {
      return wants(turn.rank()) ? Clipped(output, first + rank * share, part_in(rank).size()) : Buffer();
    };
    const Buffer reduced = ReduceParts(turn, part_in, part_out(turn.rank()), reduction);
    Exchange& exchange = turn.Open();
    turn.ForEachPeer([&](int peer) {
      ReceiveAny(exchange, peer, part_out(peer));
      if (wants(peer)) SendAny(exchange, peer, reduced);
    });
    exchange.AwaitAll();
  }
}

void ReduceScatter(Turn& turn, Buffer all, Buffer own, Reduction reduction) {
  const bool peers_read_own = Overlap(all, own) && own.data() != all.data() + turn.rank() * own.size();
  const size_t share = RoundUp(kReductionPiece / turn.size(), 64);
  for (size_t first = 0; first < own.size(); first += share) {
    const Buffer output = Clipped(own, first, share);
    const auto part = [&](int rank) { return all.subspan(rank * own.size() + first, output.size()); };
    CopyOwn(turn, output, ReduceParts(turn, part, peers_read_own ? Buffer() : output, reduction));
  }
}

}  // namespace foothill
