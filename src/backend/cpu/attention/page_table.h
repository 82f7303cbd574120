#pragma once

#include <cstdint>
#include <vector>

#include "core/problems/attention.h"

namespace foothill::cpu {

// A paged problem with its own copy of the page ids, so that nothing can change one between its check and its use.
class WithCheckedPages {
 public:
  // Throws Fault::kKernelFailed for an id outside the pool.
  explicit WithCheckedPages(const AttentionProblem& problem);
  WithCheckedPages(const WithCheckedPages&) = delete;
  WithCheckedPages& operator=(const WithCheckedPages&) = delete;

  const AttentionProblem& problem() const { return problem_; }

 private:
  AttentionProblem problem_;
  std::vector<int32_t> ids_;
};

}  // namespace foothill::cpu
