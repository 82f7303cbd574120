#pragma once

#include <memory>
#include <utility>

#include "backend/kernel.h"
#include "core/elementwise_loop.h"

namespace foothill {

// An elementwise or convert problem. Its axes are merged once, so that a launch only binds a few pointers.
template <class Context>
class LoopKernel final : public KernelOn<Context> {
 public:
  using Body = void (*)(const ElementwiseLoop& loop, const Context& context);

  template <class Family>
  LoopKernel(Family family, const char* kernel_name, Body body)
      : KernelOn<Context>(std::move(family), kernel_name, 0),
        loop_(LoopOf(std::get<Family>(this->problem))),
        body_(body) {}

  const char* Run(const Addresses& addresses, const Context& context) const override {
    if (loop_.elements > 0)
      WithAddresses(loop_, addresses, [&](const ElementwiseLoop& bound) { body_(bound, context); });
    return this->name;
  }

 private:
  ElementwiseLoop loop_;
  Body body_;
};

}  // namespace foothill
