// How to make a random valid call of each copy, fill and index operator, and of aclnnGer and aclnnSum, and where each
// element of its output must come from. The property tests, the support table and the fuzzer all follow these recipes.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "aclnn/aclnn_base.h"
#include "core/dtype_lists.h"

namespace foothill::test {

// An element of a tensor before the call, or with no tensor a number. Either is cast to the output's type.
struct ElementOrigin {
  const aclTensor* tensor = nullptr;
  std::vector<int64_t> place = {};
  long double number = 0;

  // Others that are then multiplied or added to it one by one, in the output's type.
  std::vector<ElementOrigin> factors = {};
  std::vector<ElementOrigin> terms = {};
};

// Makes the arguments, and runs the call.
class CallMaker {
 public:
  using Numbers = std::vector<int64_t>;
  using Plan = std::function<aclnnStatus(uint64_t*, aclOpExecutor**)>;
  using Launch = aclnnStatus(void*, uint64_t, aclOpExecutor*, aclrtStream);
  using Origin = std::function<ElementOrigin(Numbers place)>;

  virtual ~CallMaker() = default;

  virtual int64_t Between(int64_t low, int64_t high) = 0;
  virtual int64_t Given(int64_t number) { return number; }  // for a parameter that is passed by value

  enum class Use : uint8_t { kInput, kUpdated, kOutput };
  virtual aclTensor* Tensor(aclDataType type, const Numbers& shape, Use use) = 0;
  virtual aclTensor* Index(const Numbers& shape, const Numbers& values) = 0;
  virtual aclTensorList* List(const std::vector<aclTensor*>& tensors) = 0;
  virtual aclIntArray* Array(const Numbers& values) = 0;
  virtual aclScalar* Scalar(double value) = 0;
  virtual void Run(const Plan& plan, Launch* launch, const aclTensor* output, const Origin& origin) = 0;

  aclTensor* Input(aclDataType type, const Numbers& shape) { return Tensor(type, shape, Use::kInput); }
  aclTensor* Output(aclDataType type, const Numbers& shape) { return Tensor(type, shape, Use::kOutput); }
  bool Often() { return Between(0, 2) == 2; }

  // At most one dim is long, and now and then one is 0.
  Numbers AnyShape(int64_t least_rank, int64_t most_rank = 8) {
    Numbers shape(Between(least_rank, Often() ? most_rank : std::min<int64_t>(most_rank, 3)));
    for (int64_t& dim : shape) dim = Between(0, 49) == 49 ? 0 : Between(1, shape.size() > 3 ? 2 : 5);
    if (!shape.empty() && Often()) shape[Often() ? 0 : shape.size() - 1] = Between(3, shape.size() > 3 ? 5 : 70);
    return shape;
  }

  // A `dim` argument for this axis.
  int64_t DimFor(int64_t axis, const Numbers& shape) { return Given(Often() ? axis - std::ssize(shape) : axis); }

  template <class FirstPhase, class... Arguments>
  static Plan Planning(FirstPhase first_phase, Arguments... arguments) {
    return [=](uint64_t* size, aclOpExecutor** executor) { return first_phase(arguments..., size, executor); };
  }
};

struct CopyRecipe {
  std::string name;
  std::span<const DType> types;
  std::function<void(CallMaker&, aclDataType)> call;
};

std::vector<CopyRecipe> CopyRecipes();
std::vector<CopyRecipe> IndexRecipes();  // the last few of those

// Between a place in a row-major tensor and its number.
int64_t FlatIndexOf(const CallMaker::Numbers& place, const CallMaker::Numbers& shape);
CallMaker::Numbers PlaceOfIndex(int64_t index, const CallMaker::Numbers& shape);
int64_t ElementsIn(const CallMaker::Numbers& shape);

}  // namespace foothill::test
