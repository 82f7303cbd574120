// Random programs of the runtime's own calls, in any order and with handles that may be stale or of another kind.
#include <array>
#include <functional>

#include "acl/acl.h"
#include "fuzz/arena.h"

namespace foothill::fuzz {
namespace {

constexpr int64_t kFuzzedGranule = 2 << 20;

bool RuntimeAccepted(aclError status) {
  Require(status != ACL_ERROR_RT_INTERNAL_ERROR, "a failure is a refusal");
  return status == ACL_SUCCESS;
}

void RunSomeOf(Input& input, std::initializer_list<std::function<aclError()>> calls) {
  for (int64_t left = input.Between(1, 24); left > 0; --left) {
    RuntimeAccepted(calls.begin()[input.Between(0, std::ssize(calls) - 1)]());
  }
}

}  // namespace

bool FuzzRowCopy(Input& input) {
  aclrtStream stream = StreamOf(0);
  const int64_t width = input.Hostile(input.Between(1, 40));
  const int64_t height = input.Hostile(input.Between(1, 6));
  const auto pitch = [&] {
    return input.Hostile(static_cast<int64_t>(static_cast<uint64_t>(width) + input.Byte() % 9));
  };
  const Shape to_strides = {pitch(), 1};
  const Shape from_strides = {pitch(), 1};
  Arena arena(input);
  void* to = arena.Memory(ACL_UINT8, {height, width}, &to_strides);
  void* from = arena.Memory(ACL_UINT8, {height, width}, &from_strides);
  const auto kind = static_cast<aclrtMemcpyKind>(input.Between(0, 7));
  // Rows with no memory behind them go to a capture, which checks them and runs nothing.
  const bool captured = !arena.Runnable();
  aclmdlRI graph = nullptr;
  if (captured) Require(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) == 0, "a capture begins");
  const bool copied =
      RuntimeAccepted(aclrtMemcpy2dAsync(to, to_strides[0], from, from_strides[0], width, height, kind, stream));
  if (captured && aclmdlRICaptureEnd(stream, &graph) == 0) aclmdlRIDestroy(graph);
  Finish(stream);
  return copied;
}

bool FuzzVirtualMemory(Input& input) {
  aclrtStream stream = StreamOf(0);
  aclrtPhysicalMemProp properties{};
  properties.location = {static_cast<uint32_t>(input.Hostile(0)), ACL_MEM_LOCATION_TYPE_DEVICE};
  void* start = nullptr;
  // No larger than it says, so that the teardown knows every place of a mapping.
  const uint64_t bytes = std::min<uint64_t>(input.Hostile(4 * kFuzzedGranule), 4 * kFuzzedGranule);
  if (!RuntimeAccepted(aclrtReserveMemAddress(&start, bytes, input.Hostile(0), nullptr, input.Hostile(1))))
    return false;
  std::array<aclrtDrvMemHandle, 2> blocks{};
  for (size_t index = 0; index < blocks.size(); ++index) {
    const int64_t size = input.Hostile(static_cast<int64_t>(index + 1) * kFuzzedGranule);
    RuntimeAccepted(aclrtMallocPhysical(&blocks[index], size, &properties, input.Hostile(0)));
  }
  const auto at = [&](uint64_t offset) {
    return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(start) + offset);  // NOLINT(performance-no-int-to-ptr)
  };
  const auto somewhere = [&] { return at(input.Hostile(input.Between(0, 4) * kFuzzedGranule)); };
  bool mapped = false;
  const auto map_and_use = [&] {
    void* const place = somewhere();
    const int64_t index = input.Between(0, 1);
    const int64_t size = input.Hostile((index + 1) * kFuzzedGranule);
    const aclError status = aclrtMapMem(place, size, input.Hostile(0), blocks[index], input.Hostile(0));
    mapped = mapped || status == 0;
    return status != 0 ? status : aclrtMemsetAsync(static_cast<char*>(place) + size - 8, 8, 1, 8, stream);
  };
  RunSomeOf(input, {map_and_use, map_and_use, [&] { return aclrtUnmapMem(somewhere()); },
                    [&] { return aclrtFreePhysical(input.OneOf({blocks[0], start, stream})); },
                    [&] { return aclrtFree(somewhere()); }});
  for (int64_t granule = 0; granule < 4; ++granule) aclrtUnmapMem(at(granule * kFuzzedGranule));
  for (aclrtDrvMemHandle block : blocks) aclrtFreePhysical(block);
  Require(aclrtReleaseMemAddress(start) == 0, "a range with no mapping is released");
  Finish(stream);
  return mapped;
}

bool FuzzCapture(Input& input) {
  StreamOf(0);
  std::array<aclrtStream, 2> streams{};
  aclrtEvent event = nullptr;
  void* cell = nullptr;
  Require(aclrtCreateStream(streams.data()) + aclrtCreateStream(&streams[1]) + aclrtCreateEvent(&event) +
                  aclrtMalloc(&cell, 2, ACL_MEM_MALLOC_HUGE_FIRST) ==
              0,
          "there is room for a few objects");
  std::vector<aclmdlRI> graphs = {nullptr};
  const auto stream = [&] { return input.OneIn(32) ? event : streams[input.Byte() % 2]; };
  const auto graph = [&] { return input.OneIn(4) ? graphs[input.Byte() % graphs.size()] : graphs.back(); };
  const auto begin = [&] {
    return aclmdlRICaptureBegin(stream(), static_cast<aclmdlRICaptureMode>(input.Between(0, 3)));
  };
  const auto end = [&] {
    aclmdlRI made = nullptr;
    const aclError result = aclmdlRICaptureEnd(stream(), &made);
    if (result == 0) graphs.push_back(made);
    return result;
  };
  const auto nothing = [](void* /*argument*/) {};
  aclrtEventWaitStatus status{};
  bool launched = false;
  const auto launch = [&] {
    const aclError result = aclmdlRIExecuteAsync(graph(), stream());
    launched = launched || result == 0;
    return result;
  };
  if (!input.OneIn(4)) aclmdlRICaptureBegin(streams[0], ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
  RunSomeOf(input,
            {begin, begin, end, end, end, launch, launch, launch, [&] { return aclmdlRIDestroy(graph()); },
             [&] { return aclrtRecordEvent(event, stream()); }, [&] { return aclrtStreamWaitEvent(stream(), event); },
             [&] { return aclrtQueryEventWaitStatus(event, &status); },
             [&] { return aclrtMemsetAsync(cell, 1, 0, 1, streams[0]); },
             [&] { return aclrtMemset(static_cast<char*>(cell) + 1, 1, 0, 1); },
             [&] { return aclrtLaunchHostFunc(stream(), nothing, nullptr); },
             [&] { return aclrtLaunchCallback(nothing, nullptr, ACL_CALLBACK_BLOCK, stream()); },
             [&] { return input.OneIn(4) ? aclrtDestroyStream(stream()) : aclrtSynchronizeStream(stream()); }});
  for (aclrtStream each : streams) aclrtDestroyStream(each);
  for (aclmdlRI each : graphs) aclmdlRIDestroy(each);
  Require(aclrtMemset(cell, 1, 0, 1) + aclrtFree(cell) + aclrtDestroyEvent(event) == 0,
          "captures end with their streams");
  return launched;
}

}  // namespace foothill::fuzz
