// Turns a fuzzer's bytes into arguments. A target describes a valid call, and passes each of its numbers through
// Hostile, so that most inputs get past all checks but one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <span>
#include <vector>

namespace foothill::fuzz {

using Shape = std::vector<int64_t>;

inline void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "fuzz: expected that %s\n", what);
  std::abort();
}

// Past its end it gives the plainest choice every time.
class Input {
 public:
  explicit Input(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  uint8_t Byte() { return next_ < bytes_.size() ? bytes_[next_++] : 0; }
  bool OneIn(int times) { return Byte() >= 256 - 256 / times; }

  int64_t Between(int64_t low, int64_t high) {
    const int64_t first = Byte();
    return low + (high - low < 256 ? first : first + (Byte() << 8)) % (high - low + 1);
  }

  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

  // Usually `value` itself.
  int64_t Hostile(int64_t value) { return OneIn(256) ? Extreme(value) : value; }

  int64_t Extreme(int64_t near) {
    const auto value = static_cast<uint64_t>(near);
    const uint64_t power = uint64_t{1} << Between(0, 63);
    const uint64_t lowest = uint64_t{1} << 63;
    return static_cast<int64_t>(
        OneOf<uint64_t>({0, value + 1, value - 1, -value, power, power - 1, -power, value + power, value * power,
                         lowest, lowest - 1, lowest - value, Byte()}));
  }

  Shape HostileList(Shape values) {
    for (int64_t& value : values) value = Hostile(value);
    if (OneIn(256)) values.resize(Between(0, 10), Between(0, 2));
    return values;
  }

  // Within the values that an enum with no fixed type can hold.
  template <class Enum>
  Enum HostileEnum(Enum value, int64_t low, int64_t high) {
    return OneIn(256) ? static_cast<Enum>(Between(low, high)) : value;
  }

 private:
  std::span<const uint8_t> bytes_;
  size_t next_ = 0;
};

}  // namespace foothill::fuzz
