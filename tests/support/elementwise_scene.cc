#include "support/elementwise_scene.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>

#include "support/device.h"
#include "support/elementwise_references.h"

namespace foothill::test::elementwise {
namespace {

using Exact = long double;  // holds every int64 and every double

int KindRank(aclDataType type) {
  if (type == ACL_FLOAT || type == ACL_FLOAT16 || type == ACL_BF16 || type == ACL_DOUBLE) return 2;
  return type == ACL_BOOL ? 0 : 1;
}

bool IsReal(aclDataType type) { return KindRank(type) == 2; }

// The number of this integer or bool type that the bits stand for.
int64_t Wrapped(aclDataType type, uint64_t bits) {
  if (type == ACL_BOOL) return bits != 0 ? 1 : 0;
  if (type == ACL_UINT8) return static_cast<int64_t>(bits % 256);
  const size_t spare = 64 - 8 * aclDataTypeSize(type);
  return static_cast<int64_t>(bits << spare) >> spare;
}

Exact ReadNumber(const std::byte* from, aclDataType type) {
  if (IsReal(type) && type != ACL_DOUBLE) return Decode(from, type);
  uint64_t bits = 0;
  std::memcpy(&bits, from, aclDataTypeSize(type));
  if (type == ACL_DOUBLE) return std::bit_cast<double>(bits);
  return Wrapped(type, bits);
}

void DrawNumber(aclDataType type, Random& random, std::byte* to) {
  uint64_t bits = random.Chance(0.5) ? random.Between(-2, 2) : random.Between(INT64_MIN, INT64_MAX);
  if (IsReal(type)) {
    const double value = random.Chance(0.03) ? random.OneOf<double>({0, INFINITY, -INFINITY, NAN})
                                             : random.Normal() * random.OneOf<double>({1, 1, 1e-4, 40, 3000});
    if (type != ACL_DOUBLE) return Encode(value, type, to);
    bits = std::bit_cast<uint64_t>(value);
  }
  std::memcpy(to, &bits, aclDataTypeSize(type));
}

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

  void* handle() const { return tensor ? static_cast<void*>(tensor->get()) : scalar.get(); }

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

