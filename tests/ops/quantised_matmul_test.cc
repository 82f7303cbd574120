#include <algorithm>
#include <optional>

#include "aclnnop/aclnn_weight_quant_batch_matmul_v2.h"
#include "support/device_array.h"
#include "support/sums.h"

namespace foothill::test {
namespace {

// Random INT8, INT4 or INT32 weights, amid bytes of noise, in memory that ends with the last of them.
class StoredWeights {
 public:
  StoredWeights(aclDataType type, Shape shape, Random& random) : values(CountOf(shape)) {
    const int bits = type == ACL_INT8 ? 8 : 4;
    Shape strides = MatrixStrides(shape, random);
    int64_t offset = random.Chance(0.3) ? random.Between(1, 3) : 0;
    const size_t dense = random.Between(0, 1);
    if (type == ACL_INT32) {
      strides[dense] = 1;
      strides[1 - dense] = shape[dense] + 8 * random.Between(0, 1);
      offset *= 8;
    }
    std::vector<uint8_t> bytes((offset + (shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1]) * bits / 8 + 1);
    for (uint8_t& byte : bytes) byte = random.Between(0, 255);
    for (int64_t index = 0; index < std::ssize(values); ++index) {
      const int64_t bit = (offset + index / shape[1] * strides[0] + index % shape[1] * strides[1]) * bits;
      const int code = (bytes[bit / 8] >> bit % 8) % (1 << bits);
      values[index] = code < 1 << (bits - 1) ? code : code - (1 << bits);
    }
    memory_.emplace(bytes);
    if (type == ACL_INT32) {
      for (int64_t* in_words : {&shape[dense], &strides[1 - dense], &offset}) *in_words /= 8;
    }
    tensor = {
        aclCreateTensor(shape.data(), 2, type, strides.data(), offset, ACL_FORMAT_ND, shape.data(), 2, memory_->at()),
        aclDestroyTensor};
  }

  std::vector<double> values;
  std::shared_ptr<aclTensor> tensor;

 private:
  std::optional<DeviceArray<uint8_t>> memory_;
};

// A tensor that may be absent, with a value for each group and column, each column, or all.
class ColumnValues {
 public:
  ColumnValues(bool present, aclDataType type, const Shape& shape, double low, double high, Random& random) {
    if (!present) return;
    tensor_ = AnyMatrices(type, shape, random);
    values_ = tensor_->Fill([&] { return random.Uniform(low, high); });
  }

  aclTensor* get() const { return tensor_ ? tensor_->get() : nullptr; }
  double At(int64_t group, int64_t column) const {
    return tensor_ ? values_[group * tensor_->shape().back() + column % tensor_->shape().back()] : 0;
  }

