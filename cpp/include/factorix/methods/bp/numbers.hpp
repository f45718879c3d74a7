// An array of floats, of doubles or of Wide numbers, as chosen at run time. Only the kernels are compiled for each.
#pragma once
#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include <factorix/support/memory.hpp>
#include <factorix/support/wide.hpp>

namespace factorix::detail::bp {

/// From the narrowest to the widest.
enum class NumberType : std::uint8_t { float32, float64, wide };

constexpr std::size_t bytes_of(NumberType type) { return sizeof(float) << static_cast<unsigned>(type); }
static_assert(bytes_of(NumberType::wide) == sizeof(Wide));

class Numbers {
public:
    /// They start uninitialised.
    explicit Numbers(NumberType type, std::size_t count = 0) : type_(type) { resize(count); }

    NumberType type() const { return type_; }
    std::size_t size() const { return size_; }
    void resize(std::size_t count) {
        size_ = count;
        words_.resize((count * bytes_of(type_) + sizeof(double) - 1) / sizeof(double));
    }

    /// Where number k is.
    void* at(std::size_t k) const {
        return reinterpret_cast<char*>(const_cast<double*>(words_.data())) + k * bytes_of(type_);
    }

    /// Returns `use(pointer to number k)`, in its own type.
    template <class Use>
    FACTORIX_INLINE auto from(std::size_t k, const Use& use) const {
        if (type_ == NumberType::float64) return use(static_cast<double*>(at(0)) + k);
        if (type_ == NumberType::float32) return use(static_cast<float*>(at(0)) + k);
        return use(static_cast<Wide*>(at(0)) + k);
    }

    /// Number k, which must be finite.
    Wide wide(std::size_t k) const { return type_ == NumberType::wide ? *static_cast<Wide*>(at(k)) : Wide(real(k)); }

    /// The nearest double to number k.
    FACTORIX_INLINE double real(std::size_t k) const {
        return from(k, [](const auto* number) { return static_cast<double>(*number); });
    }

    bool is_zero(std::size_t k) const { return type_ == NumberType::wide ? wide(k).is_zero() : real(k) == 0; }

    /// For a value that is within the range of the type.
    FACTORIX_INLINE void set(std::size_t k, double value) {
        from(k, [&](auto* number) { *number = static_cast<std::remove_pointer_t<decltype(number)>>(value); });
    }

    /// For any other. Returns whether it kept its digits.
    bool narrow(std::size_t k, Wide value) {
        if (type_ == NumberType::wide) {
            *static_cast<Wide*>(at(k)) = value;
            return true;
        }
        const auto nearest = static_cast<double>(value);
        const bool fits = nearest >= least() && nearest <= most();
        set(k, fits ? nearest : 0);
        return fits || value.is_zero();
    }

    /// Makes the `count` numbers from k on all equal to number k.
    void repeat(std::size_t k, std::size_t count) {
        from(k, [&](auto* first) { std::fill_n(first + 1, count - 1, *first); });
    }

    void fill(double value) {
        if (size_ == 0) return;
        set(0, value);
        repeat(0, size_);
    }

    /// Takes the numbers of `other`, which has the same type and size, from `first` on.
    void copy(const Numbers& other, std::size_t first = 0) {
        if (first < size_) std::memcpy(at(first), other.at(first), (size_ - first) * bytes_of(type_));
    }

    /// The normal numbers of a floating-point type lie between these two.
    double least() const { return type_ == NumberType::float32 ? Floats::min() : Doubles::min(); }
    double most() const { return type_ == NumberType::float32 ? Floats::max() : Doubles::max(); }
    double epsilon() const { return type_ == NumberType::float32 ? Floats::epsilon() : Doubles::epsilon(); }

private:
    using Floats = std::numeric_limits<float>;
    using Doubles = std::numeric_limits<double>;

    NumberType type_;
    std::size_t size_ = 0;
    Buffer<double> words_;
};

}  // namespace factorix::detail::bp