  void Create(bool dense, Random& random) {
    if (IsScalar(role)) {
      bytes.resize(sizeof(double));
      DrawNumber(type, random, bytes.data());
      scalar = {aclCreateScalar(bytes.data(), type), aclDestroyScalar};
      return;
    }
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
      DrawNumber(type, random, &bytes[ByteOf(shape, index)]);
    EXPECT_OK(aclrtMemcpy(tensor->storage(), bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
  }
};

// Among the inputs of the highest kind, those of the highest standing decide: tensors with dims, then without, then
// scalars.
aclDataType ResultType(const ElementwiseRow& row, const std::vector<Argument>& arguments) {
  std::pair best(-1, -1);
  aclDataType result = ACL_DT_UNDEFINED;
  for (const Argument& input : arguments) {
    if (input.role == Role::kOutput || input.role == Role::kCoefficient) continue;
    const bool scalar = input.role == Role::kScalar;
    const std::pair standing(KindRank(input.type), scalar ? 0 : input.shape.empty() ? 1 : 2);
    const aclDataType type = scalar ? std::array{ACL_BOOL, ACL_INT64, ACL_FLOAT}[standing.first] : input.type;
    if (standing >= best) result = standing == best ? Joined(result, type) : type;
    best = std::max(best, standing);
  }
  return row.promotion == Promotion::kFloat && !IsReal(result) ? ACL_FLOAT : result;
}

const Argument& WrittenOf(const std::vector<Argument>& arguments) {
  return *std::ranges::find_if(arguments, IsWritten, &Argument::role);
}

// Draws types until they are allowed together.
void DrawTypes(const ElementwiseRow& row, bool alike, Random& random, std::vector<Argument>& arguments) {
  const auto any = [&] { return static_cast<aclDataType>(row.types[random.Between(0, std::ssize(row.types) - 1)]); };
  for (;;) {
    const aclDataType usual = random.Chance(0.2) ? ACL_FLOAT : any();
    for (Argument& argument : arguments) {
      argument.type = alike ? usual : IsScalar(argument.role) && random.Chance(0.1) ? ACL_DOUBLE : any();
    }
    const aclDataType result = ResultType(row, arguments);
    const auto suits = [&](const Argument& argument) {
      if (argument.role == Role::kCoefficient) return IsReal(result) || !IsReal(argument.type);
      return !IsWritten(argument.role) || KindRank(argument.type) >= KindRank(result);
    };
    if (std::ranges::all_of(arguments, suits)) return;
  }
}

// One input has the whole shape, and the others may broadcast.
void DrawShapes(const Shape& shape, Random& random, std::vector<Argument>& arguments) {
  std::vector<Argument*> inputs;
  for (Argument& argument : arguments) {
    if (!IsScalar(argument.role)) argument.shape = shape;
    if (argument.role == Role::kInput) inputs.push_back(&argument);
  }
  if (WrittenOf(arguments).role == Role::kOutput)
    inputs.erase(inputs.begin() + random.Between(0, std::ssize(inputs) - 1));
  for (Argument* input : inputs) {
    if (random.Chance(0.4)) continue;
    for (int64_t& dim : input->shape) dim = random.Chance(0.3) ? 1 : dim;
    input->shape.erase(input->shape.begin(), input->shape.begin() + random.Between(0, std::ssize(shape)));
  }
}

// The output must be one rounding of a float32 result. That may be off by what two float32 steps in each input would
// change, and by 1e-6 of itself. Below 1e-36, an intermediate value may have left float32's range.
bool IsRoundedFrom(const ElementwiseReference& reference, std::vector<double> x, aclDataType type, double actual) {
  const double expected = reference.real(x.data());
  if (!std::isfinite(expected)) return std::isnan(expected) ? std::isnan(actual) : actual == expected;
  double slack = 1e-6 * std::abs(expected) + 1e-36;
  for (double& input : x) {
    const double exact = std::exchange(input, input * (1 + 0x1p-22));
    slack += std::abs(reference.real(x.data()) - expected);
    input = exact;
  }
  return RoundTo(type, expected - slack) <= actual && actual <= RoundTo(type, expected + slack);
}

void ExpectResults(const ElementwiseRow& row, const std::vector<Argument>& arguments) {
  const ElementwiseReference& reference = kElementwiseReferences.at(row.functor);
  const aclDataType result = ResultType(row, arguments);
  const Argument& output = WrittenOf(arguments);
  const std::vector<std::byte> written = output.tensor->ReadStorage();
  for (int64_t index = 0, count = CountOf(output.shape); index < count; ++index) {
    std::vector<double> reals;
    std::vector<uint64_t> integers;
    for (const Argument& input : arguments) {
      if (!IsRead(input.role)) continue;
      const Exact value = ReadNumber(&input.bytes[input.ByteOf(output.shape, index)], input.type);
      reals.push_back(static_cast<double>(value));
      if (!IsReal(result)) integers.push_back(Wrapped(result, static_cast<int64_t>(value)));
    }
    const std::byte* element = &written[output.ByteOf(output.shape, index)];
    const Exact actual = ReadNumber(element, output.type);
    bool right = output.type != ACL_BOOL || *element <= std::byte{1};
    if (IsReal(result)) {
      right = IsRoundedFrom(reference, reals, output.type, static_cast<double>(actual));
    } else if (const int64_t expected = Wrapped(result, reference.integer(integers.data())); IsReal(output.type)) {
      right = actual == RoundTo(output.type, static_cast<float>(expected));
    } else {
      right = right && actual == Wrapped(output.type, expected);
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
  for (const ElementwiseParameter& parameter : row.parameters) arguments.push_back({parameter.role});
  DrawShapes(shape, random, arguments);
  DrawTypes(row, dense, random, arguments);

  std::vector<void*> handles;
  testing::Message call;
  for (elementwise::Argument& argument : arguments) {
    argument.Create(dense, random);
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
  ExpectResults(row, arguments);
}

}  // namespace foothill::test
