#include "backend/cpu/elementwise/vector_math.h"
#include "backend/cpu/gated/kernels.h"
#include "backend/cpu/rows/affine.h"
#include "backend/elementwise/activations.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

template <class Functor>
void ActivatePiece(const float* gate, Piece piece, float* to, const Upcoming next_gate, const Upcoming next_value) {
  for (int64_t column = 0; column < piece.padded(); column += kLanes) {
    next_gate.Prefetch(column);
    next_value.Prefetch(column);
    Store(Functor::template Apply<VectorMath>(Load(gate + column)), to + column);
  }
}

}  // namespace

void GatePieces(const GateProblem& problem, int64_t first, int64_t end) {
  const Rows& rows = problem.rows;
  const auto activate = problem.activation == GateActivation::kSilu   ? ActivatePiece<functors::Silu>
                        : problem.activation == GateActivation::kGelu ? ActivatePiece<functors::GeluErf>
                                                                      : ActivatePiece<functors::GeluTanh>;
  PieceBuffers buffers(5, std::min(rows.length(), kGatePiece));
  RowReader<float> gate(rows, problem.gate, buffers);
  RowReader<float> value(rows, problem.value, buffers);
  auto* const activations = buffers.Take<float>();
  const AffineWriter output(rows, problem.output, problem.gate, buffers);
  const AffineWriter activated(rows, problem.activated, problem.gate, buffers);

  const int64_t per_row = CeilDiv(rows.length(), kGatePiece);
  for (int64_t index = first; index < end; ++index) {
    const int64_t row = index / per_row;
    const int64_t column = index % per_row * kGatePiece;
    const Piece piece{column, std::min(kGatePiece, rows.length() - column)};
    activate(gate.Read(row, piece), piece, activations, gate.After(row, piece), value.After(row, piece));
    output.Write(row, piece, {.values = activations, .scale = value.Read(row, piece)});
    if (activated.present()) activated.Write(row, piece, {activations});
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
