#include "backend/cpu/elementwise/elementwise.h"
#include "backend/cpu/elementwise/runs.h"
#include "backend/cpu/elementwise/spans.h"
#include "backend/cpu/elementwise/vector_math.h"
#include "backend/elementwise/dispatch.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

template <class Value>
using SpanInputs = std::array<const Value*, ElementwiseProblem::kMostInputs>;

template <class Value, class Functor, size_t... kInput>
void ApplyToSpan(const SpanInputs<Value>& span_inputs, Value* results, int64_t count) {
  const SpanInputs<Value> inputs = span_inputs;
  if constexpr (std::is_same_v<Value, float>) {
    for (int64_t index = 0; index < count; index += kLanes) {
      Store(Functor::template Apply<VectorMath>(Load(inputs[kInput] + index)...), results + index);
    }
  } else {
    for (int64_t index = 0; index < count; ++index) {
      results[index] = Functor::template Apply<IntegerMath>(inputs[kInput][index]...);
    }
  }
}

// Each element is read before it is written, so the output may be an input.
template <class Value>
class SpanLoop {
 public:
  // NOLINTNEXTLINE(*-member-init): the buffers are written before they are read
  SpanLoop(const ElementwiseLoop& loop, int64_t first, int64_t end, bool streams)
      : loop_(loop), span_(loop, first, end), streams_(streams) {
    WithFunctor<Value>(loop.functor, [&]<class Functor, size_t... kInput>(Functor, std::index_sequence<kInput...>) {
      apply_ = ApplyToSpan<Value, Functor, kInput...>;
    });
    for (int input = 0; input < loop.input_count; ++input) {
      const LoopOperand& operand = loop.inputs[input];
      if (operand.source != LoopOperand::Source::kScalar) continue;
      const Value scalar = kIntegers ? Converted<Value>(operand.integer) : Converted<Value>(operand.real);
      std::fill_n(staged_[input].data(), std::min(end - first, Span::kLongest) + kLanes, scalar);
    }
  }

  void Run() {
    while (span_.Next()) {
      if (streams_) EndSpanOnCacheLine();
      Value* const direct = streams_ ? nullptr : Direct(loop_.output);
      const Value* results = Compute(direct != nullptr ? direct : results_.data());
      if (results != direct) Write(results);
    }
    if (streams_) hwy::FlushStream();
  }

 private:
  static constexpr bool kIntegers = std::is_same_v<Value, Integer>;
  static constexpr DType kOwnType = kIntegers ? DType::kInt64 : sizeof(Value) == 4 ? DType::kFloat32 : DType::kFloat64;

  // A run starts anywhere in it, and moves whole vectors.
  using Buffer = std::array<Value, Span::kLongest + 16>;
  static_assert(kLanes <= 16);

  bool Wraps(const LoopOperand& operand) const {
    return kIntegers && loop_.promoted != kOwnType && operand.type != loop_.promoted;
  }

  // The operand's own memory, if that is as good as a buffer. Otherwise null.
  Value* Direct(const LoopOperand& operand) const {
    const bool dense = operand.strides[0] == 1 && span_.IsOneRun() && span_.count() % kLanes == 0;
    if (operand.type != kOwnType || !dense || Wraps(operand)) return nullptr;
    return reinterpret_cast<Value*>(operand.data) + span_.OffsetIn(operand);
  }

  // Returns where the results are: in `room`, unless they are an input as it stands.
  const Value* Compute(Value* room) {
    if (loop_.functor == ElementwiseFunctor::kCopy) return Read(0, room);
    SpanInputs<Value> inputs{};
    for (int input = 0; input < loop_.input_count; ++input) inputs[input] = Read(input, staged_[input].data());
    apply_(inputs, room, span_.count());
    if constexpr (kIntegers) {
      if (Wraps(loop_.output)) WrapInto(loop_.promoted, room, span_.count());
    }
    return room;
  }

