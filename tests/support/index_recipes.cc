#include <algorithm>
#include <numeric>

#include "aclnnop_headers.h"
#include "support/copy_recipes.h"

namespace foothill::test::index_recipes {
namespace {

using Numbers = CallMaker::Numbers;
using Use = CallMaker::Use;

// A tensor's shape, one of its axes that is not empty, and random places along that.
struct Picks {
  Picks(CallMaker& make, Numbers any_shape, int64_t any_axis, const Numbers& index_shape, bool wraps)
      : shape(std::move(any_shape)), axis(any_axis), places(ElementsIn(index_shape)) {
    shape[axis] = std::max<int64_t>(shape[axis], 1);
    for (int64_t& place : places) {
      place = make.Between(0, shape[axis] - 1);
      given.push_back(wraps && make.Often() ? place - shape[axis] : place);
    }
  }

  static Picks List(CallMaker& make, bool wraps) {
    const Numbers shape = make.AnyShape(1);
    const int64_t axis = make.Between(0, std::ssize(shape) - 1);
    return {make, shape, axis, {make.Between(0, 9)}, wraps};
  }

  // A single index may have no dims.
  aclTensor* ListTensor(CallMaker& make) const {
    return make.Index(given.size() == 1 && make.Often() ? Numbers() : Numbers{std::ssize(given)}, given);
  }

  Numbers ShapeWith(const Numbers& index_shape) const {
    Numbers result = shape;
    result.insert(result.erase(result.begin() + axis), index_shape.begin(), index_shape.end());
    return result;
  }

  CallMaker::Origin Gathered(aclTensor* table, const Numbers& index_shape) const {
    return [=, this](Numbers place) {
      const auto first = place.begin() + axis;
      const auto end = first + std::ssize(index_shape);
      const int64_t picked = places[FlatIndexOf(Numbers(first, end), index_shape)];
      place.insert(place.erase(first, end), picked);
      return ElementOrigin{table, place};
    };
  }

