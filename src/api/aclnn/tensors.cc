#include <algorithm>

#include "api/aclnn/aclnn_door.h"
#include "api/aclnn/arguments.h"
#include "runtime/handle_table.h"

using namespace foothill;

namespace {

Dims CopyDims(const int64_t* dims, uint64_t count, std::string_view name) {
  constexpr uint64_t kHighestRank = 1024;
  if (count == 0) return {};
  if (count > kHighestRank) Refuse("{} has {} entries, expected at most {}", name, count, kHighestRank);
  return {&Required(dims, name), dims + count};
}

TensorObject Describe(const int64_t* view_dims, uint64_t rank, DType type, const int64_t* stride, int64_t offset,
                      int format, const int64_t* storage_dims, uint64_t storage_rank, void* data) {
  TensorView view = TensorView::Contiguous(data, type, CopyDims(view_dims, rank, "viewDims"));
  if (stride != nullptr) view.strides = CopyDims(stride, rank, "stride");
  return {std::move(view), offset, format, CopyDims(storage_dims, storage_rank, "storageDims")};
}

std::shared_ptr<TensorObject> FindTensor(const aclTensor* tensor) {
  return HandleTable<TensorObject>::Get().Find(tensor, "tensor");
}

void ExportDims(const Dims& dims, int64_t** array, uint64_t* count) {
  int64_t*& array_result = Required(array, "the array to fill");
  uint64_t& count_result = Required(count, "the count to fill");
  array_result = new int64_t[dims.size()];
  std::ranges::copy(dims, array_result);
  count_result = dims.size();
}

}  // namespace

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType, const int64_t* stride,
                           int64_t offset, aclFormat format, const int64_t* storageDims, uint64_t storageDimsNum,
                           void* tensorData) {
  void* handle = nullptr;
  AclnnDoor(__func__, [&, type = static_cast<DType>(dataType), tag = static_cast<int>(format)] {
    handle = HandleTable<TensorObject>::Get().Add(std::make_shared<TensorObject>(
        Describe(viewDims, viewDimsNum, type, stride, offset, tag, storageDims, storageDimsNum, tensorData)));
  });
  return static_cast<aclTensor*>(handle);
}

aclnnStatus aclInitTensor(aclTensor* tensor, const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType,
                          const int64_t* stride, int64_t offset, aclFormat format, const int64_t* storageDims,
                          uint64_t storageDimsNum, void* tensorData) {
  return AclnnDoor(__func__, [&, type = static_cast<DType>(dataType), tag = static_cast<int>(format)] {
    const auto found = FindTensor(tensor);
    *found = Describe(viewDims, viewDimsNum, type, stride, offset, tag, storageDims, storageDimsNum, tensorData);
  });
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return AclnnDoor(__func__, [&] {
    if (tensor != nullptr) HandleTable<TensorObject>::Get().Remove(tensor, "tensor");
  });
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** viewDims, uint64_t* viewDimsNum) {
  return AclnnDoor(__func__, [&] { ExportDims(FindTensor(tensor)->view.shape, viewDims, viewDimsNum); });
}

aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** storageDims, uint64_t* storageDimsNum) {
  return AclnnDoor(__func__, [&] { ExportDims(FindTensor(tensor)->storage_shape, storageDims, storageDimsNum); });
}

aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* stridesNum) {
  return AclnnDoor(__func__, [&] { ExportDims(FindTensor(tensor)->view.strides, strides, stridesNum); });
}

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return AclnnDoor(__func__, [&] { Required(offset, "offset") = FindTensor(tensor)->offset; });
}

aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return AclnnDoor(__func__, [&] { Required(format, "format") = static_cast<aclFormat>(FindTensor(tensor)->format); });
}

aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType) {
  return AclnnDoor(__func__,
                   [&] { Required(dataType, "dataType") = static_cast<aclDataType>(FindTensor(tensor)->view.type); });
}

aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** addr) {
  return AclnnDoor(__func__, [&] { Required(addr, "addr") = FindTensor(tensor)->view.data; });
}

aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* addr) {
  return AclnnDoor(__func__, [&] { FindTensor(tensor)->view.data = static_cast<std::byte*>(addr); });
}
