// Random tensors for the operators on rows, and the comparison with their references.
#pragma once

#include <functional>
#include <vector>

#include "aclnnop_headers.h"
#include "support/device.h"
#include "support/tensor.h"

namespace foothill::test {

using Values = std::vector<double>;

// Like a DeviceTensor, but for INT16 and INT64 too.
class RowTensor : public DeviceTensor {
 public:
  RowTensor(aclDataType type, const Shape& shape, const Shape& strides, int64_t offset);

  // Afterwards `values` holds them as the type does.
  void Set(Values given);
  Values Get() const;

  Values values;

 private:
  std::vector<int64_t> places_;  // in elements
};

// A result, and the size of what it was summed from, which bounds float32's error in it.
struct Expected {
  double value = 0;
  double magnitude = 0;
};
using Expectations = std::vector<Expected>;

// The row-major indices of each row's elements, where these axes run along a row.
std::vector<std::vector<int64_t>> IndicesByRow(const Shape& shape, const std::vector<bool>& along);

// For each element of `shape`, the index of the one that a tensor of shape `from` broadcasts to it.
std::vector<int64_t> BroadcastIndices(const Shape& from, const Shape& shape);

class RowScene {
 public:
  RowScene(uint64_t seed, aclrtStream stream) : random(seed), stream_(stream) {}

  // Up to 8 dims, of which one may be long and any may be 0.
  Shape AnyShape(int64_t least_rank = 0);
  // An axis of that shape, and the same as a dim, which may be negative.
  std::pair<int64_t, int64_t> AnyAxis(const Shape& shape);
  // Mostly the same type throughout a scene.
  aclDataType AnyFloat();
  aclDataType AnyNumber();

  // In one scene all are dense, and in another all scattered. An input may then also repeat itself along an axis.
  RowTensor Output(aclDataType type, const Shape& shape);
  RowTensor Input(aclDataType type, const Shape& shape, const std::function<double()>& next = nullptr);
  // Often the input itself.
  RowTensor OutputLike(const RowTensor& input);

  // Both phases and the wait. None of these operators may ask for a workspace.
  template <class FirstPhase, class... Arguments>
  int Run(FirstPhase* plan, SecondPhase* launch, const Arguments&... arguments) const {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    if (const int status = plan(HandleOf(arguments)..., &size, &executor); status != 0) return status;
    EXPECT_EQ(size, 0);
    return LaunchAndWait(launch, 0, executor, stream_);
  }

  Random random;

 private:
  template <class Argument>
  static auto HandleOf(const Argument& argument) {
    if constexpr (requires { argument.get(); }) {
      return argument.get();
    } else {
      return argument;
    }
  }

  aclrtStream stream_;
  bool dense_ = random.Chance(0.5);
  aclDataType usual_float_ = random.OneOf({ACL_FLOAT, ACL_FLOAT, ACL_FLOAT16, ACL_BF16});
  std::vector<const void*> repeating_;
};

#define RUN_ROWS(scene, name, ...) (scene).Run(aclnn##name##GetWorkspaceSize, aclnn##name, __VA_ARGS__)

// Each element is within half a unit of its type, plus 1e-6 of its magnitude, and nothing else was written.
testing::AssertionResult Matches(const RowTensor& output, const Expectations& expected);

// Calls check(scene) for this many seeds in each round, up to the first failure.
void ForEachRowScene(uint64_t seeds, aclrtStream stream, const std::function<void(RowScene&)>& check);

}  // namespace foothill::test
