// docs/support.md, against what phase 1 and the backend's Prepare accept.
#include <fstream>
#include <map>
#include <sstream>

#include "aclnnop/aclnn_all_to_all_all_gather_batch_matmul.h"
#include "aclnnop/aclnn_batch_matmul_reduce_scatter_all_to_all.h"
#include "aclnnop/aclnn_block_sparse_attention_grad.h"
#include "aclnnop/aclnn_strided_slice.h"
#include "hccl/hccl.h"
#include "support/atb_call.h"
#include "support/copy_scene.h"
#include "support/device.h"
#include "support/elementwise_doors.h"
#include "support/fused_call.h"
#include "support/matmul_probes.h"
#include "support/plain_row_call.h"
#include "support/row_calls.h"
#include "support/sparse_scene.h"

namespace foothill::test {
namespace {

const std::vector<std::pair<aclDataType, std::string>> kTableTypes = {
    {ACL_FLOAT, "FLOAT"},
    {ACL_FLOAT16, "FLOAT16"},
    {ACL_BF16, "BF16"},
    {ACL_DOUBLE, "DOUBLE"},
    {ACL_INT8, "INT8"},
    {ACL_INT16, "INT16"},
    {ACL_INT32, "INT32"},
    {ACL_INT64, "INT64"},
    {ACL_UINT8, "UINT8"},
    {ACL_UINT16, "UINT16"},
    {ACL_UINT32, "UINT32"},
    {ACL_UINT64, "UINT64"},
    {ACL_BOOL, "BOOL"},
    {ACL_COMPLEX32, "COMPLEX32"},
    {ACL_COMPLEX64, "COMPLEX64"},
    {ACL_COMPLEX128, "COMPLEX128"},
    {ACL_HIFLOAT8, "HIFLOAT8"},
    {ACL_FLOAT8_E5M2, "FLOAT8_E5M2"},
    {ACL_FLOAT8_E4M3FN, "FLOAT8_E4M3FN"},
};

// Whether the operator is planned for data of this type.
using Probe = std::function<bool(aclDataType)>;

template <class FirstPhase, class... Arguments>
bool Plans(FirstPhase first_phase, Arguments... arguments) {
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  return first_phase(arguments..., &workspace_size, &executor) == 0 && aclDestroyAclOpExecutor(executor) == 0;
}

template <class Param>
bool SetsUp(const Param& param, const std::vector<AtbArgument>& inputs, aclrtStream stream) {
  AtbCall call(param, stream);
  return call.InferShape(inputs) == 0 && call.Setup() == 0;
}

bool PlansBlockSparse(aclDataType type, bool paged) {
  BlockSparseCall call;
  call.query = call.key = call.value = call.output = DeviceTensor(type, {1, 1, 16, 64});
  if (paged) {
    call.block_table = DeviceTensor(ACL_INT32, {1, 1});
    call.key_lengths = {16};
    call.page_size = 16;
  }
  return Plans(std::bind_front(&BlockSparseCall::Plan, call));
}

bool PlansBlockSparseGrad(aclDataType type) {
  const DeviceTensor data(type, {1, 1, 16, 128});
  const DeviceTensor lse(ACL_FLOAT, {1, 1, 16, 1});
  aclTensor* const x = data.get();
  std::string layout = "BNSD";
  return Plans(aclnnBlockSparseAttentionGradGetWorkspaceSize, x, x, x, x, x, lse.get(), nullptr, nullptr, nullptr,
               nullptr, nullptr, layout.data(), layout.data(), 1, 0, 1.0, INT32_MAX, INT32_MAX, x, x, x);
}

bool SetsUpSelfAttention(aclDataType type, aclrtStream stream) {
  atb::infer::SelfAttentionParam param;
  param.calcType = atb::infer::SelfAttentionParam::PA_ENCODER;
  param.headNum = 1;
  const DeviceTensor data(type, {16, 1, 64});
  std::vector<AtbArgument> inputs = {data, data, data, {{1}, {16}}};
  if (type == ACL_INT8) {
    param.quantType = atb::infer::SelfAttentionParam::TYPE_QUANT_QKV_ONLINE;
    param.outDataType = ACL_FLOAT16;
    const DeviceTensor scales(ACL_FLOAT, {1});
    const DeviceTensor offsets(ACL_INT32, {1});
    inputs.insert(inputs.end(), {scales, offsets, scales, offsets});
  }
  return SetsUp(param, inputs, stream);
}

// Its scalars are BOOL, which changes no promotion. An output that is not an input may be FLOAT.
bool PlansElementwise(const ElementwiseDoors& doors, aclDataType type) {
  const DeviceTensor x(type, {4});
  const DeviceTensor mask(ACL_BOOL, {4});
  const DeviceTensor out(ACL_FLOAT, {4});
  int64_t one = 1;
  const std::shared_ptr<aclScalar> scalar(aclCreateScalar(&one, ACL_BOOL), aclDestroyScalar);
  std::vector<void*> handles;
  for (const auto& [role, name] : doors.row->parameters) {
    void* const tensor = (role == Role::kMask ? mask : IsRead(role) ? x : out).get();
    handles.push_back(IsMode(role) ? &one : IsScalar(role) ? scalar.get() : tensor);
  }
  return Plans(doors.plan, handles);
}

// A communicator of this device alone.
class LoneGroup {
 public:
  LoneGroup() {
    int32_t device = 0;
    EXPECT_OK(HcclCommInitAll(1, &device, &comm_));
    EXPECT_OK(HcclGetCommName(comm_, name_.data()));
  }
  LoneGroup(const LoneGroup&) = delete;
  LoneGroup& operator=(const LoneGroup&) = delete;
  ~LoneGroup() { EXPECT_OK(HcclCommDestroy(comm_)); }

