#include "ops/rows/row_checks.h"

#include <algorithm>

#include "core/error.h"
#include "core/problems/rows.h"

namespace foothill {

void CheckRowTensor(const NamedView& tensor, std::span<const DType> types) {
  CheckTypeAmong(tensor, tensor.name, types);
  if (tensor.rank() > kHighestRowRank) {
    Refuse("{} is {}, expected at most {} dims", tensor.name, ToString(tensor.shape), kHighestRowRank);
  }
}

void CheckRowOutput(const NamedView& output, const Dims& shape, std::string_view rule, std::span<const DType> types) {
  CheckTypeAmong(output, output.name, types);
  CheckShape(output, output.name, shape, rule);
  if (!output.contiguous()) CheckWritable(output, output.name);
}

int64_t WrappedAxis(int64_t dim, std::string_view name, const NamedView& tensor) {
  const int64_t rank = std::max<int64_t>(tensor.rank(), 1);
  if (dim < -rank || dim >= rank) {
    Refuse("{} is {}, expected {} to {}, because {} is {}", name, dim, -rank, rank - 1, tensor.name,
           ToString(tensor.shape));
  }
  return dim < 0 ? dim + rank : dim;
}

}  // namespace foothill
