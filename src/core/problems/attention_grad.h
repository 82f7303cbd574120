// The backward pass of attention. With P = exp(s - lse) for visible keys and 0 for the others, and Z the factor by
// which dropout multiplied each weight:
//
//   delta = rowsum(dO * O) - dLSE      dS = P * (Z * dO V^T - delta)      dX = dS * (1 - tanh(x / soft_cap)^2)
//   dV = (Z * P)^T dO                  dQ = scale dX K                    dK = scale dX^T Q
//
// dK and dV sum over the query heads that share a key head. Padding rows get 0.
#pragma once

#include "core/problems/attention.h"

namespace foothill {

struct AttentionGradProblem {
  // Its output and lse are read. It has one float type, at most flags for a token mask, no pages, no row or head
  // scales, and no position bias but kAbsolute.
  AttentionProblem forward;

  HeadsView output_grad;
  HeadsView lse_grad;  // float32; optional
  HeadsView query_grad;
  HeadsView key_grad;
  HeadsView value_grad;
  int64_t key_rows = 0;    // that each sequence has in key_grad and value_grad, with padding; 0 if they are packed
  int64_t spare_keys = 0;  // packed rows of those two after the last sequence's keys; unknown with device lengths

  // Optional, and float32. Each row's share of its sink's gradient, -exp(sink - lse) * delta, indexed like the LSE.
  HeadsView sink_grad;
  // Optional, and float32: dS by [sequence, head, i, j], summed over each axis whose stride is 0, in an order that the
  // shapes alone decide. It holds zeros to begin with. Those strides need not be the bias's own.
  HeadsView bias_grad;

  void Bind(const Binder& bind) {
    forward.Bind(bind);
    bind(output_grad.data, lse_grad.data, query_grad.data, key_grad.data, value_grad.data, sink_grad.data,
         bias_grad.data);
  }
};

}  // namespace foothill
