// An operator with its parameters fixed.
#ifndef FOOTHILL_ATB_OPERATION_H
#define FOOTHILL_ATB_OPERATION_H

#include "atb/context.h"
#include "atb/types.h"

namespace atb {

class FOOTHILL_ATB_API Operation {
 public:
  virtual ~Operation() = default;

  virtual std::string GetName() const = 0;
  virtual Status InferShape(const SVector<TensorDesc>& inTensorDescs, SVector<TensorDesc>& outTensorDescs) const = 0;
  virtual uint32_t GetInputNum() const = 0;
  virtual uint32_t GetOutputNum() const = 0;
  // Fixes the shapes, and reads the host tensors.
  virtual Status Setup(const VariantPack& variantPack, uint64_t& workspaceSize, Context* context) = 0;
  // Queues the work. It may repeat, and the addresses may differ from Setup's.
  virtual Status Execute(const VariantPack& variantPack, uint8_t* workspace, uint64_t workspaceSize,
                         Context* context) = 0;
};

// Defined for the parameter types in infer_op_params.h.
template <typename OpParam>
FOOTHILL_ATB_API Status CreateOperation(const OpParam& opParam, Operation** operation);
FOOTHILL_ATB_API Status DestroyOperation(Operation* operation);

// An index into the context's streams.
FOOTHILL_ATB_API Status SetExecuteStreamId(Operation* operation, uint32_t streamId);
FOOTHILL_ATB_API uint32_t GetExecuteStreamId(Operation* operation);

}  // namespace atb

#endif
