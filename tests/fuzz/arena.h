#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "aclnn/acl_meta.h"
#include "fuzz/input.h"

namespace foothill::fuzz {

// Owns the arguments of one call. Memory has exactly the size that its description declares, so that
// AddressSanitizer sees the first byte past it.
class Arena {
 public:
  explicit Arena(Input& input) : input_(input) {}

  // Null strides mean dense. Holds noise, or int32 values below `below`. A description that is impossible, or would
  // take too long to run, gets an address with nothing behind it.
  void* Memory(aclDataType type, const Shape& shape, const Shape* strides = nullptr, int64_t offset = 0, int below = 0);
  void* Workspace(uint64_t bytes);

  // Each starts from what it is given, and then may change anything.
  aclTensor* Tensor(aclDataType type, Shape shape, int below = 0);
  aclIntArray* Array(const Shape& values);
  aclScalar* Scalar(aclDataType type);

  // For a call that was accepted: whether all its memory is there.
  bool Runnable() const { return runnable_; }

 private:
  Shape Strides(const Shape& shape);
  void* Allocate(size_t bytes);

  Input& input_;
  std::vector<std::shared_ptr<void>> owned_;
  bool runnable_ = true;
};

// Each makes one call from the input, and returns whether it was launched.
bool FuzzStridedSlice(Input& input);
bool FuzzElementwise(Input& input);
bool FuzzCopy(Input& input);
bool FuzzBlockSparseAttention(Input& input);
bool FuzzBlockSparseAttentionGrad(Input& input);
bool FuzzFusedInference(Input& input);
bool FuzzSelfAttention(Input& input);
bool FuzzCast(Input& input);
bool FuzzTransdata(Input& input);
bool FuzzMatmul(Input& input);
bool FuzzQuantisedMatmul(Input& input);
bool FuzzConvolution(Input& input);
bool FuzzGatherMatmul(Input& input);
bool FuzzMatmulScatter(Input& input);
bool FuzzCollective(Input& input);
bool FuzzRows(Input& input);
bool FuzzRowCopy(Input& input);
bool FuzzVirtualMemory(Input& input);
bool FuzzCapture(Input& input);

// Sets the device, and returns its one stream.
aclrtStream StreamOf(int device);

// Whether an aclnn call succeeded. A failure must be a refusal, and never an internal error.
bool Accepted(aclnnStatus status);

// Data such as a page table may be bad, which is found only while the work runs.
void Finish(aclrtStream stream);

// What a first phase gives.
struct Planned {
  using SecondPhase = aclnnStatus(void*, uint64_t, aclOpExecutor*, aclrtStream);

  // Returns whether the call was accepted and launched.
  bool Launch(aclnnStatus planned, SecondPhase* launch, Arena& arena) const;

  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
};

}  // namespace foothill::fuzz
