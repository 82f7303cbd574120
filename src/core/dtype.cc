#include "core/dtype.h"

#include "core/vocabulary.h"

namespace foothill {
namespace {

struct DTypeFacts {
  std::string_view name;
  int64_t bytes;
};

constexpr DTypeFacts FactsOf(DType type) {
  switch (type) {
    case DType::kFloat32: return {"FLOAT", 4};
    case DType::kFloat16: return {"FLOAT16", 2};
    case DType::kBfloat16: return {"BF16", 2};
    case DType::kInt8: return {"INT8", 1};
    case DType::kInt32: return {"INT32", 4};
    case DType::kUint8: return {"UINT8", 1};
    case DType::kInt16: return {"INT16", 2};
    case DType::kUint16: return {"UINT16", 2};
    case DType::kUint32: return {"UINT32", 4};
    case DType::kInt64: return {"INT64", 8};
    case DType::kUint64: return {"UINT64", 8};
    case DType::kFloat64: return {"DOUBLE", 8};
    case DType::kBool: return {"BOOL", 1};
    case DType::kString: return {"STRING", 0};
    case DType::kComplex64: return {"COMPLEX64", 8};
    case DType::kComplex128: return {"COMPLEX128", 16};
    case DType::kInt4: return {"INT4", 1};
    case DType::kUint1: return {"UINT1", 1};
    case DType::kComplex32: return {"COMPLEX32", 4};
    case DType::kHifloat8: return {"HIFLOAT8", 1};
    case DType::kFloat8E5M2: return {"FLOAT8_E5M2", 1};
    case DType::kFloat8E4M3: return {"FLOAT8_E4M3FN", 1};
    case DType::kFloat8E8M0: return {"FLOAT8_E8M0", 1};
    case DType::kFloat6E3M2: return {"FLOAT6_E3M2", 1};
    case DType::kFloat6E2M3: return {"FLOAT6_E2M3", 1};
    case DType::kFloat4E2M1: return {"FLOAT4_E2M1", 1};
    case DType::kFloat4E1M2: return {"FLOAT4_E1M2", 1};
    case DType::kUndefined: break;
  }
  return {"UNDEFINED", 0};
}

}  // namespace

int64_t SizeOf(DType type) { return FactsOf(type).bytes; }

std::string_view NameOf(DType type) { return Named(FactsOf(type).name); }

}  // namespace foothill
