// PyTorch's type promotion, among the types in kNumberTypes.
#pragma once

#include "core/dtype.h"
#include "core/scalar_value.h"
#include "core/tensor_view.h"

namespace foothill {

// Whether a result may be converted to the output's type: never from a float to an integer, or from either to bool.
bool CanConvert(DType result, DType output);

// Tensors with dims decide the type. One with none, and after that a scalar, counts only if it is of a higher kind.
class TypePromotion {
 public:
  void Include(const TensorView& tensor);
  void Include(const ScalarValue& scalar);

  DType type() const;

 private:
  DType with_dims_ = DType::kUndefined;
  DType without_dims_ = DType::kUndefined;
  DType scalars_ = DType::kUndefined;
};

}  // namespace foothill
