// An operator in one line, for tests of particular cases.
#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include "support/device.h"
#include "support/tensor.h"

namespace foothill::test::direct {

template <class T>
std::shared_ptr<aclScalar> ScalarOf(T value, aclDataType type = ACL_FLOAT) {
  return {aclCreateScalar(&value, type), aclDestroyScalar};
}

inline DeviceTensor Filled(DeviceTensor tensor, const std::vector<double>& values) {
  tensor.Write(values);
  return tensor;
}

inline DeviceTensor Holding(const std::vector<double>& values, aclDataType type = ACL_FLOAT) {
  return Filled({type, {std::ssize(values)}}, values);
}

// The whole storage, for types that a double cannot hold.
template <class T>
std::vector<T> ElementsOf(const DeviceTensor& tensor) {
  const std::vector<std::byte> bytes = tensor.ReadStorage();
  std::vector<T> elements(bytes.size() / sizeof(T));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

template <class Argument>
auto Unwrapped(const Argument& argument) {
  if constexpr (requires { argument.get(); }) {
    return argument.get();
  } else {
    return argument;
  }
}

// Both phases and the wait, on a stream of their own. Returns the first status that is not 0.
template <class FirstPhase, class... Arguments>
int Call(FirstPhase first_phase, SecondPhase* launch, const Arguments&... arguments) {
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  if (const int status = first_phase(Unwrapped(arguments)..., &size, &executor); status != 0) return status;
  aclrtStream stream = nullptr;
  EXPECT_OK(aclrtCreateStream(&stream));
  const std::shared_ptr<void> owner(stream, aclrtDestroyStream);
  return LaunchAndWait(launch, size, executor, stream);
}

}  // namespace foothill::test::direct

#define CALL_ACLNN(name, ...) ::foothill::test::direct::Call(aclnn##name##GetWorkspaceSize, aclnn##name, __VA_ARGS__)
