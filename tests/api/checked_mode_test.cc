// Each program runs twice: with its fault, when one call must report it, and as its corrected twin, with no finding.
#include <unistd.h>

#include <future>

#include "aclnnop/aclnn_all_to_all_all_gather_batch_matmul.h"
#include "aclnnop/aclnn_strided_slice.h"
#include "atb/atb_infer.h"
#include "hccl/hccl.h"
#include "support/block_sparse_call.h"
#include "support/device.h"
#include "support/virtual_range.h"

namespace foothill::test::checked {
namespace {

constexpr size_t kBytes = 64;

void* Allocate(size_t bytes) {
  void* block = nullptr;
  EXPECT_OK(aclrtMalloc(&block, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return block;
}

struct View {
  void* data;
  int64_t count = 16;
  int64_t offset = 0;
  int64_t stride = 1;
};

// to = from[first:last]
aclOpExecutor* PlanSlice(View to, View from, int64_t first = 0, int64_t last = INT64_MAX) {
  const auto tensor = [](View view) {
    return std::shared_ptr<aclTensor>(
        aclCreateTensor(&view.count, 1, ACL_FLOAT, &view.stride, view.offset, ACL_FORMAT_ND, &view.count, 1, view.data),
        aclDestroyTensor);
  };
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  EXPECT_OK(aclnnStridedSliceGetWorkspaceSize(tensor(from).get(), IntArray({first}).get(), IntArray({last}).get(),
                                              IntArray({1}).get(), 0, 0, 0, 0, 0, tensor(to).get(), &size, &executor));
  return executor;
}

int Slice(View to, View from, aclrtStream on) { return aclnnStridedSlice(nullptr, 0, PlanSlice(to, from), on); }
int Copy(void* to, void* from, aclrtStream on) {
  return aclrtMemcpyAsync(to, kBytes, from, kBytes, ACL_MEMCPY_DEVICE_TO_DEVICE, on);
}

// Blocks of 16 floats, two streams and an event. The first three allocations are `a`, `b` and `c`, and `a` is written.
class CheckedProgram : public Device {
 public:
  explicit CheckedProgram(bool with_fault) : faulty(with_fault) {
    for (void** block : {&a, &b, &c}) *block = Allocate(kBytes);
    EXPECT_OK(aclrtCreateStream(&other));
    EXPECT_OK(aclrtCreateEvent(&event));
    EXPECT_OK(Upload(a));
  }

  int Upload(void* to, size_t bytes = kBytes) {
    return aclrtMemcpy(to, bytes, host.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  }
  int Download(void* from) { return aclrtMemcpy(host.data(), kBytes, from, kBytes, ACL_MEMCPY_DEVICE_TO_HOST); }

  void Order(aclrtStream first, aclrtStream then) const {
    EXPECT_OK(aclrtRecordEvent(event, first));
    EXPECT_OK(aclrtStreamWaitEvent(then, event));
  }
  void SynchronizeUnlessFaulty() const { EXPECT_OK(faulty ? 0 : aclrtSynchronizeStream(stream)); }

  aclmdlRI Capture(const std::function<int()>& work) const {
    aclmdlRI graph = nullptr;
    EXPECT_OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    EXPECT_OK(work());
    EXPECT_OK(aclmdlRICaptureEnd(stream, &graph));
    return graph;
  }

  const bool faulty;
  void* a = nullptr;
  void* b = nullptr;
  void* c = nullptr;
  aclrtStream other = nullptr;
  aclrtEvent event = nullptr;
  std::vector<float> host = std::vector<float>(32);
};

// An operator that has a workspace, on groups of one rank.
struct ExpertLayerCall {
  ExpertLayerCall() {
    for (auto& name : groups) {
      int32_t device = 0;
      HcclComm comm = nullptr;
      EXPECT_OK(HcclCommInitAll(1, &device, &comm));
      EXPECT_OK(HcclGetCommName(comm, name.data()));
    }
    EXPECT_OK(aclnnAlltoAllAllGatherBatchMatMulGetWorkspaceSize(x.get(), x.get(), nullptr, groups[0].data(),
                                                                groups[1].data(), 1, 1, 0, 0, y.get(), nullptr, nullptr,
                                                                &workspace_size, &executor));
    EXPECT_OK(aclSetAclOpExecutorRepeatable(executor));
  }

  int Launch(void* workspace, aclrtStream stream) const {
    return aclnnAlltoAllAllGatherBatchMatMul(workspace, workspace_size, executor, stream);
  }

  std::array<std::array<char, 128>, 2> groups{};
  DeviceTensor x{ACL_BF16, {2, 4, 4}};
  DeviceTensor y{ACL_BF16, {2, 4, 4}};
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
};

struct CheckedCase {
  const char* name;
  int (*program)(CheckedProgram& p);  // returns the status of the call that may be at fault
  const char* finding;                // where @ stands for a place in the program
};

void PrintTo(const CheckedCase& each, std::ostream* out) { *out << each.name; }

// clang-format off
const CheckedCase kCheckedCases[] = {  // NOLINT(modernize-avoid-c-arrays)
    {"TensorPastItsBlock",
     [](CheckedProgram& p) { return Slice({p.b, 16, p.faulty ? 1 : 0}, {p.a}, p.stream); },
     R"(aclnnStridedSlice #1 @: out reaches outside its allocation: it spans bytes \[4, 68\) of the 64-byte block from aclrtMalloc #2 @)"},
    {"OffsetIntoAnotherBlock",
     [](CheckedProgram& p) {
       const int64_t distance = (static_cast<float*>(std::max(p.b, p.c)) - static_cast<float*>(std::min(p.b, p.c)));
       return Slice({std::min(p.b, p.c), 16, p.faulty ? distance : 0}, {p.a}, p.stream);
     },
     "out reaches outside its allocation"},
    {"CopyPastItsBlock",
     [](CheckedProgram& p) { return p.Upload(p.b, p.faulty ? 65 : 64); },
     R"(aclrtMemcpy #2 @: dst reaches outside its allocation: it spans bytes \[0, 65\))"},
    {"TensorOnTheHost",
     [](CheckedProgram& p) { return Slice({p.b}, {p.faulty ? p.host.data() : p.a}, p.stream); },
     "self is not device memory"},
    {"TensorInPinnedMemory",
     [](CheckedProgram& p) {
       if (p.faulty) aclrtMallocHost(&p.b, 64);
       return Slice({p.b}, {p.a}, p.stream);
     },
     "out is not device memory: it is in the 64-byte block from aclrtMallocHost #1"},
    {"UploadToTheHost",
     [](CheckedProgram& p) { return p.Upload(p.faulty ? &p.host[16] : p.b); },
     "dst is not device memory"},
    {"UseAfterFreeAndReallocation",
     [](CheckedProgram& p) {
       EXPECT_OK(aclrtFree(p.b));
       void* fresh = Allocate(64);
       return Slice({p.faulty ? p.b : fresh}, {p.a}, p.stream);
     },
     "out is in the 64-byte block from aclrtMalloc #2 @, which aclrtFree #1 @ has freed"},
    {"DoubleFree",
     [](CheckedProgram& p) {
       EXPECT_OK(aclrtFree(p.b));
       return aclrtFree(p.faulty ? p.b : p.c);
     },
     "aclrtFree #2 @: devPtr is the 64-byte block from aclrtMalloc #2 @, which aclrtFree #1 @ has freed already"},
    {"FreeWhileQueued",
     [](CheckedProgram& p) {
       EXPECT_OK(Slice({p.b}, {p.a}, p.stream));
       p.SynchronizeUnlessFaulty();
       return aclrtFree(p.a);
     },
     "aclrtFree #1 @: devPtr is the 64-byte block from aclrtMalloc #1 @, which queued work still uses: aclnnStridedSlice #1 @ reads as self on stream 1 of device 0"},
    {"DownloadBeforeTheWait",
     [](CheckedProgram& p) {
       EXPECT_OK(Slice({p.b}, {p.a}, p.stream));
       usleep(20'000);  // the work is long done, which must not hide the bug
       p.SynchronizeUnlessFaulty();
       return p.Download(p.b);
     },
     R"(aclrtMemcpy #2 @: src reads bytes \[0, 64\) of .*, which queued work still uses: aclnnStridedSlice #1 @ writes as out)"},
    {"UploadOverAQueuedInput",
     [](CheckedProgram& p) {
       EXPECT_OK(Copy(p.b, p.a, p.stream));
       EXPECT_OK(aclrtSynchronizeStream(p.faulty ? p.other : p.stream));
       return p.Upload(p.a);
     },
     "dst writes .*, which queued work still uses: aclrtMemcpyAsync #1 @ reads as src"},
    {"WaitForAnEarlierEvent",
     [](CheckedProgram& p) {
       EXPECT_OK(aclrtRecordEvent(p.event, p.stream));
       EXPECT_OK(Copy(p.b, p.a, p.stream));
       EXPECT_OK(p.faulty ? 0 : aclrtRecordEvent(p.event, p.stream));
       EXPECT_OK(aclrtSynchronizeEvent(p.event));
       return p.Download(p.b);
     },
     "which queued work still uses"},
    {"ReadOnAnotherStream",
     [](CheckedProgram& p) {
       EXPECT_OK(Slice({p.b}, {p.a}, p.stream));
       if (!p.faulty) p.Order(p.stream, p.other);
       return Slice({p.c}, {p.b}, p.other);
     },
     "aclnnStridedSlice #2 @: self reads .*aclrtMalloc #2 @ on stream 2 of device 0, which aclnnStridedSlice #1 @ writes as out on stream 1 of device 0, with no event"},
    {"BrokenChainOfEvents",
     [](CheckedProgram& p) {
       EXPECT_OK(Copy(p.b, p.a, p.stream));
       p.faulty ? p.Order(nullptr, p.other) : p.Order(p.stream, nullptr);
       p.faulty ? p.Order(p.stream, nullptr) : p.Order(nullptr, p.other);
       return aclrtMemsetAsync(p.a, 4, 0, 4, p.other);
     },
     "devPtr writes .* reads as src on stream 1 of device 0, with no event"},
    {"InterleavedViewsThatMeet",
     [](CheckedProgram& p) {
       EXPECT_OK(Slice({p.b, 8, 0, 2}, {p.a, 8}, p.stream));
       return Slice({p.b, 4, 1, p.faulty ? 3 : 4}, {p.a, 4}, p.other);
     },
     "out writes .* writes as out on stream 1"},
    {"SliceOfAHalfInUse",
     [](CheckedProgram& p) {
       EXPECT_OK(aclrtMemsetAsync(p.a, 32, 0, 32, p.stream));
       const int64_t first = p.faulty ? 7 : 8;
       return aclnnStridedSlice(nullptr, 0, PlanSlice({p.b, 8}, {p.a}, first, first + 8), p.other);
     },
     R"(self reads bytes \[28, 60\))"},
    {"UnwrittenInput",
     [](CheckedProgram& p) { return Slice({p.c}, {p.faulty ? p.b : p.a}, p.stream); },
     R"(self is an input that nothing has written: bytes \[0, 64\) of the 64-byte block from aclrtMalloc #2)"},
    {"UnwrittenColumns",
     [](CheckedProgram& p) {
       EXPECT_OK(Slice({p.b, 8, 0, 2}, {p.a, 8}, p.stream));
       return Slice({p.c, 7}, {p.b, 7, p.faulty ? 1 : 2, 2}, p.stream);
     },
     "self is an input that nothing has written"},
    {"OutputOverAnInput",
     [](CheckedProgram& p) { return Slice({p.a, 7, p.faulty ? 2 : 1, 2}, {p.a, 7, 0, 2}, p.stream); },
     "out overlaps the input self"},
    {"SpentExecutor",
     [](CheckedProgram& p) {
       aclOpExecutor* executor = PlanSlice({p.b}, {p.a});
       EXPECT_OK(p.faulty ? 0 : aclSetAclOpExecutorRepeatable(executor));
       EXPECT_OK(aclnnStridedSlice(nullptr, 0, executor, p.stream));
       return aclnnStridedSlice(nullptr, 0, executor, p.stream);
     },
     "aclnnStridedSlice #2 @: executor was spent by aclnnStridedSlice #1 @"},
    {"AttentionWithNoMaskWritten",
     [](CheckedProgram& p) {
       BlockSparseCall call = BlockSparseCall::Ones(1, 2, 2);
       const Shape ones(4, 1);
       aclInitTensor(call.block_mask.value().get(), ones.data(), 4, ACL_INT8, nullptr, 0, ACL_FORMAT_ND, ones.data(), 4, p.faulty ? p.b : p.a);
       return call.Run(p.stream);
     },
     "aclnnBlockSparseAttention #1 @: blockSparseMask is an input that nothing has written"},
    {"AtbOutputPastItsBlock",
     [](CheckedProgram& p) {
       atb::infer::ElewiseParam cast;
       cast.elewiseType = atb::infer::ElewiseParam::ELEWISE_CAST;
       cast.outTensorType = ACL_FLOAT;
       atb::Operation* operation = nullptr;
       atb::Context* context = nullptr;
       EXPECT_OK(atb::CreateOperation(cast, &operation) + atb::CreateContext(&context));
       const int64_t count = p.faulty ? 32 : 16;
       const auto tensor = [&](aclDataType type, void* data) { return atb::Tensor{{type, ACL_FORMAT_ND, {{count}, 1}}, data, nullptr, count * aclDataTypeSize(type)}; };
       const atb::VariantPack pack{{tensor(ACL_FLOAT16, p.a)}, {tensor(ACL_FLOAT, p.b)}};
       uint64_t size = 0;
       EXPECT_OK(context->SetExecuteStream(p.stream));
       EXPECT_OK(operation->Setup(pack, size, context));
       const int status = operation->Execute(pack, nullptr, size, context);
       return status + atb::DestroyOperation(operation) + atb::DestroyContext(context);
     },
     "ElewiseOperation #1 @: output reaches outside its allocation"},
    {"CollectivePastItsBlock",
     [](CheckedProgram& p) {
       int32_t device = 0;
       HcclComm comm = nullptr;
       EXPECT_OK(HcclCommInitAll(1, &device, &comm));
       return static_cast<int>(HcclAllReduce(p.a, p.a, p.faulty ? 17 : 16, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm, p.stream));
     },
     "HcclAllReduce #1 @: sendBuf reaches outside its allocation"},
    {"WorkspaceTooSmall",
     [](CheckedProgram& p) {
       const ExpertLayerCall call;
       const int status = call.Launch(Allocate(call.workspace_size - (p.faulty ? 1 : 0)), p.stream);
       return status + aclrtSynchronizeDevice();
     },
     "aclnnAlltoAllAllGatherBatchMatMul #1 @: workspace reaches outside its allocation"},
    {"WorkspaceFreedEarly",
     [](CheckedProgram& p) {
       const ExpertLayerCall call;
       void* workspace = Allocate(call.workspace_size);
       EXPECT_OK(call.Launch(workspace, p.stream) + call.Launch(workspace, p.stream));  // reuse in stream order is fine
       p.SynchronizeUnlessFaulty();
       const int status = aclrtFree(workspace);
       return status + aclrtSynchronizeDevice();
     },
     "aclrtFree #1 @: .* still uses: aclnnAlltoAllAllGatherBatchMatMul #2 @ writes as workspace"},
    {"RowsPastTheirBlock",
     [](CheckedProgram& p) { return aclrtMemcpy2d(p.b, p.faulty ? 49 : 48, p.host.data(), 16, 16, 2, ACL_MEMCPY_HOST_TO_DEVICE); },
     "aclrtMemcpy2d #1 @: dst reaches outside its allocation"},
    {"ReservedButNotMapped",
     [](CheckedProgram& p) {
       const VirtualRange range(2);
       EXPECT_OK(range.Map(0, 0) + range.Map(p.faulty ? 2 : 1, 1));
       return Slice({range.at(1) - 32}, {p.a}, p.stream);
     },
     "aclnnStridedSlice #1 @: out reaches addresses that have no memory mapped: .* range from aclrtReserveMemAddress #1"},
    {"UnmappedEarly",
     [](CheckedProgram& p) {
       const VirtualRange range(2);
       EXPECT_OK(range.Map(0, 0) + range.Map(1, 1) + Copy(range.at(1), p.a, p.stream));
       EXPECT_OK(aclrtUnmapMem(range.at(0)));
       p.SynchronizeUnlessFaulty();
       return aclrtUnmapMem(range.at(1));
     },
     "aclrtUnmapMem #2 @: virPtr is bytes .2097152, 4194304. of .* still uses: aclrtMemcpyAsync #1"},
    {"GraphOnFreedMemory",
     [](CheckedProgram& p) {
       // Nothing has written b before the graph's first task does.
       aclmdlRI graph = p.Capture([&] { return Slice({p.b}, {p.a}, p.stream) + Slice({p.c}, {p.b}, p.stream); });
       EXPECT_OK(p.faulty ? aclrtFree(p.c) : 0);
       return aclmdlRIExecuteAsync(graph, p.stream);
     },
     "aclmdlRIExecuteAsync #1 @: out is in .* aclrtFree #1 @ has freed .in the graph's aclnnStridedSlice"},
    {"GraphNotAwaited",
     [](CheckedProgram& p) {
       aclmdlRI graph = p.Capture([&] { return Copy(p.b, p.a, p.stream); });
       EXPECT_OK(p.Upload(p.b) + aclmdlRIExecuteAsync(graph, p.stream));
       p.SynchronizeUnlessFaulty();
       return p.Download(p.b);
     },
     "still uses: aclmdlRIExecuteAsync #1 @ writes as dst"},
    {"RaceWithinACapture",
     [](CheckedProgram& p) {
       int status = 0;
       p.Capture([&] {
         p.Order(p.stream, p.other);
         EXPECT_OK(Copy(p.b, p.a, p.stream));
         if (!p.faulty) p.Order(p.stream, p.other);
         status = Copy(p.c, p.b, p.other);
         return p.Order(p.other, p.stream), 0;
       });
       return status;
     },
     "aclrtMemcpyAsync #2 @: src reads .* writes as dst on another stream of the capture"},
};
// clang-format on

MATCHER_P(HasFinding, pattern, "") {
  std::string expanded = "foothill: check: .*";
  for (const char letter : std::string(pattern)) {
    expanded += letter == '@' ? R"(\([^ ]*foothill_tests\+0x[0-9a-f]+\))" : std::string(1, letter);
  }
  return testing::Value(arg, testing::ContainsRegex(expanded));
}

void RunChecked(const std::function<void()>& body, const testing::Matcher<const std::string&>& standard_error) {
  InFreshProcess({{"FOOTHILL_CHECK", "1"}, {"FOOTHILL_EXTENSIONS", "1"}}, body, standard_error);
}

using CheckedPair = testing::TestWithParam<CheckedCase>;

TEST_P(CheckedPair, FaultIsFound) {
  const auto body = [] {
    CheckedProgram program(/*with_fault=*/true);
    EXPECT_NE(GetParam().program(program), 0);
    EXPECT_REFUSED(aclFinalize(), ACL_ERROR_INVALID_PARAM, "1 finding,");
  };
  RunChecked(body, HasFinding(GetParam().finding));
}

TEST_P(CheckedPair, TwinIsClean) {
  const auto body = [] {
    CheckedProgram program(/*with_fault=*/false);
    EXPECT_OK(GetParam().program(program));
    EXPECT_OK(aclFinalize());
  };
  RunChecked(body, testing::_);
}

INSTANTIATE_TEST_SUITE_P(, CheckedPair, testing::ValuesIn(kCheckedCases), testing::PrintToStringParamName());

TEST(CheckedMode, EveryWayOfWaitingCounts) {
  const auto body = [] {
    CheckedProgram p(false);
    const auto after = [&](const std::function<int()>& wait) {
      EXPECT_OK(Copy(p.b, p.a, p.stream));
      EXPECT_OK(wait());
      EXPECT_OK(p.Upload(p.b));
    };
    after(aclrtSynchronizeDevice);
    after([&] { return p.Order(p.stream, p.other), aclrtSynchronizeStream(p.other); });
    after([&] { return aclrtMemcpyAsync(p.host.data(), 4, p.a, 4, ACL_MEMCPY_DEVICE_TO_HOST, p.stream); });
    after([&] {
      aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
      while (status != ACL_STREAM_STATUS_COMPLETE) aclrtStreamQuery(p.stream, &status);
      return 0;
    });
    after([&] {
      auto called = std::make_unique<std::promise<void>>();
      const auto told = called->get_future();
      const auto tell = [](void* promise) { delete static_cast<std::promise<void>*>(promise); };
      EXPECT_OK(aclrtLaunchHostFunc(p.stream, tell, called.release()));
      return told.wait(), 0;
    });
    after([&] { return aclrtDestroyStream(p.stream); });
    EXPECT_OK(aclFinalize());
  };
  RunChecked(body, testing::_);
}

void LeakUnlessTidy(bool tidy) {
  EXPECT_OK(aclrtSetDevice(0));
  std::vector<void*> blocks(2);
  for (void*& block : blocks) block = Allocate(64);
  aclOpExecutor* executor = PlanSlice({blocks[0]}, {blocks[1]});
  aclTensor* tensor = aclCreateTensor(nullptr, 0, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, blocks[0]);
  aclrtStream stream = nullptr;
  HcclComm comm = nullptr;
  int32_t device = 0;
  EXPECT_OK(aclrtCreateStream(&stream) + HcclCommInitAll(1, &device, &comm));
  if (tidy) {
    EXPECT_OK(aclrtFree(blocks[0]) + aclrtFree(blocks[1]) + aclDestroyAclOpExecutor(executor) +
              aclDestroyTensor(tensor) + aclrtDestroyStream(stream) + HcclCommDestroy(comm));
  }
  EXPECT_OK(aclFinalize());
}

TEST(CheckedMode, LeaksAreOnlyWarnings) {
  RunChecked(
      [] { LeakUnlessTidy(false); },
      HasFinding(
          "warning: leaked 2 blocks of 128 bytes in all, the first from aclrtMalloc #1 @.*leaked 1 executor, "
          "from aclnnStridedSliceGetWorkspaceSize #1.*leaked 1 tensor, from aclCreateTensor #3.*leaked 1 stream, from "
          "aclrtCreateStream #1.*leaked 1 communicator, from HcclCommInitAll #1"));
  RunChecked([] { LeakUnlessTidy(true); }, testing::Not(testing::HasSubstr("check:")));
}

}  // namespace
}  // namespace foothill::test::checked
