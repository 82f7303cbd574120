#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/error.h"
#include "runtime/check/handles.h"

namespace foothill {

// A handle is a serial number, never an address: it is not reused, and no two kinds of object share one.
inline void* NewHandle() {
  static std::atomic<uintptr_t> next = uintptr_t{0xF007} << 48;
  return reinterpret_cast<void*>(next += 16);  // NOLINT(performance-no-int-to-ptr)
}

// The live objects of one kind. T::kKind names that kind in messages. Checked mode warns of those that are left
// over, if T has a kLeakName.
template <class T>
class HandleTable {
 public:
  static HandleTable& Get() {
    static auto* const table = new HandleTable;
    return *table;
  }

  void* Add(std::shared_ptr<T> object, void* handle = NewHandle()) {
    if constexpr (requires { T::kLeakName; }) check::NoteHandle(handle, T::kLeakName);
    const std::scoped_lock lock(mutex_);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  // Null for an unknown handle.
  std::shared_ptr<T> TryFind(const void* handle) const {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second;
  }

  std::shared_ptr<T> TryRemove(const void* handle) {
    const std::scoped_lock lock(mutex_);
    auto node = objects_.extract(handle);
    if constexpr (requires { T::kLeakName; }) {
      if (node) check::NoteHandleEnded(handle);
    }
    return node ? std::move(node.mapped()) : nullptr;
  }

  // These throw for a null or unknown handle. `name` is the argument that held it.
  std::shared_ptr<T> Find(const void* handle, std::string_view name) const {
    return Checked(TryFind(handle), handle, name);
  }
  std::shared_ptr<T> Remove(const void* handle, std::string_view name) {
    return Checked(TryRemove(handle), handle, name);
  }

  std::vector<std::shared_ptr<T>> All() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::shared_ptr<T>> all;
    all.reserve(objects_.size());
    for (const auto& entry : objects_) all.push_back(entry.second);
    return all;
  }

 private:
  static std::shared_ptr<T> Checked(std::shared_ptr<T> object, const void* handle, std::string_view name) {
    if (handle == nullptr) Fail(Fault::kNullArgument, "{} is null", name);
    if (!object) Fail(Fault::kInvalidHandle, "{} ({}) is not a live {}", name, handle, T::kKind);
    return object;
  }

  mutable std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<T>> objects_;
};

}  // namespace foothill
