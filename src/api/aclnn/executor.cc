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

  explicit Executor(OperatorCall& call)
      : plan_(std::move(call.plan())), parameters_(std::move(call.parameters)), sources_(std::move(call.tensors)) {}

  void MakeRepeatable() {
    const std::scoped_lock lock(mutex_);
    repeatable_ = true;
  }

  // The index counts tensors: the members of lists, and those that were null.
  void Rebind(Counting counting, size_t index, const std::shared_ptr<TensorObject>& tensor, void* address) {
    size_t first = 0;
    for (const TensorParameter& parameter : Counted(counting)) {
      const size_t places = parameter.is_list ? parameter.count : 1;
      if (index - first < places) {
        if (parameter.count == 0) Refuse("index {} is {}, which was null in the first phase", index, parameter.name);
        return RebindSlot(parameter.first_slot + index - first, tensor, address);
      }
      first += places;
    }
    Refuse("index is {}, but {} has {} such tensors", index, plan_.call, first);
  }

  // The first index counts parameters.
  void RebindMember(Counting counting, size_t index, size_t member, const aclTensorList* tensors, void* address) {
    const std::vector<TensorParameter> counted = Counted(counting);
    if (index >= counted.size() || !counted[index].is_list) {
      Refuse("irIndex is {}, but {} has no parameter that is a tensor list there", index, plan_.call);
    }
    const auto list = HandleTable<TensorListObject>::Get().Find(tensors, "tensors");
    if (const size_t count = std::min(counted[index].count, list->values.size()); member >= count) {
      Refuse("relativeIndex is {}, but {} has {} tensors", member, counted[index].name, count);
    }
    RebindSlot(counted[index].first_slot + member,
               HandleTable<TensorObject>::Get().Find(list->values[member], "tensor"), address);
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
  // What is updated in place is both an input and an output.
  std::vector<TensorParameter> Counted(Counting counting) const {
    std::vector<TensorParameter> counted = parameters_;
    if (counting == Counting::kAll) return counted;
    const Usage other = counting == Counting::kInputs ? Usage::kWrite : Usage::kRead;
    std::erase_if(counted, [&](const TensorParameter& parameter) { return parameter.usage == other; });
    return counted;
  }

  // As on Ascend, the tensor object carries the address. The slot only places an object that is new here.
  void RebindSlot(size_t slot, const std::shared_ptr<TensorObject>& tensor, void* address) {
    const std::scoped_lock lock(mutex_);
    tensor->view.data = static_cast<std::byte*>(address);
    if (std::ranges::find(sources_, tensor) == sources_.end()) sources_[slot] = tensor;
    rebound_ = true;
  }

  // Offsets stay as in the first phase, like shapes.
  void ReadAddresses() {
    for (size_t slot = 0; slot < sources_.size(); ++slot) {
      Operand& operand = plan_.operands[slot];
      std::byte* storage = sources_[slot]->view.data;
      operand.view.data = storage == nullptr ? nullptr : storage + operand.offset * SizeOf(operand.view.type);
    }
  }

  std::mutex mutex_;
  Plan plan_;
  const std::vector<TensorParameter> parameters_;
  std::vector<std::shared_ptr<const TensorObject>> sources_;  // by slot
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

aclnnStatus SetListAddress(std::string_view call, aclOpExecutor* executor, Counting counting, size_t index,
                           size_t member, aclTensorList* tensors, void* address) {
  return AclnnDoor(call, [&] {
    const auto found = FindExecutor(executor);
    if (tensors == nullptr) Fail(Fault::kNullExecutor, "tensors is null");
    found->RebindMember(counting, index, member, tensors, address);
  });
}

}  // namespace

aclnnStatus PlanOperator(std::string_view call, uint64_t* workspace_size, aclOpExecutor** executor,
                         FunctionRef<void(OperatorCall&)> plan) {
  return AclnnDoor(call, [&] {
    check::CallSite::Enter(call, "GetWorkspaceSize");
    uint64_t& size_result = Required(workspace_size, "workspaceSize");
    aclOpExecutor*& executor_result = Required(executor, "executor");
    OperatorCall planned(Policy::FromSettings(call), DeviceBackend());
    planned.parameters.reserve(planned.plan().operands.capacity());
    planned.tensors.reserve(planned.plan().operands.capacity());
    plan(planned);
    const size_t bytes = planned.plan().workspace_bytes;
    executor_result =
        static_cast<aclOpExecutor*>(HandleTable<Executor>::Get().Add(std::make_shared<Executor>(planned)));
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

#define FOOTHILL_ADDRESS_SETTERS(prefix, side, counting)                                                            \
  aclnnStatus prefix##Set##side##TensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* addr) { \
    return SetAddress(__func__, executor, counting, index, tensor, addr);                                           \
  }                                                                                                                 \
  aclnnStatus prefix##SetDynamic##side##TensorAddr(aclOpExecutor* executor, size_t irIndex, size_t relativeIndex,   \
                                                   aclTensorList* tensors, void* addr) {                            \
    return SetListAddress(__func__, executor, counting, irIndex, relativeIndex, tensors, addr);                     \
  }

FOOTHILL_ADDRESS_SETTERS(acl, Input, Counting::kInputs)
FOOTHILL_ADDRESS_SETTERS(acl, Output, Counting::kOutputs)
FOOTHILL_ADDRESS_SETTERS(acl, , Counting::kAll)
FOOTHILL_ADDRESS_SETTERS(Acl, Input, Counting::kInputs)
FOOTHILL_ADDRESS_SETTERS(Acl, Output, Counting::kOutputs)
FOOTHILL_ADDRESS_SETTERS(Acl, , Counting::kAll)
