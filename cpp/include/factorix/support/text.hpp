// Small pieces for building messages and reading numbers, none of which depends on the locale.
#pragma once
#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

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

template <class... Parts>
std::string concat(const Parts&... parts) {
    std::string out;
    (append(out, parts), ...);
    return out;
}

/// The items with commas between them, cut short after `most`.
template <class Range>
std::string listed(const Range& items, std::size_t most = 20) {
    std::string out;
    std::size_t count = 0;
    for (const auto& item : items) {
        if (count > 0) out += ", ";
        if (count++ == most) return out + "...";
        append(out, item);
    }
    return out;
}

inline std::string lower_case(std::string_view text) {
    std::string out(text);
    for (char& c : out) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return out;
}

inline std::string_view trimmed(std::string_view text) {
    const std::size_t first = text.find_first_not_of(" \t\r\n");
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

/// The number that all of `text` spells, if it does.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
    if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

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
inline std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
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
