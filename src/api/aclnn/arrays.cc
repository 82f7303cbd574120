// Scalars, arrays and lists.
#include <algorithm>
#include <type_traits>

#include "api/aclnn/aclnn_door.h"
#include "api/aclnn/arguments.h"
#include "runtime/handle_table.h"

using namespace foothill;

namespace {

template <class Handle, class Element>
struct ArrayCalls {
  using Object = ArrayObject<Handle, Element>;

  static Handle* Create(std::string_view call, const Element* values, uint64_t size) {
    constexpr uint64_t kLongest = uint64_t{1} << 28;
    void* handle = nullptr;
    AclnnDoor(call, [&] {
      if (size > kLongest) Refuse("size is {}, expected at most 2^28", size);
      const auto array = std::make_shared<Object>();
      if (size > 0) array->values.assign(&Required(values, "value"), values + size);
      handle = HandleTable<Object>::Get().Add(array);
    });
    return static_cast<Handle*>(handle);
  }

  static aclnnStatus Size(std::string_view call, const Handle* array, uint64_t* size) {
    return AclnnDoor(call,
                     [&] { Required(size, "size") = HandleTable<Object>::Get().Find(array, "array")->values.size(); });
  }

  // Member is the kind of object that a list owns.
  template <class Member = void>
  static aclnnStatus Destroy(std::string_view call, const Handle* array) {
    return AclnnDoor(call, [&] {
      if (array == nullptr) return;
      const auto removed = HandleTable<Object>::Get().Remove(array, "array");
      if constexpr (!std::is_void_v<Member>) {
        for (const void* member : removed->values) HandleTable<Member>::Get().TryRemove(member);
      }
    });
  }
};

using IntArrays = ArrayCalls<aclIntArray, int64_t>;
using FloatArrays = ArrayCalls<aclFloatArray, float>;
using BoolArrays = ArrayCalls<aclBoolArray, bool>;
using TensorLists = ArrayCalls<aclTensorList, const aclTensor*>;
using ScalarLists = ArrayCalls<aclScalarList, const aclScalar*>;

}  // namespace

aclScalar* aclCreateScalar(void* value, aclDataType dataType) {
  void* handle = nullptr;
  AclnnDoor(__func__, [&, type = static_cast<DType>(dataType)] {
    const std::byte* bytes = &Required(static_cast<const std::byte*>(value), "value");
    auto scalar = std::make_shared<ScalarObject>(ScalarObject{type});
    std::copy_n(bytes, SizeOf(type), scalar->value.begin());
    handle = HandleTable<ScalarObject>::Get().Add(std::move(scalar));
  });
  return static_cast<aclScalar*>(handle);
}

aclnnStatus aclDestroyScalar(const aclScalar* scalar) {
  return AclnnDoor(__func__, [&] {
    if (scalar != nullptr) HandleTable<ScalarObject>::Get().Remove(scalar, "scalar");
  });
}

aclIntArray* aclCreateIntArray(const int64_t* value, uint64_t size) { return IntArrays::Create(__func__, value, size); }
aclnnStatus aclGetIntArraySize(const aclIntArray* array, uint64_t* size) {
  return IntArrays::Size(__func__, array, size);
}
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return IntArrays::Destroy(__func__, array); }

aclFloatArray* aclCreateFloatArray(const float* value, uint64_t size) {
  return FloatArrays::Create(__func__, value, size);
}
aclnnStatus aclGetFloatArraySize(const aclFloatArray* array, uint64_t* size) {
  return FloatArrays::Size(__func__, array, size);
}
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) { return FloatArrays::Destroy(__func__, array); }

aclBoolArray* aclCreateBoolArray(const bool* value, uint64_t size) { return BoolArrays::Create(__func__, value, size); }
aclnnStatus aclGetBoolArraySize(const aclBoolArray* array, uint64_t* size) {
  return BoolArrays::Size(__func__, array, size);
}
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return BoolArrays::Destroy(__func__, array); }

aclTensorList* aclCreateTensorList(const aclTensor* const* value, uint64_t size) {
  return TensorLists::Create(__func__, value, size);
}
aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* size) {
  return TensorLists::Size(__func__, list, size);
}
aclnnStatus aclDestroyTensorList(const aclTensorList* list) {
  return TensorLists::Destroy<TensorObject>(__func__, list);
}

aclScalarList* aclCreateScalarList(const aclScalar* const* value, uint64_t size) {
  return ScalarLists::Create(__func__, value, size);
}
aclnnStatus aclGetScalarListSize(const aclScalarList* list, uint64_t* size) {
  return ScalarLists::Size(__func__, list, size);
}
aclnnStatus aclDestroyScalarList(const aclScalarList* list) {
  return ScalarLists::Destroy<ScalarObject>(__func__, list);
}
