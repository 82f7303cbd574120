// Error checks, device set-up and device arrays, shared by the example programs.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

namespace example {

inline void Check(int status) {
  if (status == 0) return;
  const char* message = aclGetRecentErrMsg();
  std::fprintf(stderr, "failed with status %d: %s\n", status, message != nullptr ? message : "");
  std::exit(EXIT_FAILURE);
}

// Device 0 and one stream on it.
class Session {
 public:
  Session() {
    Check(aclInit(nullptr));
    Check(aclrtSetDevice(0));
    Check(aclrtCreateStream(&stream_));
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    Check(aclrtDestroyStream(stream_));
    Check(aclrtResetDevice(0));
    Check(aclFinalize());
  }

  aclrtStream stream() const { return stream_; }

 private:
  aclrtStream stream_ = nullptr;
};

// Device memory. Holds a null pointer for 0 bytes, as a workspace of that size should.
class Buffer {
 public:
  explicit Buffer(size_t bytes) : bytes_(bytes) {
    if (bytes > 0) Check(aclrtMalloc(&data_, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  }
  template <class T>
  explicit Buffer(const std::vector<T>& host) : Buffer(host.size() * sizeof(T)) {
    Check(aclrtMemcpy(data_, bytes_, host.data(), bytes_, ACL_MEMCPY_HOST_TO_DEVICE));
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (data_ != nullptr) Check(aclrtFree(data_));
  }

  void* data() const { return data_; }
  size_t bytes() const { return bytes_; }

  template <class T>
  std::vector<T> Download() const {
    std::vector<T> host(bytes_ / sizeof(T));
    Check(aclrtMemcpy(host.data(), bytes_, data_, bytes_, ACL_MEMCPY_DEVICE_TO_HOST));
    return host;
  }

 private:
  void* data_ = nullptr;
  size_t bytes_;
};

// A copy of a row-major host array on the device, with its aclTensor.
class Tensor : public Buffer {
 public:
  template <class T>
  Tensor(const std::vector<T>& host, const std::vector<int64_t>& shape, aclDataType type)
      : Buffer(host),
        tensor_(aclCreateTensor(shape.data(), shape.size(), type, nullptr, 0, ACL_FORMAT_ND, shape.data(), shape.size(),
                                data())) {}
  ~Tensor() { Check(aclDestroyTensor(tensor_)); }

  aclTensor* get() const { return tensor_; }

 private:
  aclTensor* tensor_;
};

}  // namespace example
