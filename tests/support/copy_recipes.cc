#include "support/copy_recipes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "aclnnop_headers.h"

namespace foothill::test::copy_recipes {
namespace {

using Numbers = CallMaker::Numbers;
using Use = CallMaker::Use;

// Another type for a cast, if this one can be cast at all.
aclDataType CastPartner(CallMaker& make, aclDataType type) {
  if (std::ranges::count(kConvertedTypes, static_cast<DType>(type)) == 0) return type;
  return static_cast<aclDataType>(kConvertedTypes[make.Between(0, kConvertedTypes.size() - 1)]);
}

void Cast(CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(0);
  aclTensor* self = make.Input(CastPartner(make, type), shape);
  aclTensor* out = make.Output(type, shape);
  make.Run(CallMaker::Planning(aclnnCastGetWorkspaceSize, self, type, out), aclnnCast, out,
           [&](const Numbers& place) { return ElementOrigin{self, place}; });
}

void InplaceCopy(CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(0);
  Numbers own(shape.begin() + (make.Often() ? make.Between(0, std::ssize(shape)) : 0), shape.end());
  for (int64_t& dim : own) dim = make.Often() ? 1 : dim;
  aclTensor* self = make.Output(type, shape);
  aclTensor* src = make.Input(make.Often() ? type : CastPartner(make, type), own);
  make.Run(CallMaker::Planning(aclnnInplaceCopyGetWorkspaceSize, self, src), aclnnInplaceCopy, self,
           [&](Numbers place) {
             place.erase(place.begin(), place.end() - std::ssize(own));
             for (size_t axis = 0; axis < own.size(); ++axis) place[axis] %= own[axis];
             return ElementOrigin{src, place};
           });
}

void Permute(CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(0);
  Numbers order;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) order.insert(order.begin() + make.Between(0, axis), axis);
  Numbers dims;
  Numbers result;
  for (const int64_t axis : order) {
    dims.push_back(make.DimFor(axis, shape));
    result.push_back(shape[axis]);
  }
  aclTensor* self = make.Input(type, shape);
  aclTensor* out = make.Output(type, result);
  make.Run(CallMaker::Planning(aclnnPermuteGetWorkspaceSize, self, make.Array(dims), out), aclnnPermute, out,
           [&](const Numbers& place) {
             Numbers from = place;
             for (size_t axis = 0; axis < order.size(); ++axis) from[order[axis]] = place[axis];
             return ElementOrigin{self, from};
           });
}

void Slice(CallMaker& make, aclDataType type) {
  Numbers shape = make.AnyShape(1);
  const int64_t axis = make.Between(0, std::ssize(shape) - 1);
  const int64_t size = shape[axis];
  const int64_t start = make.Often() ? INT64_MIN : make.Between(-size - 2, size);
  const int64_t end = make.Often() ? INT64_MAX : make.Between(-size, size + 2);
  const int64_t step = make.Between(0, 9) == 9 ? INT64_MAX : make.Between(1, 3);
  Numbers taken;
  for (int64_t place = 0; place < size; ++place) {
    const bool inside = (start < 0 ? place - size : place) >= start && (end < 0 ? place - size : place) < end;
    if (inside && (taken.empty() || place - taken.back() == step)) taken.push_back(place);
  }
  aclTensor* self = make.Input(type, shape);
  shape[axis] = std::ssize(taken);
  aclTensor* out = make.Output(type, shape);
  const Numbers given = {make.DimFor(axis, shape), make.Given(start), make.Given(end), make.Given(step)};
  make.Run(CallMaker::Planning(aclnnSliceGetWorkspaceSize, self, given[0], given[1], given[2], given[3], out),
           aclnnSlice, out, [&](Numbers place) {
             place[axis] = taken[place[axis]];
             return ElementOrigin{self, place};
           });
}

void Cat(CallMaker& make, aclDataType type) {
  Numbers shape = make.AnyShape(1);
  const int64_t axis = make.Between(0, std::ssize(shape) - 1);
  std::vector<aclTensor*> tensors;
  std::vector<std::pair<aclTensor*, int64_t>> slices;
  for (int64_t count = make.Between(1, 4); count > 0; --count) {
    shape[axis] = make.Between(0, 6);
    const bool promotes = (type == ACL_FLOAT || type == ACL_INT64) && make.Often();
    tensors.push_back(make.Input(promotes ? ACL_INT16 : type, shape));
    for (int64_t slice = 0; slice < shape[axis]; ++slice) slices.emplace_back(tensors.back(), slice);
    if (make.Between(0, 9) == 9) tensors.push_back(make.Input(type, {0}));
  }
  shape[axis] = std::ssize(slices);
  aclTensor* out = make.Output(type, shape);
  aclTensorList* list = make.List(tensors);
  make.Run(CallMaker::Planning(aclnnCatGetWorkspaceSize, list, make.DimFor(axis, shape), out), aclnnCat, out,
           [&](Numbers place) {
             const auto [tensor, slice] = slices[place[axis]];
             place[axis] = slice;
             return ElementOrigin{tensor, place};
           });
}

void Repeat(CallMaker& make, aclDataType type) {
  Numbers result = make.AnyShape(0);
  const Numbers shape(result.begin() + (make.Often() ? make.Between(0, std::ssize(result)) : 0), result.end());
  std::fill(result.begin(), result.end() - std::ssize(shape), 1);
  Numbers repeats;
  for (int64_t& dim : result) {
    dim *= repeats.emplace_back(make.Between(0, 29) == 29 ? 0 : make.Between(1, result.size() > 3 ? 2 : 3));
  }
  aclTensor* self = make.Input(type, shape);
  aclTensor* out = make.Output(type, result);
  make.Run(CallMaker::Planning(aclnnRepeatGetWorkspaceSize, self, make.Array(repeats), out), aclnnRepeat, out,
           [&](Numbers place) {
             place.erase(place.begin(), place.end() - std::ssize(shape));
             for (size_t axis = 0; axis < shape.size(); ++axis) place[axis] %= shape[axis];
             return ElementOrigin{self, place};
           });
}

void Roll(CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(0);
  Numbers axes(shape.empty() ? 0 : make.Between(0, 3));
  Numbers dims;
  for (int64_t& axis : axes) dims.push_back(make.DimFor(axis = make.Between(0, std::ssize(shape) - 1), shape));
  Numbers shifts(std::max<size_t>(axes.size(), 1));
  for (int64_t& shift : shifts) shift = make.Between(-99, 99);
  aclTensor* self = make.Input(type, shape);
  aclTensor* out = make.Output(type, shape);
  const std::array arrays = {make.Array(shifts), make.Array(dims)};
  make.Run(CallMaker::Planning(aclnnRollGetWorkspaceSize, self, arrays[0], arrays[1], out), aclnnRoll, out,
           [&](Numbers place) {
             const auto back = [](int64_t at, int64_t shift, int64_t size) { return (at - shift + 99 * size) % size; };
             if (axes.empty())
               place = PlaceOfIndex(back(FlatIndexOf(place, shape), shifts[0], ElementsIn(shape)), shape);
             for (size_t each = 0; each < axes.size(); ++each) {
               place[axes[each]] = back(place[axes[each]], shifts[each], shape[axes[each]]);
             }
             return ElementOrigin{self, place};
           });
}

void ConstantPad(CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(0);
  Numbers result = shape;
  Numbers pad;
  Numbers before(shape.size());
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0 && pad.size() < 6 && !make.Often(); --axis) {
    result[axis] += pad.emplace_back(before[axis] = make.Between(-2, 3));
    result[axis] += pad.emplace_back(std::max(make.Between(-2, 3), -result[axis]));
  }
  const double value = 0.5 * static_cast<double>(make.Between(0, 200));
  aclTensor* self = make.Input(type, shape);
  aclTensor* out = make.Output(type, result);
  aclIntArray* array = make.Array(pad);
  make.Run(CallMaker::Planning(aclnnConstantPadNdGetWorkspaceSize, self, array, make.Scalar(value), out),
           aclnnConstantPadNd, out, [&](Numbers place) {
             for (size_t axis = 0; axis < shape.size(); ++axis) {
               place[axis] -= before[axis];
               if (place[axis] < 0 || place[axis] >= shape[axis]) return ElementOrigin{.number = value};
             }
             return ElementOrigin{self, place};
           });
}

