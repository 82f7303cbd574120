#include "fuzz/arena.h"
#include "support/copy_recipes.h"

namespace foothill::fuzz {
namespace {

class HostileCallMaker final : public test::CallMaker {
 public:
  explicit HostileCallMaker(fuzz::Input& input) : input_(input), arena_(input) {}

  int64_t Between(int64_t low, int64_t high) override { return input_.Between(low, high); }
  int64_t Given(int64_t number) override { return input_.OneIn(16) ? input_.Extreme(number) : number; }

  aclTensor* Tensor(aclDataType type, const Shape& shape, Use /*use*/) override { return arena_.Tensor(type, shape); }

  // Numbers of about the right size, and some that are not.
  aclTensor* Index(const Shape& shape, const Shape& values) override {
    const int below = values.empty() ? 1 : static_cast<int>(std::max<int64_t>(std::ranges::max(values), 0)) + 1;
    return input_.OneIn(4) ? arena_.Tensor(ACL_INT64, shape, 1) : arena_.Tensor(ACL_INT32, shape, below);
  }

  // The arena then finds its tensors gone, which is only an error code.
  aclTensorList* List(const std::vector<aclTensor*>& tensors) override {
    list_ = {aclCreateTensorList(tensors.data(), tensors.size()), aclDestroyTensorList};
    return list_.get();
  }

  aclIntArray* Array(const Shape& values) override {
    Shape changed = values;
    if (!changed.empty()) changed.back() = Given(changed.back());
    return arena_.Array(changed);
  }

  aclScalar* Scalar(double value) override {
    if (input_.OneIn(8)) return arena_.Scalar(input_.OneOf({ACL_DOUBLE, ACL_FLOAT, ACL_INT64, ACL_UINT64}));
    return scalars_.emplace_back(aclCreateScalar(&value, ACL_DOUBLE), aclDestroyScalar).get();
  }

  void Run(const Plan& plan, Launch* launch, const aclTensor* /*output*/, const Origin& /*origin*/) override {
    Planned call;
    launched = call.Launch(plan(&call.size, &call.executor), launch, arena_);
  }

  bool launched = false;

 private:
  fuzz::Input& input_;
  Arena arena_;
  std::shared_ptr<aclTensorList> list_;
  std::vector<std::shared_ptr<aclScalar>> scalars_;
};

}  // namespace

bool FuzzCopy(Input& input) {
  static const std::vector<test::CopyRecipe> recipes = test::CopyRecipes();
  const test::CopyRecipe& recipe = recipes[input.Between(0, std::ssize(recipes) - 1)];
  HostileCallMaker maker(input);
  recipe.call(maker, static_cast<aclDataType>(recipe.types[input.Between(0, std::ssize(recipe.types) - 1)]));
  return maker.launched;
}

}  // namespace foothill::fuzz
