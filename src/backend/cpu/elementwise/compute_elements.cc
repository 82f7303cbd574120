#include "backend/cpu/elementwise/elementwise.h"
#include "backend/cpu/elementwise/spans.h"
#include "backend/cpu/elementwise/vector_math.h"
#include "backend/elementwise/dispatch.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

template <class Value>
using SpanInputs = std::array<const Value*, ElementwiseProblem::kMostInputs>;

template <class Functor, size_t... kInput>
HWY_NOINLINE void ApplyToSpan(SpanInputs<float> inputs, float* results, int64_t count) {
  for (int64_t index = 0; index < count; index += kLanes) {
    Store(Functor::template Apply<VectorMath>(Load(inputs[kInput] + index)...), results + index);
  }
}

template <class Functor, size_t... kInput>
HWY_NOINLINE void ApplyToSpan(SpanInputs<Integer> inputs, Integer* results, int64_t count) {
  for (int64_t index = 0; index < count; ++index)
    results[index] = Functor::template Apply<void>(inputs[kInput][index]...);
}

void FillWithScalar(Span::Buffer<float>& buffer, const LoopOperand& scalar) { buffer.fill(scalar.real); }
void FillWithScalar(Span::Buffer<Integer>& buffer, const LoopOperand& scalar) { buffer.fill({scalar.integer}); }

// Each element is read before it is written, so the output may be an input.
template <class Value>
void ComputeSpans(const ElementwiseLoop& loop, int64_t first, int64_t end) {
  alignas(64) std::array<Span::Buffer<Value>, ElementwiseProblem::kMostInputs> staged;
  alignas(64) Span::Buffer<Value> results{};
  // A tensor's buffer gets zeros, for the lanes past a span's end.
  for (int input = 0; input < loop.input_count; ++input) FillWithScalar(staged[input], loop.inputs[input]);

  for (; first < end; first += Span::kLongest) {
    const Span span(loop, first, std::min(Span::kLongest, end - first));
    SpanInputs<Value> inputs{};
    for (int input = 0; input < loop.input_count; ++input) {
      const LoopOperand& operand = loop.inputs[input];
      const Value* direct = span.Direct<Value>(operand);
      if (direct == nullptr && operand.data != nullptr) span.Read(operand, staged[input].data());
      inputs[input] = direct != nullptr ? direct : staged[input].data();
    }
    auto* direct = span.Direct<Value>(loop.output);
    WithFunctor<Value>(loop.op, [&]<class Functor, size_t... kInput>(Functor, std::index_sequence<kInput...>) {
      ApplyToSpan<Functor, kInput...>(inputs, direct != nullptr ? direct : results.data(), span.count());
    });
    if (direct == nullptr) span.Write(results.data());
  }
}

}  // namespace

void ComputeElements(const ElementwiseLoop& loop, int64_t first, int64_t end) {
  (IsFloat(loop.promoted) ? ComputeSpans<float> : ComputeSpans<Integer>)(loop, first, end);
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