 private:
  std::optional<DeviceTensor> tensor_;
  std::vector<double> values_;
};

void CheckQuantisedProduct(int64_t rows, int64_t depth, int64_t columns, Random& random, aclrtStream stream) {
  const aclDataType type = random.OneOf({ACL_FLOAT16, ACL_FLOAT16, ACL_BF16});
  const aclDataType stored =
      depth % 8 + columns % 8 == 0 && random.Chance(0.3) ? ACL_INT32 : random.OneOf({ACL_INT8, ACL_INT4});
  const int group = depth < 32 || random.Chance(0.25)
                        ? 0
                        : 32 * (random.Chance(0.5) ? 1 : random.Between(1, std::min<int64_t>(depth / 32, 5)));
  const auto column_shape = [&](int64_t count) { return random.Chance(0.5) ? Shape{count} : Shape{1, count}; };
  const auto shared_or_not = [&] { return column_shape(random.Chance(0.3) ? 1 : columns); };
  const Shape scale_shape = group > 0 ? Shape{(depth + group - 1) / group, columns} : shared_or_not();
  SCOPED_TRACE(testing::PrintToString(std::tuple(rows, depth, columns, type, stored, group)));

  const DeviceTensor x = AnyMatrices(type, {rows, depth}, random);
  const std::vector<double> left = x.Fill([&] { return random.Uniform(-1, 1) * (random.Chance(0.01) ? 50 : 1); });
  const StoredWeights weight(stored, {depth, columns}, random);
  const ColumnValues scale(true, type, scale_shape, 0.005, 0.05, random);
  const ColumnValues offset(random.Chance(0.3), type, scale_shape, -4, 4, random);
  const ColumnValues bias(random.Chance(0.3), random.OneOf({type, ACL_FLOAT}), column_shape(columns), -2, 2, random);
  const bool to_bytes = random.Chance(0.2);
  const ColumnValues out_scale(to_bytes, ACL_FLOAT, shared_or_not(), 0.5, 4, random);
  const ColumnValues out_offset(to_bytes && random.Chance(0.5), ACL_FLOAT, shared_or_not(), -20, 20, random);
  const DeviceTensor y = AnyMatrices(to_bytes ? ACL_INT8 : type, {rows, columns}, random);

  std::vector<double> right(depth * columns);
  for (int64_t index = 0; index < depth * columns; ++index) {
    const int64_t own_group = group > 0 ? index / columns / group : 0;
    right[index] =
        (weight.values[index] + offset.At(own_group, index % columns)) * scale.At(own_group, index % columns);
  }
  // With many rows the GPU rounds the weights to x's type, and the CPU each 32 of x to 15 bits of the largest.
  const double error = BoundedSum::kFloat32Error + (OnCuda() && rows > 8 ? RoundingErrorOf(type) : 0);
  const double step = !OnCuda() && rows > 8 ? 0x1p-15 : 0;
  std::vector<BoundedSum> sums(rows * columns);
  for (int64_t row = 0; row < rows; ++row) {
    BoundedSum* const line = &sums[row * columns];
    for (int64_t k = 0; k < depth; ++k) {
      double largest = 0;
      for (int64_t near = k / 32 * 32; near < std::min(k / 32 * 32 + 32, depth); ++near) {
        largest = std::max(largest, std::abs(left[row * depth + near]));
      }
      for (int64_t n = 0; n < columns; ++n) {
        line[n].Add(left[row * depth + k] * right[k * columns + n], error);
        line[n].slack += step * largest * std::abs(right[k * columns + n]);
      }
    }
    for (int64_t n = 0; n < columns; ++n) {
      line[n].Add(bias.At(0, n));
      if (!to_bytes) continue;
      line[n] = {std::clamp(line[n].value * out_scale.At(0, n) + out_offset.At(0, n), -128.0, 127.0),
                 line[n].slack * out_scale.At(0, n) + 128 * BoundedSum::kFloat32Error};
    }
  }

  ASSERT_OK(RunBothPhases(aclnnWeightQuantBatchMatmulV2GetWorkspaceSize, aclnnWeightQuantBatchMatmulV2, stream, x.get(),
                          weight.tensor.get(), scale.get(), offset.get(), out_scale.get(), out_offset.get(), bias.get(),
                          group, y.get()));
  EXPECT_TRUE(HoldsSums(y, sums));
}

class QuantisedMatmulOnEveryPath : public DeviceTest {};

TEST_F(QuantisedMatmulOnEveryPath, MatchesTheReference) {
  for (uint64_t seed = 0; seed < 40 * TestRounds(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const auto size = [&](int64_t most) {
      const auto unit = random.OneOf<int64_t>({1, 2, 8, 32});
      return unit * random.Between(1, most / unit);
    };
    const int64_t rows =
        random.Chance(0.5) ? random.OneOf({1, 1, 2, 3, 4, 7}) : random.Between(8, seed % 8 == 0 ? 200 : 70);
    const int64_t depth = size(seed % 8 == 1 && !OnCuda() ? 2200 : 300);
    const int64_t columns = size(seed % 8 == 2 && !OnCuda() ? 400 : 80);
    CheckQuantisedProduct(rows, depth, columns, random, stream);
  }
}

// A product of ones, whose tensors a test may replace.
struct PlainQuantisedCall {
  explicit PlainQuantisedCall(int64_t rows = 2) : x(ACL_FLOAT16, {rows, 64}), y(ACL_FLOAT16, {rows, 8}) {
    for (const DeviceTensor* input : {&x, &weight, &scale}) input->Fill([] { return 1; });
  }

  int Run(aclrtStream stream) const {
    const auto handle = [](const std::optional<DeviceTensor>& tensor) { return tensor ? tensor->get() : nullptr; };
    return RunBothPhases(aclnnWeightQuantBatchMatmulV2GetWorkspaceSize, aclnnWeightQuantBatchMatmulV2, stream, x.get(),
                         weight.get(), scale.get(), handle(offset), handle(out_scale), handle(out_offset), handle(bias),
                         group, y.get());
  }

  DeviceTensor x;
  DeviceTensor weight{ACL_INT8, {64, 8}, {1, 64}};
  DeviceTensor scale{ACL_FLOAT16, {2, 8}};
  DeviceTensor y;
  std::optional<DeviceTensor> offset, out_scale, out_offset, bias;
  int group = 32;
};

TEST_F(QuantisedMatmulOnEveryPath, WhatIsNotFiniteSpoilsOnlyItsRow) {
  for (const int64_t rows : {3, 20}) {
    const PlainQuantisedCall call(rows);
    std::vector<double> left(rows * 64, 1);
    left[40] = INFINITY;
    left[64 + 3] = NAN;
    call.x.Write(left);
    ASSERT_OK(call.Run(stream));
    const std::vector<double> y = call.y.Read();
    for (int64_t index = 0; index < rows * 8; ++index) {
      EXPECT_TRUE(index < 8 ? !(y[index] < INFINITY) : index < 16 ? std::isnan(y[index]) : y[index] == 64) << index;
    }
  }
}

TEST(QuantisedMatmul, BadArgumentsAreRefusedByName) {
  const Device device;
  const auto expect_refused = [&](auto member, auto value, const std::string& text) {
    PlainQuantisedCall call;
    call.*member = std::move(value);
    EXPECT_REFUSED(call.Run(device.stream), 161002, text);
  };
  using Call = PlainQuantisedCall;
  expect_refused(&Call::x, DeviceTensor(ACL_FLOAT, {2, 64}), "x is FLOAT");
  expect_refused(&Call::x, DeviceTensor(ACL_FLOAT16, {1, 2, 64}), "expected [M, K]");
  expect_refused(&Call::weight, DeviceTensor(ACL_FLOAT16, {64, 8}), "weight is FLOAT16");
  expect_refused(&Call::weight, DeviceTensor(ACL_INT8, {32, 8}), "weight is [32,8], expected [64,8]");
  expect_refused(&Call::weight, DeviceTensor(ACL_INT8, {64, 65536}, {0, 0}), "FOOTHILL_EXTENSIONS=1");
  expect_refused(&Call::weight, DeviceTensor(ACL_INT32, {8, 8}), "weight is INT32 [8,8] with strides [8,1]");
  expect_refused(&Call::group, 48, "antiquantGroupSize is 48");
  expect_refused(&Call::group, 96, "antiquantGroupSize is 96");
  expect_refused(&Call::group, 0, "antiquantScale is [2,8], expected [N] or [1, N]");
  expect_refused(&Call::scale, DeviceTensor(ACL_BF16, {2, 8}), "antiquantScale is BF16");
  expect_refused(&Call::offset, DeviceTensor(ACL_FLOAT16, {8}), "antiquantOffsetOptional is [8]");
  expect_refused(&Call::bias, DeviceTensor(ACL_FLOAT16, {1}), "biasOptional is [1]");
  expect_refused(&Call::out_offset, DeviceTensor(ACL_FLOAT, {8}), "without quantScaleOptional");
  expect_refused(&Call::out_scale, DeviceTensor(ACL_UINT64, {8}), "quantScaleOptional is UINT64");
  expect_refused(&Call::out_scale, DeviceTensor(ACL_FLOAT, {8}), "y is FLOAT16, expected INT8");
  expect_refused(&Call::y, DeviceTensor(ACL_FLOAT16, {8, 2}), "y is [8,2]");
}

}  // namespace
}  // namespace foothill::test
