#include "support/row_scene.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace foothill::test {
namespace {

// For each element in row-major order, the sum of its coordinates times these strides.
std::vector<int64_t> PlacesOfElements(const Shape& shape, const Shape& strides, int64_t offset = 0) {
  std::vector<int64_t> places = {offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> longer;
    longer.reserve(places.size() * shape[axis]);
    for (const int64_t start : places) {
      for (int64_t index = 0; index < shape[axis]; ++index) longer.push_back(start + index * strides[axis]);
    }
    places = std::move(longer);
  }
  return places;
}

Shape RowMajorStridesOf(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

bool IsRowFloat(aclDataType type) { return type == ACL_FLOAT || type == ACL_FLOAT16 || type == ACL_BF16; }

double DecodeAnyNumber(const std::byte* from, aclDataType type) {
  const auto get = [&](auto number) {
    std::memcpy(&number, from, sizeof number);
    return static_cast<double>(number);
  };
  return type == ACL_INT64 ? get(int64_t{}) : type == ACL_INT16 ? get(int16_t{}) : Decode(from, type);
}

}  // namespace

RowTensor::RowTensor(aclDataType type, const Shape& shape, const Shape& strides, int64_t offset)
    : DeviceTensor(type, shape, strides, offset),
      places_(PlacesOfElements(shape, strides.empty() ? RowMajorStridesOf(shape) : strides, offset)) {}

void RowTensor::Set(Values given) {
  std::vector<std::byte> bytes = ReadStorage();
  const size_t size = aclDataTypeSize(type());
  for (size_t index = 0; index < places_.size(); ++index) {
    std::byte* to = &bytes[places_[index] * size];
    const int64_t whole = IsRowFloat(type()) ? 0 : std::llrint(given.at(index));
    IsRowFloat(type()) ? Encode(given.at(index), type(), to) : static_cast<void>(std::memcpy(to, &whole, size));
  }
  EXPECT_OK(aclrtMemcpy(storage(), bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
  for (size_t index = 0; index < places_.size(); ++index)
    given[index] = DecodeAnyNumber(&bytes[places_[index] * size], type());
  values = std::move(given);
}

Values RowTensor::Get() const {
  const std::vector<std::byte> bytes = ReadStorage();
  const size_t size = aclDataTypeSize(type());
  Values stored(places_.size());
  std::ranges::transform(places_, stored.begin(),
                         [&](int64_t place) { return DecodeAnyNumber(&bytes[place * size], type()); });
  return stored;
}

std::vector<std::vector<int64_t>> IndicesByRow(const Shape& shape, const std::vector<bool>& along) {
  Shape across = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) across[axis] = along[axis] ? 1 : shape[axis];
  std::vector<std::vector<int64_t>> rows(CountOf(across));
  int64_t index = 0;
  for (const int64_t row : BroadcastIndices(across, shape)) rows[row].push_back(index++);
  return rows;
}

std::vector<int64_t> BroadcastIndices(const Shape& from, const Shape& shape) {
  Shape strides = RowMajorStridesOf(from);
  for (size_t axis = 0; axis < from.size(); ++axis) strides[axis] *= from[axis] != 1 ? 1 : 0;
  strides.insert(strides.begin(), shape.size() - from.size(), 0);
  return PlacesOfElements(shape, strides);
}

Shape RowScene::AnyShape(int64_t least_rank) {
  Shape shape(random.Between(least_rank, random.Chance(0.25) ? 8 : 3));
  for (int64_t& dim : shape) dim = random.Chance(0.02) ? 0 : random.Between(1, shape.size() > 3 ? 3 : 5);
  if (!shape.empty() && shape.size() <= 3 && random.Chance(0.7)) {
    shape[random.Chance(0.6) ? shape.size() - 1 : AnyAxis(shape).first] =
        random.Chance(0.5) ? 16 * random.Between(1, 9) : random.Between(7, 150);
  }
  return shape;
}

std::pair<int64_t, int64_t> RowScene::AnyAxis(const Shape& shape) {
  const int64_t rank = std::max<int64_t>(std::ssize(shape), 1);
  const int64_t axis = random.Chance(0.3) ? rank - 1 : random.Between(0, rank - 1);
  return {axis, random.Chance(0.5) ? axis : axis - rank};
}

aclDataType RowScene::AnyFloat() {
  return random.Chance(0.8) ? usual_float_ : random.OneOf({ACL_FLOAT, ACL_FLOAT16, ACL_BF16});
}

aclDataType RowScene::AnyNumber() {
  return random.Chance(0.5) ? AnyFloat() : random.OneOf({ACL_INT8, ACL_UINT8, ACL_INT16, ACL_INT32, ACL_INT64});
}

RowTensor RowScene::Output(aclDataType type, const Shape& shape) {
  return {type, shape, dense_ ? Shape() : ScatteredStrides(shape, random), random.Between(0, 3)};
}

RowTensor RowScene::Input(aclDataType type, const Shape& shape, const std::function<double()>& next) {
  Shape strides = dense_ ? Shape() : ScatteredStrides(shape, random);
  const bool repeats = !strides.empty() && random.Chance(0.15);
  if (repeats) strides[AnyAxis(shape).first] = 0;
  RowTensor tensor(type, shape, strides, random.Between(0, 3));
  if (repeats) repeating_.push_back(tensor.storage());

  // An integer's range is filled, up to what float64 sums exactly.
  const int64_t limit = int64_t{1} << std::min<size_t>(8 * aclDataTypeSize(type) - 1, 34);
  Values values(CountOf(shape));
  std::ranges::generate(values, [&] {
    if (next) return next();
    if (IsRowFloat(type)) return random.Normal();
    return static_cast<double>(type == ACL_BOOL ? random.Chance(0.2) * random.Between(1, 255)
                                                : random.Between(-limit, limit));
  });
  tensor.Set(std::move(values));
  return tensor;
}

RowTensor RowScene::OutputLike(const RowTensor& input) {
  const bool in_place = random.Chance(0.4) && std::ranges::count(repeating_, input.storage()) == 0;
  return in_place ? input : Output(IsRowFloat(input.type()) ? AnyFloat() : input.type(), input.shape());
}

testing::AssertionResult Matches(const RowTensor& output, const Expectations& expected) {
  const Values actual = output.Get();
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  const aclDataType type = output.type();
  for (size_t index = 0; index < actual.size(); ++index) {
    const auto [value, magnitude] = expected[index];
    const auto stored = [&](double number) { return IsRowFloat(type) ? RoundTo(type, number) : number; };
    const double slack = std::isfinite(value) && IsRowFloat(type) ? 1e-6 * magnitude : 0;
    const bool near = actual[index] >= stored(value - slack) && actual[index] <= stored(value + slack);
    if (std::isnan(value) ? std::isnan(actual[index]) : near) continue;
    return testing::AssertionFailure() << "element " << index << " of " << testing::PrintToString(output.shape())
                                       << ", of type " << type << ", is " << actual[index] << ", expected " << value;
  }
  return output.GapsUntouched() ? testing::AssertionSuccess() : testing::AssertionFailure() << "a gap was written";
}

void ForEachRowScene(uint64_t seeds, aclrtStream stream, const std::function<void(RowScene&)>& check) {
  for (uint64_t seed = 0; seed < seeds * TestRounds() && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RowScene scene(seed, stream);
    check(scene);
  }
}

}  // namespace foothill::test
