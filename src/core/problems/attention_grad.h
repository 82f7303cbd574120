// The backward pass of attention. With P = exp(s - lse) for visible keys and 0 for the others:
//
//   dV = P^T dO      dS = P * (dO V^T - rowsum(dO * O))      dQ = scale dS K      dK = scale dS^T Q
//
// dK and dV sum over the query heads that share a key head. Padding rows get 0.
#pragma once

#include "core/problems/attention.h"

namespace foothill {

struct AttentionGradProblem {
  // Its output and lse are read. It has one float type and one head size throughout, at most a flag for a token mask,
  // and no pages. A backend refuses score modifiers whose derivative it lacks.
  AttentionProblem forward;

  HeadsView output_grad;
  HeadsView query_grad;
  HeadsView key_grad;
  HeadsView value_grad;
  int64_t key_rows = 0;    // that each sequence has in key_grad and value_grad, with padding; 0 if they are packed
  int64_t spare_keys = 0;  // packed rows of those two after the last sequence's keys

  void Bind(const Binder& bind) {
    forward.Bind(bind);
    bind(output_grad.data, query_grad.data, key_grad.data, value_grad.data);
  }
};

}  // namespace foothill
