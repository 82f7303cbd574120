#include "support/row_calls.h"

#include "fuzz/arena.h"

namespace foothill::fuzz {
namespace {

struct HostileRowMaker {
  int64_t Size() const { return input.OneIn(32) ? input.Extreme(1) : input.Between(1, input.OneIn(4) ? 40 : 4); }
  int64_t Choice(int64_t low, int64_t high) const { return input.Between(low, high); }
  int64_t Number(int64_t value) const { return input.Hostile(value); }
  aclTensor* Tensor(aclDataType type, const Shape& shape) const { return arena.Tensor(type, shape); }
  aclIntArray* Array(const Shape& values) const { return arena.Array(values); }
  aclScalar* Scalar() const { return arena.Scalar(input.OneOf({ACL_INT8, ACL_FLOAT, ACL_DOUBLE})); }

  Input& input;
  Arena& arena;
};

}  // namespace

bool FuzzRows(Input& input) {
  Arena arena(input);
  HostileRowMaker maker{input, arena};
  const char* name = test::kRowCallNames[input.Between(0, test::kRowCallNames.size() - 1)];
  const aclDataType type = input.OneIn(4) ? input.OneOf({ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64, ACL_BOOL})
                                          : input.OneOf({ACL_FLOAT, ACL_FLOAT16, ACL_BF16});
  const test::PlannedRowCall call = test::PlanRowCall(name, type, maker);
  return Planned{call.size, call.executor}.Launch(call.status, call.launch, arena);
}

}  // namespace foothill::fuzz
