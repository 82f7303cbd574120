#include "support/elementwise_scene.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "support/device.h"
#include "support/elementwise_references.h"

namespace foothill::test::elementwise {
namespace {

using exact::IsReal;
using exact::KindRank;
using exact::Whole;
using Kind = ElementwiseReference::Kind;

// The smallest type that holds every value of both, unless their kinds differ.
aclDataType Joined(aclDataType a, aclDataType b) {
  if (KindRank(a) != KindRank(b)) return KindRank(a) > KindRank(b) ? a : b;
  if (a == b) return a;
  if (IsReal(a)) return ACL_FLOAT;
  return a == ACL_INT64 || b == ACL_INT64 ? ACL_INT64 : a == ACL_INT32 || b == ACL_INT32 ? ACL_INT32 : ACL_INT16;
}

struct Argument {
  Role role;
  aclDataType type = ACL_DT_UNDEFINED;
  Shape shape = {};
  Shape strides = {};
  int64_t offset = 0;
  std::optional<DeviceTensor> tensor = {};
  std::shared_ptr<aclScalar> scalar = {};
  std::vector<std::byte> bytes = {};  // before the call

  int64_t mode = 0;
  bool omitted = false;

  void* handle() {
    if (IsMode(role)) return &mode;
    return tensor ? static_cast<void*>(tensor->get()) : scalar.get();
  }

  // Where the element lies that broadcasts to the one of `full` with this row-major index.
  int64_t ByteOf(const Shape& full, int64_t index) const {
    int64_t element = offset;
    for (size_t back = 1; back <= shape.size(); ++back) {
      const size_t axis = shape.size() - back;
      if (shape[axis] != 1) element += index % shape[axis] * strides[axis];
      index /= full[full.size() - back];
    }
    return element * static_cast<int64_t>(aclDataTypeSize(type));
  }

  void CreateScalar(aclDataType result, bool any_size, Random& random) {
    bytes.resize(sizeof(double));
    exact::DrawNumber(type, any_size, random, bytes.data());
    if (!IsReal(result) && (IsBound(role) || role == Role::kValue)) {  // it must be in range
      const bool has_sign = result != ACL_UINT8 && type != ACL_UINT8;
      exact::WriteNumber(random.Uniform(has_sign ? -4 : 0, 9), type, bytes.data());
    }
    if (!omitted) scalar = {aclCreateScalar(bytes.data(), type), aclDestroyScalar};
  }

  // As the functor takes it.
  exact::Real ValueAt(const Shape& full, int64_t index, aclDataType result, Kind kind) const {
    if (omitted) return role == Role::kLowerBound ? -INFINITY : INFINITY;
    const exact::Real value = exact::ReadNumber(&bytes[ByteOf(full, index)], type);
    if (!IsReal(result)) return exact::CastNumber(value, type, result);
    return exact::CastNumber(value, type, kind == Kind::kComparison && IsScalar(role) ? result : ACL_FLOAT);
  }