void ReflectionPad(CallMaker& make, aclDataType type) {
  Numbers shape = make.AnyShape(1);
  const int64_t last = std::max<int64_t>(shape.back() - 1, 0);
  shape.back() = last + 1;
  aclTensor* self = make.Input(type, shape);
  const int64_t left = make.Between(-last, last);
  const int64_t right = std::max(make.Between(-last, last), -last - 1 - left);
  shape.back() += left + right;
  aclTensor* out = make.Output(type, shape);
  make.Run(CallMaker::Planning(aclnnReflectionPad1dGetWorkspaceSize, self, make.Array({left, right}), out),
           aclnnReflectionPad1d, out, [&](Numbers place) {
             place.back() = last - std::abs(last - std::abs(place.back() - left));
             return ElementOrigin{self, place};
           });
}

void Fill(bool zeros, CallMaker& make, aclDataType type) {
  aclTensor* self = make.Output(type, make.AnyShape(0));
  const double value = zeros ? 0 : 0.5 * static_cast<double>(make.Between(0, 200));
  make.Run(zeros ? CallMaker::Planning(aclnnInplaceZeroGetWorkspaceSize, self)
                 : CallMaker::Planning(aclnnInplaceFillScalarGetWorkspaceSize, self, make.Scalar(value)),
           zeros ? aclnnInplaceZero : aclnnInplaceFillScalar, self,
           [&](const Numbers& /*place*/) { return ElementOrigin{.number = value}; });
}

