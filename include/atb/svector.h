// A short vector that needs no heap for its first 64 elements.
#ifndef FOOTHILL_ATB_SVECTOR_H
#define FOOTHILL_ATB_SVECTOR_H

#include <algorithm>
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <memory>
#include <ostream>
#include <stdexcept>

namespace atb {

constexpr size_t DEFAULT_SVECTOR_SIZE = 64;
constexpr size_t MAX_SVECTOR_SIZE = 256;

struct MaxSizeExceeded : std::exception {
  const char* what() const noexcept override { return "an atb::SVector holds at most 256 elements"; }
};

template <class T>
class SVector {
 public:
  SVector() {}
  SVector(std::initializer_list<T> list) { assign(list.begin(), list.size()); }
  SVector(const SVector& other) { assign(other.data(), other.size()); }
  explicit SVector(size_t size, const T& value = T()) {
    resize(size);
    std::fill(begin(), end(), value);
  }

  SVector& operator=(std::initializer_list<T> list) { return assign(list.begin(), list.size()); }
  SVector& operator=(const SVector& other) { return this == &other ? *this : assign(other.data(), other.size()); }

  size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return heap_ ? heap_.get() : inline_; }
  const T* data() const noexcept { return heap_ ? heap_.get() : inline_; }
  T* begin() noexcept { return data(); }
  const T* begin() const noexcept { return data(); }
  T* end() noexcept { return data() + size_; }
  const T* end() const noexcept { return data() + size_; }

  // All four throw std::out_of_range.
  T& at(size_t index) { return data()[checked(index, size_)]; }
  const T& at(size_t index) const { return data()[checked(index, size_)]; }
  T& operator[](size_t index) { return at(index); }
  const T& operator[](size_t index) const { return at(index); }

  void clear() noexcept { size_ = 0; }
  void push_back(const T& value) { insert(size_, value); }

  void insert(size_t position, const T& value) {
    checked(position, size_ + 1);
    const T copy = value;  // it may be one of the elements
    reserve(size_ + 1);
    std::copy_backward(begin() + position, end(), end() + 1);
    data()[position] = copy;
    ++size_;
  }

  void resize(size_t size) {
    reserve(size);
    for (size_t index = size_; index < size; ++index) data()[index] = T();
    size_ = size;
  }

  void reserve(size_t size) {
    if (size > MAX_SVECTOR_SIZE) throw MaxSizeExceeded();
    if (size <= DEFAULT_SVECTOR_SIZE || heap_) return;
    heap_.reset(new T[MAX_SVECTOR_SIZE]);
    std::copy(inline_, inline_ + size_, heap_.get());
  }

  bool operator==(const SVector& other) const {
    return size_ == other.size_ && std::equal(begin(), end(), other.begin());
  }
  bool operator!=(const SVector& other) const { return !(*this == other); }
  bool operator<(const SVector& other) const {
    return std::lexicographical_compare(begin(), end(), other.begin(), other.end());
  }

 private:
  static size_t checked(size_t index, size_t limit) {
    if (index >= limit) throw std::out_of_range("an index is past the end of an atb::SVector");
    return index;
  }

  SVector& assign(const T* from, size_t size) {
    reserve(size);
    std::copy(from, from + size, data());
    size_ = size;
    return *this;
  }

  size_t size_ = 0;
  std::unique_ptr<T[]> heap_;
  T inline_[DEFAULT_SVECTOR_SIZE];
};

template <class T>
std::ostream& operator<<(std::ostream& stream, const SVector<T>& vector) {
  for (size_t index = 0; index < vector.size(); ++index) stream << (index > 0 ? "," : "") << vector[index];
  return stream;
}

}  // namespace atb

#endif
