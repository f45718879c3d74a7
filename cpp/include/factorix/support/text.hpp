// Small pieces for building messages and reading numbers, none of which depends on the locale.
#pragma once
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <factorix/support/compiler.hpp>

namespace factorix::detail {

/// Appends text as it is, or a number in the shortest form that reads back exactly.
template <class T>
void append(std::string& out, const T& part) {
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, char>) {
        char digits[32];
        out.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr);
    } else {
        out += part;
    }
}

/// A part of a message, with its type erased, so that the hundreds of messages share the code that joins them.
struct MessagePart {
    const void* value;
    void (*append_to)(std::string& out, const void* value);

    template <class T>
    explicit MessagePart(const T& part)
        : value(&part),
          append_to([](std::string& out, const void* held) { append(out, *static_cast<const T*>(held)); }) {}
    explicit MessagePart(const char* part)
        : value(part), append_to([](std::string& out, const void* held) { out += static_cast<const char*>(held); }) {}
};

[[gnu::noinline]] inline std::string join_parts(std::initializer_list<MessagePart> parts) {
    std::string out;
    for (const MessagePart& part : parts) part.append_to(out, part.value);
    return out;
}

template <class... Parts>
FACTORIX_INLINE std::string concat(const Parts&... parts) {
    return join_parts({MessagePart(parts)...});
}

/// The items with commas between them, cut short after `most`.
template <class Range>
[[gnu::noinline]] std::string listed(const Range& items, std::size_t most = 20) {
    std::string out;
    std::size_t count = 0;
    for (const auto& item : items) {
        if (count > 0) out += ", ";
        if (count++ == most) return out + "...";
        append(out, item);
    }
    return out;
}

[[gnu::noinline]] inline std::string lower_case(std::string_view text) {
    std::string out(text);
    for (char& c : out) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return out;
}

inline std::string_view trimmed(std::string_view text) {
    const std::size_t first = text.find_first_not_of(" \t\r\n");
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

/// Reads what std::from_chars reads, for the standard libraries (Apple's among them) in which it takes only integers.
/// strtod does the rounding. It expects the locale's decimal point, so it is given none: 1.25e3 goes to it as 125e1.
inline std::optional<double> read_decimal(std::string_view text) {
    const double sign = text.substr(0, 1) == "-" ? -1 : 1;
    std::string digits = lower_case(text.substr(sign < 0 ? 1 : 0));
    if (digits == "inf" || digits == "infinity") return sign * std::numeric_limits<double>::infinity();
    if (digits == "nan") return std::numeric_limits<double>::quiet_NaN();
    const auto is_whole = [](std::string_view part) {
        return !part.empty() && std::all_of(part.begin(), part.end(), [](char c) { return c >= '0' && c <= '9'; });
    };
    std::int64_t exponent = 0;
    if (const std::size_t e = digits.find('e'); e != std::string::npos) {
        const char first = digits[e + 1];
        const std::string_view power = std::string_view(digits).substr(e + (first == '-' || first == '+' ? 2 : 1));
        if (!is_whole(power)) return std::nullopt;
        constexpr std::int64_t far_out_of_range = std::int64_t{1} << 48;
        for (const char c : power) exponent = std::min(10 * exponent + (c - '0'), far_out_of_range);
        if (first == '-') exponent = -exponent;
        digits.resize(e);
    }
    if (const std::size_t point = digits.find('.'); point != std::string::npos) {
        digits.erase(point, 1);
        exponent -= static_cast<std::int64_t>(digits.size() - point);
    }
    if (!is_whole(digits)) return std::nullopt;
    if (digits.find_first_not_of('0') == std::string::npos) return sign * 0.0;
    digits += 'e';
    append(digits, exponent);
    const double value = std::strtod(digits.c_str(), nullptr);
    if (value == 0 || std::isinf(value)) return std::nullopt;
    return sign * value;
}

/// The integer or the double that all of `text` spells, if it does and the type can hold it.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
    if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

#if !defined(__cpp_lib_to_chars) || defined(_LIBCPP_VERSION)
template <>
inline std::optional<double> to_number<double>(std::string_view text) {
    if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
    return read_decimal(text);
}
#endif

inline std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), std::size_t{0});
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t swapped = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({swapped, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

/// " (did you mean 'x'?)" for the known word nearest to `word`, or nothing when none is near.
FACTORIX_COLD inline std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
    const std::string wanted = lower_case(word.substr(0, 64));
    std::size_t least = wanted.size() / 2 + 2;
    std::string hint;
    for (const std::string& candidate : known) {
        const std::size_t distance = edit_distance(wanted, lower_case(candidate));
        if (distance >= least) continue;
        least = distance;
        hint = concat(" (did you mean '", candidate, "'?)");
    }
    return hint;
}

}  // namespace factorix::detail