  void CreateTensor(bool dense, bool any_size, Random& random) {
    strides = ScatteredStrides(shape, random);
    if (dense || random.Chance(0.4)) {
      std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
    }
    if (!dense && role == Role::kInput && !shape.empty() && random.Chance(0.1)) {
      strides[random.Between(0, std::ssize(shape) - 1)] = 0;
    }
    offset = random.OneOf({0, 0, 1, 3});
    bytes = tensor.emplace(type, shape, strides, offset).ReadStorage();
    if (!IsRead(role)) return;
    for (int64_t index = 0, count = CountOf(shape); index < count; ++index)
      exact::DrawNumber(type, any_size, random, &bytes[ByteOf(shape, index)]);
    EXPECT_OK(aclrtMemcpy(tensor->storage(), bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
  }
};

// Among the inputs of the highest kind, those of the highest standing decide: tensors with dims, then without, then
// scalars.
aclDataType ResultType(const ElementwiseReference& reference, const std::vector<Argument>& arguments) {
  std::pair best(-1, -1);
  aclDataType result = ACL_DT_UNDEFINED;
  for (const Argument& input : arguments) {
    if (!IsRead(input.role) || input.role == Role::kCoefficient || input.role == Role::kValue || input.omitted)
      continue;
    const bool scalar = IsScalar(input.role);
    const std::pair standing(KindRank(input.type), scalar ? 0 : input.shape.empty() ? 1 : 2);
    const aclDataType type = scalar ? std::array{ACL_BOOL, ACL_INT64, ACL_FLOAT}[standing.first] : input.type;
    if (standing >= best) result = standing == best ? Joined(result, type) : type;
    best = std::max(best, standing);
  }
  return reference.integer == nullptr && !IsReal(result) ? ACL_FLOAT : result;
}

const Argument& WrittenOf(const std::vector<Argument>& arguments) {
  return *std::ranges::find_if(arguments, IsWritten, &Argument::role);
}

// Draws types until they are allowed together.
void DrawTypes(const ElementwiseRow& row, const ElementwiseReference& reference, bool alike, Random& random,
               std::vector<Argument>& arguments) {
  const auto any = [&] { return static_cast<aclDataType>(row.types[random.Between(0, std::ssize(row.types) - 1)]); };
  for (;;) {
    const aclDataType usual = random.Chance(0.2) ? ACL_FLOAT : any();
    for (Argument& argument : arguments) {
      argument.type = alike ? usual : IsScalar(argument.role) && random.Chance(0.1) ? ACL_DOUBLE : any();
      if (argument.role == Role::kMask) argument.type = ACL_BOOL;
    }
    const aclDataType result = ResultType(reference, arguments);
    const auto suits = [&](const Argument& argument) {
      if (argument.role == Role::kCoefficient) return IsReal(result) || !IsReal(argument.type);
      return !IsWritten(argument.role) || reference.kind == Kind::kComparison ||
             KindRank(argument.type) >= KindRank(result);
    };
    if (std::ranges::all_of(arguments, suits)) return;
  }
}

// One input has the whole shape, and the others may broadcast.
void DrawShapes(const Shape& shape, Random& random, std::vector<Argument>& arguments) {
  std::vector<Argument*> inputs;
  for (Argument& argument : arguments) {
    if (IsTensor(argument.role)) argument.shape = shape;
    if (argument.role == Role::kInput || argument.role == Role::kMask) inputs.push_back(&argument);
  }
  if (!IsRead(WrittenOf(arguments).role)) inputs.erase(inputs.begin() + random.Between(0, std::ssize(inputs) - 1));
  for (Argument* input : inputs) {
    if (random.Chance(0.4)) continue;
    for (int64_t& dim : input->shape) dim = random.Chance(0.3) ? 1 : dim;
    input->shape.erase(input->shape.begin(), input->shape.begin() + random.Between(0, std::ssize(shape)));
  }
}

// The output must be one rounding of a float32 result. That may be off by 1e-6 of itself, and if it is stepwise, by
// what two float32 steps in each input would change. Below 1e-36, an intermediate value may have left float32's range.
bool IsRoundedFrom(const ElementwiseReference& reference, std::vector<double> x, aclDataType type, double actual) {
  const double expected = reference.real(x.data());
  if (!std::isfinite(expected)) return std::isnan(expected) ? std::isnan(actual) : actual == expected;
  double slack = 1e-6 * std::abs(expected) + 1e-36;
  for (double& input : x) {
    if (reference.kind != Kind::kStepwise) break;
    const double given = std::exchange(input, input * (1 + 0x1p-22));
    slack += std::abs(reference.real(x.data()) - expected);
    input = given;
  }
  return RoundTo(type, expected - slack) <= actual && actual <= RoundTo(type, expected + slack);
}

void ExpectResults(const ElementwiseReference& reference, const std::vector<Argument>& arguments) {
  const aclDataType result = ResultType(reference, arguments);
  const Argument& output = WrittenOf(arguments);
  const std::vector<std::byte> written = output.tensor->ReadStorage();
  std::vector<double> reals;
  std::vector<Whole> integers;
  for (int64_t index = 0, count = CountOf(output.shape); index < count; ++index) {
    reals.clear();
    integers.clear();
    for (const Argument& input : arguments) {
      if (!IsRead(input.role)) continue;
      const exact::Real value = input.ValueAt(output.shape, index, result, reference.kind);
      reals.push_back(static_cast<double>(value));
      if (!IsReal(result)) integers.push_back(static_cast<Whole>(std::clamp<exact::Real>(value, -0x1p64, 0x1p64)));
    }
    const std::byte* element = &written[output.ByteOf(output.shape, index)];
    const exact::Real actual = exact::ReadNumber(element, output.type);
    bool right = output.type != ACL_BOOL || *element <= std::byte{1};
    if (!IsReal(result)) {
      const auto expected = static_cast<exact::Real>(exact::Wrapped(result, reference.integer(integers.data())));
      right = right && actual == exact::CastNumber(expected, result, output.type);
    } else if (reference.kind == Kind::kComparison) {
      right = right && actual == reference.real(reals.data());
    } else {
      right = IsRoundedFrom(reference, reals, output.type, static_cast<double>(actual));
    }
    ASSERT_TRUE(right) << "element " << index << " is " << actual << ", from " << testing::PrintToString(reals);
  }
  EXPECT_TRUE(output.tensor->GapsUntouched());
}

}  // namespace
}  // namespace foothill::test::elementwise

namespace foothill::test {

void CheckRandomElementwiseCall(const ElementwiseDoors& doors, const Shape& shape, bool dense, Random& random,
                                aclrtStream stream) {
  const ElementwiseRow& row = *doors.row;
  std::vector<elementwise::Argument> arguments;
  std::optional<int64_t> mode;
  const int64_t omitted = random.Between(1, 4);
  for (const ElementwiseParameter& parameter : row.parameters) {
    elementwise::Argument argument{parameter.role};
    if (IsMode(parameter.role)) mode = argument.mode = random.Between(0, parameter.role == Role::kRounding ? 2 : 1);
    argument.omitted = row.MayOmit(parameter.role) && std::ssize(arguments) == omitted;
    arguments.push_back(argument);
  }
  const ElementwiseReference& reference = ElementwiseReferenceOf(row.name, mode);
  const bool any_size = reference.kind != ElementwiseReference::Kind::kStepwise;
  DrawShapes(shape, random, arguments);
  DrawTypes(row, reference, dense, random, arguments);

  std::vector<void*> handles;
  testing::Message call;
  call << "mode " << mode.value_or(-1);
  for (elementwise::Argument& argument : arguments) {
    if (IsScalar(argument.role)) argument.CreateScalar(ResultType(reference, arguments), any_size, random);
    if (IsTensor(argument.role)) argument.CreateTensor(dense, any_size, random);
    call << " " << row.parameters[handles.size()].name << ": type " << argument.type
         << testing::PrintToString(argument.shape) << testing::PrintToString(argument.strides);
    handles.push_back(argument.handle());
  }
  SCOPED_TRACE(call);
  uint64_t workspace_size = 1;
  aclOpExecutor* executor = nullptr;
  ASSERT_OK(doors.plan(handles, &workspace_size, &executor));
  EXPECT_EQ(workspace_size, 0);
  ASSERT_OK(LaunchAndWait(doors.launch, 0, executor, stream));
  ExpectResults(reference, arguments);
}

}  // namespace foothill::test