  Numbers shape;
  int64_t axis;
  Numbers places;
  Numbers given;
};

void Gather(bool embeds, CallMaker& make, aclDataType type) {
  const Numbers shape = embeds ? make.AnyShape(2, 2) : make.AnyShape(1, 5);
  const Numbers index_shape = make.AnyShape(0, 4);
  const Picks picks(make, shape, embeds ? 0 : make.Between(0, std::ssize(shape) - 1), index_shape, !embeds);
  aclTensor* self = make.Input(type, picks.shape);
  aclTensor* index = make.Index(index_shape, picks.given);
  aclTensor* out = make.Output(type, picks.ShapeWith(index_shape));
  make.Run(embeds
               ? CallMaker::Planning(aclnnEmbeddingGetWorkspaceSize, self, index, out)
               : CallMaker::Planning(aclnnGatherV2GetWorkspaceSize, self, make.DimFor(picks.axis, shape), index, out),
           embeds ? aclnnEmbedding : aclnnGatherV2, out, picks.Gathered(self, index_shape));
}

void IndexSelect(CallMaker& make, aclDataType type) {
  const Picks picks = Picks::List(make, /*wraps=*/false);
  const Numbers list = {std::ssize(picks.places)};
  aclTensor* self = make.Input(type, picks.shape);
  aclTensor* index = picks.ListTensor(make);
  aclTensor* out = make.Output(type, picks.ShapeWith(list));
  make.Run(
      CallMaker::Planning(aclnnIndexSelectGetWorkspaceSize, self, make.DimFor(picks.axis, picks.shape), index, out),
      aclnnIndexSelect, out, picks.Gathered(self, list));
}

void IndexCopy(bool in_place, CallMaker& make, aclDataType type) {
  const Picks picks = Picks::List(make, /*wraps=*/false);
  aclTensor* self = make.Tensor(type, picks.shape, in_place ? Use::kUpdated : Use::kInput);
  aclTensor* index = picks.ListTensor(make);
  aclTensor* source = make.Input(type, picks.ShapeWith({std::ssize(picks.places)}));
  aclTensor* out = in_place ? self : make.Output(type, picks.shape);
  const int64_t dim = make.DimFor(picks.axis, picks.shape);
  make.Run(in_place ? CallMaker::Planning(aclnnInplaceIndexCopyGetWorkspaceSize, self, dim, index, source)
                    : CallMaker::Planning(aclnnIndexCopyGetWorkspaceSize, self, dim, index, source, out),
           in_place ? aclnnInplaceIndexCopy : aclnnIndexCopy, out, [&](Numbers place) {
             // NOLINTNEXTLINE(modernize-use-ranges)
             const auto last = std::find(picks.places.rbegin(), picks.places.rend(), place[picks.axis]);
             if (last == picks.places.rend()) return ElementOrigin{self, place};
             place[picks.axis] = picks.places.rend() - last - 1;
             return ElementOrigin{source, place};
           });
}

void IndexFill(bool in_place, CallMaker& make, aclDataType type) {
  const Picks picks = Picks::List(make, /*wraps=*/true);
  const double value = 0.5 * static_cast<double>(make.Between(0, 200));
  aclTensor* self = make.Tensor(type, picks.shape, in_place ? Use::kUpdated : Use::kInput);
  aclTensor* out = in_place ? self : make.Output(type, picks.shape);
  aclIntArray* index = make.Array(picks.given);
  aclScalar* scalar = make.Scalar(value);
  const int64_t dim = make.DimFor(picks.axis, picks.shape);
  make.Run(in_place ? CallMaker::Planning(aclnnInplaceIndexFillTensorGetWorkspaceSize, self, dim, index, scalar)
                    : CallMaker::Planning(aclnnIndexFillTensorGetWorkspaceSize, self, dim, index, scalar, out),
           in_place ? aclnnInplaceIndexFillTensor : aclnnIndexFillTensor, out, [&](const Numbers& place) {
             const bool filled = std::ranges::count(picks.places, place[picks.axis]) > 0;
             return filled ? ElementOrigin{.number = value} : ElementOrigin{self, place};
           });
}

void RepeatInterleave(bool by_tensor, bool with_dim, CallMaker& make, aclDataType type) {
  const Numbers shape = make.AnyShape(with_dim ? 1 : 0);
  Numbers result = with_dim ? shape : Numbers{ElementsIn(shape)};
  const int64_t axis = make.Between(0, std::ssize(result) - 1);
  Numbers counts(by_tensor && !make.Often() ? result[axis] : 1);
  for (int64_t& count : counts) count = make.Between(0, 3);
  Numbers slices;
  for (int64_t slice = 0; slice < result[axis]; ++slice)
    slices.insert(slices.end(), counts[slice % counts.size()], slice);
  result[axis] = std::ssize(slices);

  aclTensor* self = make.Input(type, shape);
  aclTensor* out = make.Output(type, result);
  const auto origin = [&](Numbers place) {
    place[axis] = slices[place[axis]];
    return ElementOrigin{self, with_dim ? place : PlaceOfIndex(place[0], shape)};
  };
  const int64_t dim = make.DimFor(axis, shape);
  const int64_t size = make.Given(result[axis]);
  if (by_tensor) {
    aclTensor* repeats = make.Index({std::ssize(counts)}, counts);
    make.Run(with_dim ? CallMaker::Planning(aclnnRepeatInterleaveWithDimGetWorkspaceSize, self, repeats, dim, size, out)
                      : CallMaker::Planning(aclnnRepeatInterleaveGetWorkspaceSize, self, repeats, size, out),
             with_dim ? aclnnRepeatInterleaveWithDim : aclnnRepeatInterleave, out, origin);
    return;
  }
  const int64_t repeats = make.Given(counts[0]);
  make.Run(with_dim
               ? CallMaker::Planning(aclnnRepeatInterleaveIntWithDimGetWorkspaceSize, self, repeats, dim, size, out)
               : CallMaker::Planning(aclnnRepeatInterleaveIntGetWorkspaceSize, self, repeats, size, out),
           with_dim ? aclnnRepeatInterleaveIntWithDim : aclnnRepeatInterleaveInt, out, origin);
}

}  // namespace
}  // namespace foothill::test::index_recipes

namespace foothill::test {

std::vector<CopyRecipe> IndexRecipes() {
  using namespace index_recipes;
  return {
      {"aclnnGatherV2", kMovedTypes, std::bind_front(Gather, false)},
      {"aclnnEmbedding", kMovedTypes, std::bind_front(Gather, true)},
      {"aclnnIndexSelect", kMovedTypes, IndexSelect},
      {"aclnnIndexCopy", kMovedTypes, std::bind_front(IndexCopy, false)},
      {"aclnnInplaceIndexCopy", kMovedTypes, std::bind_front(IndexCopy, true)},
      {"aclnnIndexFillTensor", kConvertedTypes, std::bind_front(IndexFill, false)},
      {"aclnnInplaceIndexFillTensor", kConvertedTypes, std::bind_front(IndexFill, true)},
      {"aclnnRepeatInterleave", kMovedTypes, std::bind_front(RepeatInterleave, true, false)},
      {"aclnnRepeatInterleaveWithDim", kMovedTypes, std::bind_front(RepeatInterleave, true, true)},
      {"aclnnRepeatInterleaveInt", kMovedTypes, std::bind_front(RepeatInterleave, false, false)},
      {"aclnnRepeatInterleaveIntWithDim", kMovedTypes, std::bind_front(RepeatInterleave, false, true)},
  };
}

}  // namespace foothill::test
