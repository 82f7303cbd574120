#include "support/copy_scene.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "support/device.h"
#include "support/exact_numbers.h"
#include "support/tensor.h"

namespace foothill::test::copy_scene {
namespace {

struct Stored {
  DeviceTensor tensor;
  Shape strides;
  int64_t offset;
  std::vector<std::byte> bytes = tensor.ReadStorage();

  std::byte* At(const Shape& place) {
    return &bytes.at(std::inner_product(place.begin(), place.end(), strides.begin(), offset) *
                     aclDataTypeSize(tensor.type()));
  }

  void Fill(const std::function<void(int64_t index, std::byte* element)>& write) {
    const Shape& shape = tensor.shape();
    for (int64_t index = 0, count = CountOf(shape); index < count; ++index)
      write(index, At(PlaceOfIndex(index, shape)));
    EXPECT_OK(aclrtMemcpy(tensor.storage(), bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
  }
};

// Without a stream it only plans.
class Checker final : public CallMaker {
 public:
  Checker(Random& random, aclrtStream stream) : random_(random), stream_(stream) {}

  int64_t Between(int64_t low, int64_t high) override { return random_.Between(low, high); }

  aclTensor* Tensor(aclDataType type, const Shape& shape, Use use) override {
    Stored& stored = Create(type, shape, /*may_broadcast=*/use == Use::kInput);
    if (use == Use::kOutput || stream_ == nullptr) return stored.tensor.get();
    stored.Fill([&](int64_t /*index*/, std::byte* element) { exact::DrawNumber(type, true, random_, element); });
    return stored.tensor.get();
  }

  aclTensor* Index(const Shape& shape, const Shape& values) override {
    indexes_ = true;
    const aclDataType type = random_.OneOf({ACL_INT32, ACL_INT64});
    Stored& stored = Create(type, shape, /*may_broadcast=*/false);
    stored.Fill([&](int64_t index, std::byte* element) { exact::WriteNumber(values[index], type, element); });
    return stored.tensor.get();
  }

  // A list destroys its members, so it gets descriptors of its own.
  aclTensorList* List(const std::vector<aclTensor*>& tensors) override {
    std::vector<aclTensor*> members;
    for (const aclTensor* each : tensors) {
      const auto& [tensor, strides, offset, bytes] = tensors_.at(each);
      const Shape& shape = tensor.shape();
      members.push_back(aclCreateTensor(shape.data(), shape.size(), tensor.type(), strides.data(), offset,
                                        ACL_FORMAT_ND, shape.data(), shape.size(), tensor.storage()));
    }
    return Own(aclCreateTensorList(members.data(), members.size()), aclDestroyTensorList);
  }

  aclIntArray* Array(const Shape& values) override {
    call_ << " array " << testing::PrintToString(values);
    return Own(aclCreateIntArray(values.data(), values.size()), aclDestroyIntArray);
  }

  aclScalar* Scalar(double value) override {
    const bool whole = value == std::trunc(value) && random_.Chance(0.8);
    const aclDataType type = whole ? random_.OneOf({ACL_INT32, ACL_INT64}) : random_.OneOf({ACL_FLOAT, ACL_DOUBLE});
    std::array<std::byte, 8> bytes{};
    exact::WriteNumber(value, type, bytes.data());
    return Own(aclCreateScalar(bytes.data(), type), aclDestroyScalar);
  }

  void Run(const Plan& plan, Launch* launch, const aclTensor* output, const Origin& origin) override {
    SCOPED_TRACE(call_);
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const aclnnStatus status = plan(&size, &executor);
    planned = status == 0;
    if (stream_ == nullptr) {
      if (planned) aclDestroyAclOpExecutor(executor);
      return;
    }
    ASSERT_OK(status);
    EXPECT_TRUE(size == 0 || (OnCuda() && indexes_));
    ASSERT_OK(LaunchAndWait(launch, size, executor, stream_));
    Stored after = tensors_.at(output);
    after.bytes = after.tensor.ReadStorage();
    const Shape& shape = after.tensor.shape();
    for (int64_t index = 0, count = CountOf(shape); index < count; ++index) {
      const Shape place = PlaceOfIndex(index, shape);
      ASSERT_TRUE(Holds(after.At(place), after.tensor.type(), origin(place))) << testing::PrintToString(place);
    }
    EXPECT_TRUE(after.tensor.GapsUntouched());
  }

  bool planned = false;

 private:
  Stored& Create(aclDataType type, const Shape& shape, bool may_broadcast) {
    Shape strides = ScatteredStrides(shape, random_);
    if (random_.Chance(0.4)) {
      std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
    }
    if (may_broadcast && !shape.empty() && random_.Chance(0.1)) strides[Between(0, std::ssize(shape) - 1)] = 0;
    const int64_t offset = random_.OneOf({0, 0, 1, 3});
    call_ << " type " << type << testing::PrintToString(shape) << testing::PrintToString(strides);
    const DeviceTensor tensor(type, shape, strides, offset);
    return tensors_.emplace(tensor.get(), Stored{tensor, strides, offset}).first->second;
  }

  template <class Handle>
  Handle* Own(Handle* handle, aclnnStatus (*destroy)(const Handle*)) {
    owned_.push_back(std::shared_ptr<Handle>(handle, destroy));
    return handle;
  }

  exact::Real ValueOf(const ElementOrigin& origin, aclDataType type) {
    if (origin.tensor == nullptr) return exact::CastNumber(origin.number, ACL_DOUBLE, type);
    Stored& from = tensors_.at(origin.tensor);
    const aclDataType own = from.tensor.type();
    exact::Real value = exact::CastNumber(exact::ReadNumber(from.At(origin.place), own), own, type);
    const auto combine = [&](const ElementOrigin& other, auto operation) {
      const exact::Real operand = ValueOf(other, type);
      if (exact::IsReal(type)) return exact::CastNumber(operation(value, operand), type, type);
      const exact::Whole whole = operation(static_cast<exact::Whole>(value), static_cast<exact::Whole>(operand));
      return static_cast<exact::Real>(exact::Wrapped(type, whole));
    };
    for (const ElementOrigin& factor : origin.factors) value = combine(factor, std::multiplies());
    for (const ElementOrigin& term : origin.terms) value = combine(term, std::plus());
    return value;
  }

  // What is only moved keeps every bit.
  testing::AssertionResult Holds(const std::byte* element, aclDataType type, const ElementOrigin& origin) {
    const bool computed = !origin.factors.empty() || !origin.terms.empty();
    if (origin.tensor != nullptr && !computed && tensors_.at(origin.tensor).tensor.type() == type) {
      if (std::equal(element, element + aclDataTypeSize(type), tensors_.at(origin.tensor).At(origin.place))) {
        return testing::AssertionSuccess();
      }
      return testing::AssertionFailure() << "expected the bits at " << testing::PrintToString(origin.place);
    }
    const exact::Real expected = ValueOf(origin, type);
    const exact::Real actual = type == ACL_BOOL ? static_cast<int>(*element) : exact::ReadNumber(element, type);
    if (std::isnan(expected) ? std::isnan(actual) : actual == expected) return testing::AssertionSuccess();
    return testing::AssertionFailure() << actual << ", expected " << expected;
  }

  Random& random_;
  aclrtStream stream_;
  std::map<const aclTensor*, Stored> tensors_;
  std::vector<std::shared_ptr<void>> owned_;
  testing::Message call_;
  bool indexes_ = false;  // only then may CUDA ask for a workspace
};

}  // namespace
}  // namespace foothill::test::copy_scene

namespace foothill::test {

void CheckRandomCopyCall(const CopyRecipe& recipe, aclDataType type, Random& random, aclrtStream stream) {
  copy_scene::Checker checker(random, stream);
  recipe.call(checker, type);
}

bool PlansCopyCall(const CopyRecipe& recipe, aclDataType type) {
  Random random(1);
  copy_scene::Checker checker(random, nullptr);
  recipe.call(checker, type);
  return checker.planned;
}

}  // namespace foothill::test
