// A borrowed run of values: the part of C++20's std::span that the core needs.
#pragma once
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include <factorix/support/compiler.hpp>

namespace factorix {

template <class T>
class Span {
public:
    Span() = default;
    Span(T* data, std::size_t size) : data_(data), size_(size) {}
    template <class Range, class = std::enable_if_t<std::is_convertible_v<decltype(std::declval<Range&>().data()), T*>>>
    Span(Range&& range) : data_(range.data()), size_(range.size()) {}  // NOLINT(*-forwarding-reference-overload)

    T* data() const { return data_; }
    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    T& operator[](std::size_t i) const { return data_[i]; }
    T& front() const { return data_[0]; }
    T& back() const { return data_[size_ - 1]; }
    std::vector<std::remove_const_t<T>> to_vector() const { return {begin(), end()}; }

private:
    T* data_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace factorix
