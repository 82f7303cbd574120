#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <stdexcept>
#include <utility>
#include <vector>

namespace foothill {

// A std::vector<int64_t> whose first eight entries lie in the object. A launch copies dozens of shapes and strides, and
// the heap would cost more than a small operator does.
// NOLINTBEGIN(readability-identifier-naming): the names are those of a standard container
class Dims {
 public:
  using value_type = int64_t;
  using iterator = int64_t*;
  using const_iterator = const int64_t*;

  Dims() = default;
  explicit Dims(size_t count, int64_t value = 0) { resize(count, value); }
  template <std::forward_iterator Iterator>
  Dims(Iterator first, Iterator last) {
    std::copy(first, last, Open(begin(), std::distance(first, last)));
  }
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  Dims(const std::vector<int64_t>& values) : Dims(values.begin(), values.end()) {}

  Dims(const Dims& other) : size_(other.size_), inline_(other.inline_) {
    if (!other.on_heap()) return;
    data_ = new int64_t[capacity_ = other.capacity_];
    std::copy_n(other.data_, size_, data_);
  }
  Dims(Dims&& other) noexcept { Take(other); }
  Dims& operator=(const Dims& other) { return *this = Dims(other); }
  Dims& operator=(Dims&& other) noexcept {
    if (this == &other) return *this;
    if (on_heap()) delete[] data_;
    Take(other);
    return *this;
  }
  ~Dims() {
    if (on_heap()) delete[] data_;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* data() { return data_; }
  const int64_t* data() const { return data_; }

  iterator begin() { return data_; }
  iterator end() { return data_ + size_; }
  const_iterator begin() const { return data_; }
  const_iterator end() const { return data_ + size_; }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }

  int64_t& operator[](size_t index) { return data_[Checked(index)]; }
  const int64_t& operator[](size_t index) const { return data_[Checked(index)]; }
  int64_t at(size_t index) const { return index < size_ ? data_[index] : throw std::out_of_range("no such axis"); }
  int64_t& front() { return (*this)[0]; }
  int64_t& back() { return (*this)[size_ - 1]; }
  const int64_t& front() const { return (*this)[0]; }
  const int64_t& back() const { return (*this)[size_ - 1]; }

  void reserve(size_t count) {
    if (count > capacity_) Grow(count);
  }
  void resize(size_t count, int64_t value = 0) {
    if (count > size_) insert(end(), count - size_, value);
    size_ = count;
  }
  void clear() { size_ = 0; }
  void push_back(int64_t value) { *Open(end(), 1) = value; }
  void pop_back() { size_ = Checked(size_ - 1); }
  void assign(size_t count, int64_t value) { *this = Dims(count, value); }
  template <std::forward_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    *this = Dims(first, last);
  }

  iterator insert(const_iterator place, int64_t value) { return insert(place, 1, value); }
  iterator insert(const_iterator place, size_t count, int64_t value) {
    return std::fill_n(Open(place, count), count, value) - count;
  }
  template <std::forward_iterator Iterator>
  iterator insert(const_iterator place, Iterator first, Iterator last) {
    const auto count = std::distance(first, last);
    return std::copy(first, last, Open(place, count)) - count;
  }
  iterator insert(const_iterator place, std::initializer_list<int64_t> values) {
    return insert(place, values.begin(), values.end());
  }

  iterator erase(const_iterator place) { return erase(place, place + 1); }
  iterator erase(const_iterator first, const_iterator last) {
    int64_t* const gap = data_ + (first - data_);
    size_ = std::copy(last, std::as_const(*this).end(), gap) - data_;
    return gap;
  }
  // NOLINTNEXTLINE(modernize-use-ranges): the class is not complete yet
  friend bool operator==(const Dims& a, const Dims& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }
  friend std::strong_ordering operator<=>(const Dims& a, const Dims& b) {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  static constexpr size_t kInline = 8;

  bool on_heap() const { return capacity_ > kInline; }

  // AddressSanitizer cannot see an overrun that stays in the object.
  size_t Checked(size_t index) const {  // NOLINT(readability-convert-member-functions-to-static)
    assert(index < size_);
    return index;
  }

  void Take(Dims& other) noexcept {
    inline_ = other.inline_;
    data_ = other.on_heap() ? other.data_ : inline_.data();
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, kInline);
    other.data_ = other.inline_.data();
  }

  [[gnu::noinline]] void Grow(size_t capacity) {
    auto* const larger = new int64_t[capacity];
    std::copy_n(data_, size_, larger);
    if (on_heap()) delete[] data_;
    data_ = larger;
    capacity_ = capacity;
  }

  // Makes room for `count` entries before `place`, and returns the first.
  int64_t* Open(const_iterator place, size_t count) {
    const size_t index = place - data_;
    if (size_ + count > capacity_) Grow(std::max(size_ + count, 2 * capacity_));
    std::copy_backward(data_ + index, end(), end() + count);
    size_ += count;
    return data_ + index;
  }

  size_t size_ = 0;
  size_t capacity_ = kInline;
  std::array<int64_t, kInline> inline_{};
  int64_t* data_ = inline_.data();
};
// NOLINTEND(readability-identifier-naming)

}  // namespace foothill