// The numbers stay within 0 to 127, and are exact in every type's arithmetic.
void Arange(CallMaker& make, aclDataType type) {
  const Numbers shape = make.Often() ? Numbers{1, 2, make.Between(1, 9)} : Numbers{make.Between(0, 20)};
  const double step = static_cast<double>(make.Between(1, 12)) / (make.Often() ? -4 : 4);
  const double start = 62 + static_cast<double>(make.Between(0, 4)) / 2;
  const double short_by = ElementsIn(shape) > 0 && make.Often() ? 0.5 : 0;
  const std::array range = {make.Scalar(start),
                            make.Scalar(start + step * (static_cast<double>(ElementsIn(shape)) - short_by)),
                            make.Scalar(step)};
  aclTensor* out = make.Output(type, shape);
  make.Run(CallMaker::Planning(aclnnArangeGetWorkspaceSize, range[0], range[1], range[2], out), aclnnArange, out,
           [&](const Numbers& place) {
             return ElementOrigin{.number = start + step * static_cast<double>(FlatIndexOf(place, shape))};
           });
}

void Triangle(bool lower, bool in_place, CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(2);
  const int64_t diagonal = make.Between(0, 9) < 9 ? make.Between(-5, 5) : make.Often() ? INT64_MIN : INT64_MAX;
  aclTensor* self = make.Tensor(type, shape, in_place ? Use::kUpdated : Use::kInput);
  aclTensor* out = in_place ? self : make.Output(type, shape);
  const auto origin = [&](const Numbers& place) {
    const int64_t above = place.end()[-1] - place.end()[-2];
    return (lower ? above <= diagonal : above >= diagonal) ? ElementOrigin{self, place} : ElementOrigin();
  };
  const int64_t given = make.Given(diagonal);
  if (!in_place) {
    make.Run(CallMaker::Planning(lower ? aclnnTrilGetWorkspaceSize : aclnnTriuGetWorkspaceSize, self, given, out),
             lower ? aclnnTril : aclnnTriu, out, origin);
  } else if (lower) {
    make.Run(CallMaker::Planning(aclnnInplaceTrilGetWorkspaceSize, self, given), aclnnInplaceTril, out, origin);
  } else {
    make.Run(CallMaker::Planning(aclnnInplaceTriuGetWorkspaceSize, self, given), aclnnInplaceTriu, out, origin);
  }
}