  const Value* Read(int input, Value* room) {
    const LoopOperand& operand = loop_.inputs[input];
    if (operand.source == LoopOperand::Source::kScalar) return staged_[input].data();
    if (streams_) PrefetchPastSpan(operand);
    if (const Value* direct = Direct(operand)) return direct;
    Stage(operand, room);
    return room;
  }

  // Memory would otherwise idle while a span is computed and written.
  void PrefetchPastSpan(const LoopOperand& operand) const {
    constexpr int64_t kAhead = 2048;
    if (operand.data == nullptr || operand.strides[0] != 1) return;
    const int64_t size = SizeOf(operand.type);
    // An integer, because the address may lie outside the tensor.
    const uintptr_t first = reinterpret_cast<uintptr_t>(operand.data) + span_.OffsetIn(operand) * size + kAhead;
    for (int64_t byte = 0; byte < span_.count() * size; byte += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(first + byte));  // NOLINT(performance-no-int-to-ptr)
    }
  }

  HWY_NOINLINE void Stage(const LoopOperand& operand, Value* to) const {
    const int64_t stride = operand.strides[0];
    if (operand.source == LoopOperand::Source::kRamp) {
      span_.ForEachRun(operand, [&](int64_t offset, int64_t done, int64_t length) {
        for (int64_t index = 0; index < length; ++index) to[done + index] = Converted<Value>(offset + index * stride);
      });
    } else {
      const RunReader<Value> read = ReaderOf<Value>(operand.type);
      const int64_t size = SizeOf(operand.type);
      span_.ForEachRun(operand, [&](int64_t offset, int64_t done, int64_t length) {
        read(operand.data + offset * size, stride, length, to + done);
      });
    }
    if constexpr (kIntegers) {
      if (operand.data != nullptr && Wraps(operand)) WrapInto(loop_.promoted, to, span_.count());
    } else if (span_.count() % kLanes != 0) {
      std::fill_n(to + span_.count(), kLanes, Value{1});  // on no functor's slow path
    }
  }

  std::byte* OutputAt(int64_t offset) const { return loop_.output.data + offset * output_size_; }

  void EndSpanOnCacheLine() {
    if (span_.count() < Span::kLongest || !span_.IsOneRun()) return;
    const auto end = reinterpret_cast<uintptr_t>(OutputAt(span_.OffsetIn(loop_.output) + span_.count()));
    if (end % kCacheLine != 0) span_.Shorten(static_cast<int64_t>(end % kCacheLine) / output_size_);
  }

  void Write(const Value* results) const {
    const LoopOperand& output = loop_.output;
    const RunWriter<Value> write = WriterOf<Value>(output.type);
    if (streams_ && span_.IsOneRun()) {
      alignas(kCacheLine) std::array<uint64_t, Span::kLongest> converted;
      const bool converts = output.type != kOwnType;
      if (converts) write(results, span_.count(), converted.data(), 1);
      return StreamBytes(converts ? static_cast<const void*>(converted.data()) : results, span_.count() * output_size_,
                         OutputAt(span_.OffsetIn(output)));
    }
    span_.ForEachRun(output, [&](int64_t offset, int64_t done, int64_t length) {
      write(results + done, length, OutputAt(offset), output.strides[0]);
    });
  }

  alignas(kCacheLine) std::array<Buffer, ElementwiseProblem::kMostInputs> staged_;
  alignas(kCacheLine) Buffer results_;
  const ElementwiseLoop& loop_;
  Span span_;
  const int64_t output_size_ = SizeOf(loop_.output.type);
  void (*apply_)(const SpanInputs<Value>& inputs, Value* results, int64_t count) = nullptr;
  const bool streams_;
};

}  // namespace

void ComputeElements(const ElementwiseLoop& loop, int64_t first, int64_t end, bool streams) {
  WithValueType(loop.promoted, [&]<class Value>(Value) { SpanLoop<Value>(loop, first, end, streams).Run(); });
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
