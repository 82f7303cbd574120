// Feeds every first phase hostile descriptors, and launches what is accepted.
#include <array>

#include "fuzz/arena.h"

namespace foothill::fuzz {
namespace {

struct FuzzedCall {
  const char* name;
  bool (*run)(Input&);
  long tried = 0;
  long launched = 0;
};

std::array fuzzed_calls = {
    FuzzedCall{"StridedSlice", FuzzStridedSlice},
    FuzzedCall{"elementwise operators", FuzzElementwise},
    FuzzedCall{"copy, fill and index operators", FuzzCopy},
    FuzzedCall{"BlockSparseAttention", FuzzBlockSparseAttention},
    FuzzedCall{"BlockSparseAttentionGrad", FuzzBlockSparseAttentionGrad},
    FuzzedCall{"FusedInferAttentionScoreV2", FuzzFusedInference},
    FuzzedCall{"SelfAttention", FuzzSelfAttention},
    FuzzedCall{"Elewise", FuzzCast},
    FuzzedCall{"Transdata", FuzzTransdata},
    FuzzedCall{"matrix products", FuzzMatmul},
    FuzzedCall{"quantised and prepared weights", FuzzQuantisedMatmul},
    FuzzedCall{"Convolution and Im2col", FuzzConvolution},
    FuzzedCall{"AlltoAllAllGatherBatchMatMul", FuzzGatherMatmul},
    FuzzedCall{"BatchMatMulReduceScatterAlltoAll", FuzzMatmulScatter},
    FuzzedCall{"collectives", FuzzCollective},
    FuzzedCall{"operators on rows", FuzzRows},
    FuzzedCall{"2-D copies", FuzzRowCopy},
    FuzzedCall{"virtual memory", FuzzVirtualMemory},
    FuzzedCall{"captures", FuzzCapture},
};

}  // namespace
}  // namespace foothill::fuzz

using namespace foothill::fuzz;

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  setenv("FOOTHILL_EXTENSIONS", "1",
         /*replace=*/0);                             // all that is refused without them is refused before anything runs
  setenv("FOOTHILL_BACKEND", "cpu", /*replace=*/1);  // the buffers are the host's
  setenv("ASCEND_GLOBAL_LOG_LEVEL", "4", /*replace=*/0);
  return std::atexit([] {
    for (const FuzzedCall& call : fuzzed_calls) {
      std::fprintf(stderr, "%s: %ld tried, %ld launched\n", call.name, call.tried, call.launched);
    }
  });
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Input input({data, size});
  FuzzedCall& call = fuzzed_calls[input.Byte() % fuzzed_calls.size()];
  ++call.tried;
  if (call.run(input)) ++call.launched;
  return 0;
}
