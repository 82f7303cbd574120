// What every ATB operation shares: InferShape and Setup are its first phase, and Execute its second.
#pragma once

#include <mutex>

#include "api/atb/atb_door.h"
#include "atb/operation.h"
#include "core/policy.h"
#include "ops/plan_builder.h"

namespace foothill {

// A tensor's description, checked to be dense and of a sane size.
struct AtbTensor {
  TensorView view;  // at hostData, or in MakePlan at its slot if it is on the device
  bool nz = false;
};

// An operation of one output. Its plan's operands carry the names of the inputs, or "output".
class AtbOperation : public atb::Operation {
 public:
  static constexpr std::string_view kKind = "atb::Operation";

  struct Input {
    std::string_view name;
    bool may_be_nz = false;
    bool on_device = true;  // false for one that only planning reads, or nothing does
  };

  std::string GetName() const final { return std::string(name_); }
  uint32_t GetInputNum() const final { return inputs_.size(); }
  uint32_t GetOutputNum() const final { return 1; }
  atb::Status InferShape(const atb::SVector<atb::TensorDesc>& in, atb::SVector<atb::TensorDesc>& out) const final;
  atb::Status Setup(const atb::VariantPack& pack, uint64_t& workspace_size, atb::Context* context) final;
  atb::Status Execute(const atb::VariantPack& pack, uint8_t* workspace, uint64_t workspace_size,
                      atb::Context* context) final;

  std::atomic<uint32_t> stream_id = 0;

 protected:
  // The names are string literals.
  AtbOperation(std::string_view name, std::vector<Input> inputs) : name_(name), inputs_(std::move(inputs)) {}

  virtual AtbTensor InferOutput(const std::vector<AtbTensor>& inputs, const Policy& policy) const = 0;
  // The output is as inferred.
  virtual void MakePlan(const std::vector<AtbTensor>& inputs, const TensorView& output, PlanBuilder& builder) const = 0;

 private:
  struct Prepared {
    Plan plan;
    const void* context;
    std::vector<uint64_t> sizes;  // of the inputs and then the output
    bool bound = false;
    uint8_t* workspace = nullptr;
    uint64_t workspace_size = 0;
  };

  void CheckInputCount(size_t count) const;
  void Bind(const atb::VariantPack& pack, Prepared& prepared) const;

  const std::string_view name_;
  const std::vector<Input> inputs_;
  std::mutex mutex_;
  std::optional<Prepared> prepared_;
  const AtbListing<AtbOperation> listing_{this, static_cast<atb::Operation*>(this)};
};

// The body of a CreateOperation. Derived's constructor checks the parameters.
template <class Derived, class Param>
atb::Status CreateAtbOperation(const Param& param, atb::Operation** operation) {
  return AtbDoor(Derived::kName, [&] {
    atb::Operation*& result = Required(operation, "operation");
    CheckReservedBytes(param.rsv, "rsv");
    result = new Derived(param);
  });
}

}  // namespace foothill
