#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "runtime/stream.h"

namespace foothill {

// Owns streams on one device: a default one, and those that the program creates.
class Context {
 public:
  static constexpr std::string_view kKind = "context";

  // Registers the context under its handle.
  static std::shared_ptr<Context> Create(int device, bool is_default);
  Context(int device, bool is_default);

  // The calling thread's. Throws Fault::kNoContext if it has none, or if that one was destroyed.
  static std::shared_ptr<Context> Current();
  static std::shared_ptr<Context> TryCurrent();  // null instead
  void MakeCurrent() const;

  void* handle() const { return handle_; }
  int device() const { return device_; }
  bool is_default() const { return is_default_; }

  void* CreateStream();
  // Makes the handle stale, and leaves it to the caller to end the stream.
  std::shared_ptr<Stream> ReleaseStream(void* handle);
  // Null means the default stream. Any context's stream is found.
  std::shared_ptr<Stream> FindStream(void* handle) const;
  std::vector<std::shared_ptr<Stream>> Streams() const;

  // Waits for the streams' work, and makes their handles and the context's stale.
  void Destroy();

 private:
  void* const handle_;
  const int device_;
  const bool is_default_;
  const std::shared_ptr<Stream> default_stream_;

  mutable std::mutex mutex_;
  std::map<void*, std::shared_ptr<Stream>> streams_;
};

// The stream that a call's argument names. The thread must have a context.
inline std::shared_ptr<Stream> FindStream(void* handle) { return Context::Current()->FindStream(handle); }

}  // namespace foothill
