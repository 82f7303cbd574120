#include "backend/traced_queue.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/trace.h"

namespace foothill {
namespace {

// The scores of one head that the band keeps, among these queries and keys.
int64_t ScoresInBand(const Band& band, const Sequence& sequence, Lengths first, Lengths end) {
  int64_t scores = 0;
  for (int64_t query = first.queries; query < end.queries; ++query) {
    const int64_t diagonal = band.Diagonal(sequence, query);
    scores += std::max<int64_t>(
        std::min(diagonal + band.after + 1, end.keys) - std::max(diagonal - band.before, first.keys), 0);
  }
  return scores;
}

// Those that the band and the block mask keep. A token mask is not looked at.
double KeptScores(const AttentionProblem& problem, Queue& queue) {
  const BlockMask& blocks = problem.blocks;
  const Lengths longest = LongestOf(problem.sequences);
  const Lengths size = blocks.present ? Lengths{blocks.queries, blocks.keys} : longest;
  if (longest.queries == 0 || longest.keys == 0) return 0;

  const HeadsView& kept = blocks.kept;
  const TensorView mask{kept.data,
                        DType::kUint8,
                        {std::ssize(problem.sequences), problem.heads, CeilDiv(longest.queries, size.queries),
                         CeilDiv(longest.keys, size.keys)},
                        {kept.sequence_stride, kept.head_stride, kept.token_stride, kept.feature_stride}};
  std::vector<std::byte> flags(blocks.present ? mask.extent().size() : 0);
  if (blocks.present) queue.Copy(flags.data(), mask.extent().data(), flags.size());
  queue.Finish();
  const auto heads_that_keep = [&](int64_t sequence, int64_t row, int64_t column) {
    if (!blocks.present) return problem.heads;
    const int64_t first = mask.data - mask.extent().data() + column * kept.feature_stride;
    int64_t count = 0;
    for (int64_t head = 0; head < problem.heads; ++head) {
      if (flags[first + kept.Offset(sequence, head, row)] != std::byte{0}) ++count;
    }
    return count;
  };

  double scores = 0;
  for (int64_t index = 0; index < std::ssize(problem.sequences); ++index) {
    const Sequence& sequence = problem.sequences[index];
    for (int64_t row = 0; row < CeilDiv(sequence.queries, size.queries); ++row) {
      for (int64_t column = 0; column < CeilDiv(sequence.keys, size.keys); ++column) {
        const Lengths first{row * size.queries, column * size.keys};
        const Lengths end{first.queries + std::min(size.queries, sequence.queries - first.queries),
                          first.keys + std::min(size.keys, sequence.keys - first.keys)};
        scores += static_cast<double>(heads_that_keep(index, row, column)) *
                  static_cast<double>(ScoresInBand(problem.band, sequence, first, end));
      }
    }
  }
  return scores;
}

class TracedQueue final : public Queue {
 public:
  explicit TracedQueue(Queue& queue) : queue_(queue) {}

  void Copy(void* to, const void* from, size_t bytes) override {
    Moves("copy", static_cast<int64_t>(bytes), [&] { queue_.Copy(to, from, bytes); });
  }
  void Fill(void* to, uint8_t value, size_t bytes) override {
    Moves("fill", static_cast<int64_t>(bytes), [&] { queue_.Fill(to, value, bytes); });
  }
  void CopyView(const TensorView& to, const TensorView& from) override {
    Moves("copy", to.elements() * SizeOf(to.type), [&] { queue_.CopyView(to, from); });
  }
  void Convert(void* to, DType to_type, const void* from, DType from_type, int64_t count) override {
    Moves("cast", count * SizeOf(to_type), [&] { queue_.Convert(to, to_type, from, from_type, count); });
  }
  void Reduce(const ReduceProblem& problem) override {
    Moves("reduce", problem.output.elements() * SizeOf(problem.output.type), [&] { queue_.Reduce(problem); });
  }

  const char* Attention(const AttentionProblem& problem, std::byte* workspace) override {
    const double flops = 2.0 * static_cast<double>(problem.key_size + problem.value_size) * KeptScores(problem, queue_);
    TraceSpan span("attention");
    span.AddFlops(flops);
    const char* const kernel = queue_.Attention(problem, workspace);
    span.Note("kernel", kernel);
    queue_.Finish();
    return kernel;
  }
  void AttentionGrad(const AttentionGradProblem& problem) override {
    // Five products, the scores among them.
    const double flops = 10.0 * static_cast<double>(problem.forward.key_size) * KeptScores(problem.forward, queue_);
    Computes("attention backward", flops, [&] { queue_.AttentionGrad(problem); });
  }
  void Matmul(const MatmulProblem& problem, std::byte* workspace) override {
    const double flops = 2.0 * static_cast<double>(problem.left.elements()) * static_cast<double>(problem.columns());
    Computes("matmul", flops, [&] { queue_.Matmul(problem, workspace); });
  }

  std::shared_ptr<const Marker> Mark() override { return queue_.Mark(); }
  void Await(const Marker& marker) override { queue_.Await(marker); }
  void WhenDone(std::function<void(const std::exception_ptr&)> then) override { queue_.WhenDone(std::move(then)); }
  void Finish() override { queue_.Finish(); }

 private:
  void Moves(const char* name, int64_t bytes, FunctionRef<void()> work) {
    TraceSpan span(name);
    span.AddBytes(bytes);
    work();
    queue_.Finish();
  }

  void Computes(const char* name, double flops, FunctionRef<void()> work) {
    TraceSpan span(name);
    span.AddFlops(flops);
    work();
    queue_.Finish();
  }

  Queue& queue_;
};

}  // namespace

void WithTracedQueue(Queue& queue, FunctionRef<void(Queue&)> body) {
  TracedQueue traced(queue);
  body(traced);
  queue.Finish();
}

}  // namespace foothill
