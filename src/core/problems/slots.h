// A problem is planned before its data exist, and one plan may run on many addresses. So each pointer in it names a
// slot, the place of an operand in its plan, and an offset from that operand's first element.
//
// Such a pointer is an address that no memory has. Views of an operand are therefore cut as usual, an optional input is
// present if it is not null, and planning cannot read device memory by mistake.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/tensor_view.h"

namespace foothill {

inline constexpr size_t kMostSlots = 16000;
inline constexpr uintptr_t kSlotPitch = 2 * kLargestTensor;  // strides may be negative
static_assert((kMostSlots + 1) * kSlotPitch < uintptr_t{1} << 63);

inline std::byte* SlotAddress(size_t slot) {
  return reinterpret_cast<std::byte*>((slot + 1) * kSlotPitch);  // NOLINT(performance-no-int-to-ptr)
}

inline size_t SlotOf(const void* address) {
  return (reinterpret_cast<uintptr_t>(address) + kSlotPitch / 2) / kSlotPitch - 1;
}

// Turns pointers into slots into real ones, given each operand's address. Null stays null.
class Binder {
 public:
  explicit Binder(std::span<std::byte* const> addresses) : addresses_(addresses) {}

  template <class Byte>
  void operator()(Byte*& pointer) const {
    if (pointer == nullptr) return;
    const size_t slot = SlotOf(pointer);
    const uintptr_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(SlotAddress(slot));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an empty operand may have no address
    pointer = reinterpret_cast<Byte*>(reinterpret_cast<uintptr_t>(addresses_[slot]) + offset);
  }

  void operator()(TensorView& view) const { (*this)(view.data); }
  void operator()(std::optional<TensorView>& view) const {
    if (view) (*this)(view->data);
  }

  template <class... Several>
    requires(sizeof...(Several) > 1)
  void operator()(Several&... several) const {
    ((*this)(several), ...);
  }

 private:
  std::span<std::byte* const> addresses_;
};

}  // namespace foothill