void Ger(CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(2, 2);
  const std::array vectors = {make.Input(type, {shape[0]}), make.Input(type, {shape[1]})};
  aclTensor* out = make.Output(type, shape);
  make.Run(CallMaker::Planning(aclnnGerGetWorkspaceSize, vectors[0], vectors[1], out), aclnnGer, out,
           [&](const Numbers& place) {
             return ElementOrigin{.tensor = vectors[0], .place = {place[0]}, .factors = {{vectors[1], {place[1]}}}};
           });
}

// The tensors after the first may be single elements.
void Sum(CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(0);
  std::vector<aclTensor*> tensors;
  Numbers ranks;
  for (int64_t count = make.Between(1, 4); count > 0; --count) {
    ranks.push_back(!tensors.empty() && make.Often() ? 0 : std::ssize(shape));
    tensors.push_back(make.Input(type, {shape.end() - ranks.back(), shape.end()}));
  }
  aclTensor* out = make.Output(type, shape);
  make.Run(CallMaker::Planning(aclnnSumGetWorkspaceSize, make.List(tensors), out), aclnnSum, out,
           [&](const Numbers& place) {
             ElementOrigin sum{tensors[0], place};
             for (size_t each = 1; each < tensors.size(); ++each) {
               sum.terms.push_back({tensors[each], {place.end() - ranks[each], place.end()}});
             }
             return sum;
           });
}

constexpr std::array kRangeTypes = TypesAnd(kNonBoolTypes, DType::kFloat64);

}  // namespace
}  // namespace foothill::test::copy_recipes

namespace foothill::test {

std::vector<CopyRecipe> CopyRecipes() {
  using namespace copy_recipes;
  std::vector<CopyRecipe> recipes = {
      {"aclnnCast", kMovedTypes, Cast},
      {"aclnnInplaceCopy", kMovedTypes, InplaceCopy},
      {"aclnnPermute", kMovedTypes, Permute},
      {"aclnnSlice", kMovedTypes, Slice},
      {"aclnnCat", kMovedTypes, Cat},
      {"aclnnRepeat", kMovedTypes, Repeat},
      {"aclnnRoll", kMovedTypes, Roll},
      {"aclnnConstantPadNd", kConvertedTypes, ConstantPad},
      {"aclnnReflectionPad1d", kMovedTypes, ReflectionPad},
      {"aclnnInplaceFillScalar", kConvertedTypes, std::bind_front(Fill, false)},
      {"aclnnInplaceZero", kConvertedTypes, std::bind_front(Fill, true)},
      {"aclnnArange", kRangeTypes, Arange},
      {"aclnnTril", kConvertedTypes, std::bind_front(Triangle, true, false)},
      {"aclnnInplaceTril", kConvertedTypes, std::bind_front(Triangle, true, true)},
      {"aclnnTriu", kConvertedTypes, std::bind_front(Triangle, false, false)},
      {"aclnnInplaceTriu", kConvertedTypes, std::bind_front(Triangle, false, true)},
      {"aclnnGer", kNumberTypes, Ger},
      {"aclnnSum", kNumberTypes, Sum},
  };
  std::ranges::copy(IndexRecipes(), std::back_inserter(recipes));
  return recipes;
}

int64_t FlatIndexOf(const CallMaker::Numbers& place, const CallMaker::Numbers& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + place[axis];
  return index;
}

CallMaker::Numbers PlaceOfIndex(int64_t index, const CallMaker::Numbers& shape) {
  CallMaker::Numbers place = shape;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) place[axis] = index % shape[axis];
  return place;
}

int64_t ElementsIn(const CallMaker::Numbers& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

}  // namespace foothill::test
