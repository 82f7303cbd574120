#include "api/aclnn/executor.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "api/aclnn/arguments.h"
#include "runtime/backends.h"
#include "runtime/check/call_site.h"
#include "runtime/context.h"
#include "runtime/handle_table.h"

namespace foothill {
namespace {

enum class Counting : uint8_t { kInputs, kOutputs, kAll };

class Executor {
 public:
  static constexpr std::string_view kKind = "aclOpExecutor (one that is not repeatable is spent by its launch)";
  static constexpr std::string_view kLeakName = "executor";

  Executor(Plan plan, std::initializer_list<const aclTensor*> tensors) : plan_(std::move(plan)) {
    for (const aclTensor* handle : tensors) {
      auto tensor = HandleTable<TensorObject>::Get().TryFind(handle);
      if (tensor) plan_.operands.at(sources_.size()).offset = tensor->offset;
      sources_.push_back(std::move(tensor));
    }
  }

  void MakeRepeatable() {
    const std::scoped_lock lock(mutex_);
    repeatable_ = true;
  }

  void Rebind(Counting counting, size_t index, const std::shared_ptr<TensorObject>& tensor, void* address) {
    const std::scoped_lock lock(mutex_);
    const size_t inputs = std::ranges::count(plan_.operands, false, &Operand::writes);
    const size_t first = counting == Counting::kOutputs ? inputs : 0;
    const size_t count = (counting == Counting::kInputs ? inputs : plan_.operands.size()) - first;
    if (index >= count) Refuse("index is {}, but {} has {} such tensors", index, plan_.call, count);
    const Operand& operand = plan_.operands[first + index];
    if (!operand.view) Refuse("index {} is {}, which was null in the first phase", index, operand.name);

    // As on Ascend, the tensor object carries the address. The index only places an object that is new here.
    tensor->view.data = static_cast<std::byte*>(address);
    if (std::ranges::find(sources_, tensor) == sources_.end()) sources_[first + index] = tensor;
    rebound_ = true;
  }

  // Returns whether the executor may launch again.
  bool Launch(std::string_view call, void* workspace, uint64_t workspace_size, Stream& stream) {
    const std::scoped_lock lock(mutex_);
    if (call != plan_.call) Refuse("executor was made for {}", plan_.call);
    if (spent_) Fail(Fault::kInvalidHandle, "executor is spent");
    if (repeatable_ || rebound_) ReadAddresses();
    Submit(plan_, workspace, workspace_size, stream);
    spent_ = !repeatable_;
    return repeatable_;
  }

 private:
  // Offsets stay as in the first phase, like shapes.
  void ReadAddresses() {
    for (size_t index = 0; index < sources_.size(); ++index) {
      auto& view = plan_.operands[index].view;
      if (!view) continue;
      std::byte* storage = sources_[index]->view.data;
      view->data = storage == nullptr ? nullptr : storage + plan_.operands[index].offset * SizeOf(view->type);
    }
  }

  std::mutex mutex_;
  Plan plan_;
  std::vector<std::shared_ptr<const TensorObject>> sources_;
  bool repeatable_ = false;
  bool rebound_ = false;
  bool spent_ = false;
};

std::shared_ptr<Executor> FindExecutor(const aclOpExecutor* executor, Fault if_null = Fault::kNullExecutor) {
  if (executor == nullptr) Fail(if_null, "executor is null");
  if (auto found = HandleTable<Executor>::Get().TryFind(executor)) return found;
  check::ReportSpent(executor);
  Fail(Fault::kInvalidHandle, "executor ({}) is not a live {}", static_cast<const void*>(executor), Executor::kKind);
}

void EndExecutor(const aclOpExecutor* executor) {
  HandleTable<Executor>::Get().TryRemove(executor);
  check::NoteSpent(executor);
}

aclnnStatus SetAddress(std::string_view call, aclOpExecutor* executor, Counting counting, size_t index,
                       aclTensor* tensor, void* address) {
  return AclnnDoor(call, [&] {
    const auto found = FindExecutor(executor);
    if (tensor == nullptr) Fail(Fault::kNullExecutor, "tensor is null");
    found->Rebind(counting, index, HandleTable<TensorObject>::Get().Find(tensor, "tensor"), address);
  });
}

aclnnStatus SetListAddress(std::string_view call, aclOpExecutor* executor, size_t index, aclTensorList* tensors) {
  return AclnnDoor(call, [&] {
    FindExecutor(executor);
    if (tensors == nullptr) Fail(Fault::kNullExecutor, "tensors is null");
    Refuse("irIndex is {}, but this operator has no parameter that is a tensor list", index);
  });
}

}  // namespace

aclnnStatus PlanOperator(std::string_view call, std::initializer_list<const aclTensor*> tensors,
                         uint64_t* workspace_size, aclOpExecutor** executor,
                         FunctionRef<Plan(const Policy&, Backend&)> plan) {
  return AclnnDoor(call, [&] {
    check::CallSite::Enter(call, "GetWorkspaceSize");
    uint64_t& size_result = Required(workspace_size, "workspaceSize");
    aclOpExecutor*& executor_result = Required(executor, "executor");
    Plan planned = plan(Policy::FromSettings(call), DeviceBackend());
    const size_t bytes = planned.workspace_bytes;
    executor_result = static_cast<aclOpExecutor*>(
        HandleTable<Executor>::Get().Add(std::make_shared<Executor>(std::move(planned), tensors)));
    size_result = bytes;
  });
}

aclnnStatus LaunchOperator(std::string_view call, void* workspace, uint64_t workspace_size, aclOpExecutor* executor,
                           aclrtStream stream) {
  return AclnnDoor(call, [&] {
    const auto found = FindExecutor(executor, Fault::kNullArgument);
    if (!found->Launch(call, workspace, workspace_size, *FindStream(stream))) EndExecutor(executor);
  });
}

}  // namespace foothill

using namespace foothill;

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return AclnnDoor(__func__, [&] { FindExecutor(executor)->MakeRepeatable(); });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return AclnnDoor(__func__, [&] {
    FindExecutor(executor);
    EndExecutor(executor);
  });
}

#define FOOTHILL_ADDRESS_SETTERS(prefix, side, counting)                                                              \
  aclnnStatus prefix##Set##side##TensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* addr) {   \
    return SetAddress(__func__, executor, counting, index, tensor, addr);                                             \
  }                                                                                                                   \
  aclnnStatus prefix##SetDynamic##side##TensorAddr(aclOpExecutor* executor, size_t irIndex, size_t /*relativeIndex*/, \
                                                   aclTensorList* tensors, void* /*addr*/) {                          \
    return SetListAddress(__func__, executor, irIndex, tensors);                                                      \
  }

FOOTHILL_ADDRESS_SETTERS(acl, Input, Counting::kInputs)
FOOTHILL_ADDRESS_SETTERS(acl, Output, Counting::kOutputs)
FOOTHILL_ADDRESS_SETTERS(acl, , Counting::kAll)
FOOTHILL_ADDRESS_SETTERS(Acl, Input, Counting::kInputs)
FOOTHILL_ADDRESS_SETTERS(Acl, Output, Counting::kOutputs)
FOOTHILL_ADDRESS_SETTERS(Acl, , Counting::kAll)
