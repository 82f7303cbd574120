#include "acl/acl_mdl.h"
#include "api/acl/acl_door.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/graph.h"
#include "runtime/handle_table.h"

using namespace foothill;

namespace {

CaptureMode CaptureModeOf(int mode) {
  if (mode < ACL_MODEL_RI_CAPTURE_MODE_GLOBAL || mode > ACL_MODEL_RI_CAPTURE_MODE_RELAXED) {
    Refuse("mode is {}, expected an aclmdlRICaptureMode", mode);
  }
  return static_cast<CaptureMode>(mode);
}

std::shared_ptr<Stream> FindStreamToCapture(aclrtStream stream) {
  if (stream == nullptr) Fail(Fault::kUnsupported, "stream is the default one, which cannot capture");
  return FindStream(stream);
}

}  // namespace

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return AclDoor(__func__, [&, value = static_cast<int>(mode)] {
    BeginCapture(*FindStreamToCapture(stream), CaptureModeOf(value));
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI) {
  return AclDoor(__func__, [&] {
    aclmdlRI& result = Required(modelRI, "modelRI");
    result = EndCapture(*FindStreamToCapture(stream));
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status, aclmdlRI* modelRI) {
  return AclDoor(__func__, [&] {
    aclmdlRICaptureStatus& result = Required(status, "status");
    const auto context = Context::Current();
    const auto info = stream != nullptr ? CaptureOf(*context->FindStream(stream)) : std::nullopt;
    result = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    if (info) result = info->spoiled ? ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED : ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE;
    if (modelRI != nullptr) *modelRI = info ? info->graph : nullptr;
  });
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  return AclDoor(__func__, [&] {
    const CaptureMode old = ExchangeCaptureMode(CaptureModeOf(StoredEnum(Required(mode, "mode"))));
    *mode = static_cast<aclmdlRICaptureMode>(old);
  });
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
  return AclDoor(__func__, [&] { HandleTable<Graph>::Get().Find(modelRI, "modelRI")->Launch(*FindStream(stream)); });
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
  return AclDoor(__func__, [&] { HandleTable<Graph>::Get().Remove(modelRI, "modelRI"); });
}
