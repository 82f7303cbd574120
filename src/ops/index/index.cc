#include "ops/index/index.h"

#include <array>
#include <utility>

#include "core/dtype_lists.h"
#include "core/error.h"
#include "ops/copy/parts.h"

namespace foothill {
namespace {

constexpr std::array kSliceNumberTypes = {DType::kInt32, DType::kInt64};

// As one dim.
TensorView CheckedIndexList(const TensorView& index, std::string_view name) {
  CheckTypeAmong(index, name, kSliceNumberTypes);
  if (index.rank() > 1) Refuse("{} is {}, expected at most 1 dim", name, ToString(index.shape));
  return WithSomeDim(index);
}

// `listed` has index's dims where `picked` has `axis`.
void AddIndexed(IndexProblem::Kind kind, const TensorView& listed, const TensorView& picked, size_t axis,
                const TensorView& index, std::string_view index_name, bool wraps, PlanBuilder& builder) {
  if (listed.empty()) return;
  const auto* strides = listed.strides.data() + axis;
  IndexProblem problem{.kind = kind,
                       .to = WithoutAxes(listed, axis, index.shape.size()),
                       .from = WithoutAxes(picked, axis),
                       .index = index,
                       .index_name = index_name,
                       .listed_strides = Dims(strides, strides + index.rank()),
                       .picked_stride = picked.strides[axis],
                       .picked_count = picked.shape[axis],
                       .wraps = wraps};
  if (kind != IndexProblem::Kind::kGather) std::swap(problem.to, problem.from);
  builder.Add(std::move(problem));
}

void AddGather(const TensorView& self, size_t axis, const TensorView& index, std::string_view index_name, bool wraps,
               const TensorView& out, PlanBuilder& builder) {
  CheckTypeAndRank(index, index_name, kSliceNumberTypes);
  Dims shape = self.shape;
  shape.erase(shape.begin() + axis);
  shape.insert(shape.begin() + axis, index.shape.begin(), index.shape.end());
  CheckCopyOutput(out, "out", self.type, shape, "the table's shape with the index's in place of the indexed dim");
  AddIndexed(IndexProblem::Kind::kGather, out, self, axis, index, index_name, wraps, builder);
}

}  // namespace

void PlanGather(const TensorView& self, int64_t dim, const TensorView& index, const TensorView& out,
                PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  const TensorView table = WithSomeDim(self);
  AddGather(table, AxisNamedBy(dim, "dim", table), index, "index", /*wraps=*/true, out, builder);
}

void PlanIndexSelect(const TensorView& self, int64_t dim, const TensorView& index, const TensorView& out,
                     PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  const TensorView table = WithSomeDim(self);
  AddGather(table, AxisNamedBy(dim, "dim", table), CheckedIndexList(index, "index"), "index", /*wraps=*/false,
            self.rank() == 0 ? WithSomeDim(out) : out, builder);
}

void PlanEmbedding(const TensorView& weight, const TensorView& indices, const TensorView& out, PlanBuilder& builder) {
  CheckTypeAmong(weight, "weight", kMovedTypes);
  if (weight.rank() != 2) Refuse("weight is {}, expected 2 dims", ToString(weight.shape));
  AddGather(weight, 0, indices, "indices", /*wraps=*/false, out, builder);
}

void PlanIndexCopy(const TensorView& self, int64_t dim, const TensorView& index, const TensorView& source,
                   const std::optional<TensorView>& out, PlanBuilder& builder) {
  CheckTypeAndRank(self, "selfRef", kMovedTypes);
  if (!out) CheckWritable(self, "selfRef");
  if (out) CheckCopyOutput(*out, "outRef", self.type, self.shape, "the shape of selfRef");
  const TensorView to = WithSomeDim(out ? *out : self);
  const size_t axis = AxisNamedBy(dim, "dim", to);
  const TensorView list = CheckedIndexList(index, "index");
  const TensorView from = WithSomeDim(source);
  Dims shape = to.shape;
  shape[axis] = list.shape[0];
  CheckType(from, "source", self.type);
  CheckShape(from, "source", shape, "selfRef's shape with the length of index in dim");
  if (out) {
    builder.plan().rules = Rules::kElementwiseOperator;
    AddCopy(*out, self, builder);
  }
  // NOLINTNEXTLINE(readability-suspicious-call-argument)
  AddIndexed(IndexProblem::Kind::kScatter, /*listed=*/from, to, axis, /*index=*/list, "index", /*wraps=*/false,
             builder);
}

void PlanRepeatByCounts(const TensorView& self, const TensorView& repeats, std::optional<int64_t> dim,
                        int64_t output_size, const TensorView& out, PlanBuilder& builder) {
  CheckTypeAndRank(self, "self", kMovedTypes);
  const TensorView from = WithSomeDim(self);
  const size_t axis = dim ? AxisNamedBy(*dim, "dim", from) : 0;
  const int64_t slices = dim ? from.shape[axis] : from.elements();
  const TensorView list = CheckedIndexList(repeats, "repeats");
  if (list.shape[0] != 1 && list.shape[0] != slices) {
    Refuse("repeats is {}, expected one count, or one for each of the {} slices", ToString(repeats.shape), slices);
  }
  if (slices == 0 && output_size != 0) Refuse("outputSize is {}, expected 0: there is nothing to repeat", output_size);
  Dims shape = dim ? from.shape : Dims{0};
  shape[axis] = output_size;
  CheckCopyOutput(out, "out", self.type, shape, "self's shape with outputSize in the repeated dim");

  TensorView counts = TensorView::Contiguous(list.data, list.type, dim ? Dims{slices} : from.shape);
  for (int64_t& stride : counts.strides) stride *= list.shape[0] == 1 ? 0 : list.strides[0];
  AddIndexed(IndexProblem::Kind::kRepeat, from, out, axis, counts, "repeats", /*wraps=*/false, builder);
}

}  // namespace foothill
