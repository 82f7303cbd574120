// Running ATB operations on test tensors.
#pragma once

#include <optional>

#include "atb/atb_infer.h"
#include "support/tensor.h"

namespace foothill::test {

// A dense device tensor, or int32 values on the host.
struct AtbArgument {
  AtbArgument(const DeviceTensor& device, aclFormat format = ACL_FORMAT_ND);
  AtbArgument(const Shape& shape, const Shape& host_values, aclDataType type = ACL_INT32);

  atb::Tensor tensor;
  std::shared_ptr<void> owner;
};

// The operation and a context on `stream`.
class AtbCall {
 public:
  template <class Param>
  AtbCall(const Param& param, aclrtStream stream) : created(atb::CreateOperation(param, &operation)), stream_(stream) {
    CreateContext();
  }
  AtbCall(const AtbCall&) = delete;
  AtbCall& operator=(const AtbCall&) = delete;
  ~AtbCall();

  // Each returns the first status that is not 0, creation's included. InferShape makes the poisoned output, and Run
  // is all three steps and the wait.
  int InferShape(const std::vector<AtbArgument>& inputs);
  int Setup();
  int Execute();
  int Run(const std::vector<AtbArgument>& inputs);

  atb::Operation* operation = nullptr;
  const int created;
  atb::Context* context = nullptr;
  atb::VariantPack pack;
  uint64_t workspace_size = 0;
  std::optional<DeviceTensor> output;

 private:
  void CreateContext();

  aclrtStream stream_;
  std::vector<AtbArgument> inputs_;
};

// [planes, rows, columns] in the FRACTAL_NZ order, padded with `padding`. `group` columns stay together.
DeviceTensor NzTensor(aclDataType type, const Shape& shape, const std::vector<double>& values, double padding,
                      int64_t group = 16);

}  // namespace foothill::test