  const char* name() const { return name_.data(); }

 private:
  HcclComm comm_ = nullptr;
  std::array<char, 128> name_{};
};

std::map<std::string, Probe> ProbesOn(aclrtStream stream) {
  std::map<std::string, Probe> probes = {
      {"`aclnnBlockSparseAttention`", [](aclDataType type) { return PlansBlockSparse(type, false); }},
      {"`aclnnBlockSparseAttention` with paged keys", [](aclDataType type) { return PlansBlockSparse(type, true); }},
      {"`aclnnBlockSparseAttentionGrad`", PlansBlockSparseGrad},
      {"`aclnnFusedInferAttentionScoreV2`",
       [](aclDataType type) { return Plans(std::bind_front(&FusedCall::Plan, FusedCall::Small(type))); }},
      {"`aclnnAlltoAllAllGatherBatchMatMul`",
       [](aclDataType type) {
         const DeviceTensor x(type, {1, 8, 8});
         return Plans(aclnnAlltoAllAllGatherBatchMatMulGetWorkspaceSize, x.get(), x.get(), nullptr, LoneGroup().name(),
                      LoneGroup().name(), 1, 1, 0, 0, x.get(), nullptr, nullptr);
       }},
      {"`aclnnBatchMatMulReduceScatterAlltoAll`",
       [](aclDataType type) {
         const DeviceTensor x(type, {1, 8, 8});
         return Plans(aclnnBatchMatMulReduceScatterAlltoAllGetWorkspaceSize, x.get(), x.get(), nullptr,
                      LoneGroup().name(), LoneGroup().name(), 1, 1, 0, x.get());
       }},
      {"`aclnnStridedSlice`",
       [](aclDataType type) {
         const DeviceTensor x(type, {4});
         return Plans(aclnnStridedSliceGetWorkspaceSize, x.get(), IntArray({0}).get(), IntArray({4}).get(),
                      IntArray({1}).get(), 0, 0, 0, 0, 0, x.get());
       }},
      {"ATB `SelfAttentionOperation`", [stream](aclDataType type) { return SetsUpSelfAttention(type, stream); }},
      {"ATB `ElewiseOperation` as a cast",
       [stream](aclDataType type) {
         atb::infer::ElewiseParam param;
         param.elewiseType = atb::infer::ElewiseParam::ELEWISE_CAST;
         param.outTensorType = ACL_FLOAT;
         return SetsUp(param, {DeviceTensor(type, {4})}, stream);
       }},
      {"ATB `TransdataOperation`",
       [stream](aclDataType type) {
         atb::infer::TransdataParam param;
         param.transdataType = atb::infer::TransdataParam::ND_TO_FRACTAL_NZ;
         return SetsUp(param, {DeviceTensor(type, {4, 4})}, stream);
       }},
  };
  for (const std::string name : kRowCallNames) {
    probes["`" + name + "`"] = [name](aclDataType type) { return PlanPlainRowCall(name, type) == 0; };
  }
  probes.merge(MatmulProbes());
  for (const ElementwiseDoors& doors : kElementwiseDoors) {
    probes["`" + std::string(doors.row->name) + "`"] = std::bind_front(PlansElementwise, doors);
  }
  for (const CopyRecipe& recipe : CopyRecipes()) {
    probes["`" + recipe.name + "`"] = std::bind_front(PlansCopyCall, recipe);
  }
  return probes;
}

// This backend's column, by operator.
std::map<std::string, std::string> DocumentedTypes() {
  std::map<std::string, std::string> types;
  std::ifstream page(FOOTHILL_SUPPORT_PAGE);
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| ") || line.starts_with("| Operator")) continue;
    std::istringstream row(line.substr(1));
    std::vector<std::string> cells;
    for (std::string cell; std::getline(row, cell, '|');) cells.push_back(cell.substr(1, cell.size() - 2));
    std::istringstream names(cells.at(0));
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
      types[name] = cells.at(OnCuda() && cells.at(2) != "The same" ? 2 : 1);
    }
  }
  return types;
}

TEST(SupportTable, ListsWhatIsPlanned) {
  WithExtensions([](aclrtStream stream) {
    std::map<std::string, std::string> planned;
    for (const auto& [name, probe] : ProbesOn(stream)) {
      std::string& types = planned[name];
      for (const auto& [type, type_name] : kTableTypes) {
        if (probe(type)) types += (types.empty() ? "" : ", ") + type_name;
      }
      if (types.empty()) types = "None";
    }
    EXPECT_THAT(DocumentedTypes(), testing::ContainerEq(planned));
  });
}

}  // namespace
}  // namespace foothill::test
