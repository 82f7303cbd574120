#include "backend/cpu/combine/combine.h"

#include <functional>
#include <span>
#include <utility>

#include "backend/cpu/simd/elements.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

template <class T>
T* SpanStart(const TensorView& view, const ReduceSpan& span) {
  return reinterpret_cast<T*>(view.data) + span.batch * view.strides[0] + span.row * view.strides[1] +
         span.first_column;
}

HWY_INLINE Floats CombineFloats(Floats kept, Floats next, ReduceOp op) {
  if (op == ReduceOp::kSum) return kept + next;
  if (op == ReduceOp::kProduct) return kept * next;
  const auto keep = op == ReduceOp::kMax ? kept >= next : kept <= next;
  return hn::IfThenElse(hn::Or(keep, hn::IsNaN(kept)), kept, next);
}

template <class T>
HWY_NOINLINE void CombineInto(float* results, const T* from, int64_t stride, int64_t count,
                              std::optional<ReduceOp> op) {
  for (int64_t index = 0; index < count; index += kLanes) {
    const Floats next = LoadSome(from + index * stride, stride, count - index);
    Store(op ? CombineFloats(Load(results + index), next, *op) : next, results + index);
  }
}

template <class T>
void ReduceFloats(const CombineProblem& problem, const ReduceSpan& span) {
  alignas(64) std::array<float, ReduceSpan::kLongest> results;
  std::optional<ReduceOp> op;  // none for the first source
  for (const TensorView& source : problem.sources) {
    CombineInto(results.data(), SpanStart<const T>(source, span), 1, span.columns, std::exchange(op, problem.op));
  }
  if (const auto& bias = problem.bias) {
    WithFloatElement(bias->type, [&]<class Bias>(Bias) {
      const int64_t offset = span.batch * bias->strides[0] + span.first_column * bias->strides[1];
      CombineInto(results.data(), reinterpret_cast<const Bias*>(bias->data) + offset, bias->strides[1], span.columns,
                  op);
    });
  }
  T* to = SpanStart<T>(problem.output, span);
  for (int64_t index = 0; index < span.columns; index += kLanes) {
    StoreSome(Load(&results[index]), to + index, 1, span.columns - index);
  }
}

template <class T>
void ReduceIntegers(const CombineProblem& problem, const ReduceSpan& span) {
  using Wrapping = std::make_unsigned_t<decltype(T() + T())>;
  const int64_t count = span.columns;
  std::array<T, ReduceSpan::kLongest> results;
  std::copy_n(SpanStart<const T>(problem.sources[0], span), count, results.begin());
  for (const TensorView& source : std::span(problem.sources).subspan(1)) {
    const auto combine = [&, from = SpanStart<const T>(source, span)](const auto& op) {
      for (int64_t index = 0; index < count; ++index) results[index] = static_cast<T>(op(results[index], from[index]));
    };
    switch (problem.op) {
      case ReduceOp::kSum: combine(std::plus<Wrapping>()); break;
      case ReduceOp::kProduct: combine(std::multiplies<Wrapping>()); break;
      case ReduceOp::kMax: combine([](T kept, T next) { return std::max(kept, next); }); break;
      case ReduceOp::kMin: combine([](T kept, T next) { return std::min(kept, next); }); break;
    }
  }
  std::copy_n(results.begin(), count, SpanStart<T>(problem.output, span));
}

}  // namespace

void ReduceOneSpan(const CombineProblem& problem, const ReduceSpan& span) {
  switch (problem.output.type) {
    case DType::kInt8: ReduceIntegers<int8_t>(problem, span); break;
    case DType::kInt16: ReduceIntegers<int16_t>(problem, span); break;
    case DType::kInt32: ReduceIntegers<int32_t>(problem, span); break;
    case DType::kInt64: ReduceIntegers<int64_t>(problem, span); break;
    default: WithFloatElement(problem.output.type, [&]<class T>(T) { ReduceFloats<T>(problem, span); });
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
