#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace foothill {

template <class Signature>
class FunctionRef;

// A borrowed callable, for parameters: unlike std::function it never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
    requires std::is_invocable_r_v<Result, const Callable&, Args...>
  FunctionRef(const Callable& callable)
      : callable_(static_cast<const void*>(std::addressof(callable))),
        call_([](const void* target, Args... arguments) -> Result {
          return static_cast<Result>((*static_cast<const Callable*>(target))(std::forward<Args>(arguments)...));
        }) {}

  Result operator()(Args... arguments) const { return call_(callable_, std::forward<Args>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace foothill
