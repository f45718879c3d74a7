// Options as text: `name[key=value,key=[nested,list]]`. Python keywords and the command line arrive in this form too.
#pragma once
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <factorix/support/error.hpp>
#include <factorix/support/text.hpp>

namespace factorix {
namespace detail {

/// The items of `[a,b,[c,d]]`, whose outer brackets may be left out.
inline std::vector<std::string_view> split_list(std::string_view text) {
    constexpr int most_depth = 16;
    text = trimmed(text);
    const bool bracketed = text.size() >= 2 && text.front() == '[' && text.back() == ']';
    const std::string_view inner = bracketed ? text.substr(1, text.size() - 2) : text;
    std::vector<std::string_view> items;
    int depth = 0;
    for (std::size_t i = 0, start = 0; i <= inner.size() && depth >= 0; ++i) {
        const char c = i < inner.size() ? inner[i] : ',';
        depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
        if (depth > most_depth) throw InvalidInput(concat("options nest more than ", most_depth, " brackets deep"));
        if (c != ',' || depth != 0) continue;
        const std::string_view item = trimmed(inner.substr(start, i - start));
        if (!item.empty()) items.push_back(item);
        start = i + 1;
    }
    if (depth != 0) throw InvalidInput(concat("unbalanced brackets in '", text.substr(0, 200), "'"));
    return items;
}

}  // namespace detail

/// Keys with their values as text. Setting a key again replaces its value.
class Settings {
public:
    using Item = std::pair<std::string, std::string>;

    Settings() = default;

    /// Reads `[key=value,...]`.
    FACTORIX_API explicit Settings(std::string_view text);

    FACTORIX_API void set(std::string key, std::string value);

    /// Removes a key, and returns its value if it was there.
    FACTORIX_API std::optional<std::string> take(std::string_view key);

    FACTORIX_API bool has(std::string_view key) const;

    /// Takes over every item of `other`, which wins where both have a key.
    FACTORIX_API void update(const Settings& other);

    const std::vector<Item>& items() const { return items_; }

    FACTORIX_API std::string text() const;

private:
    std::vector<Item> items_;
};

/// A method's name with its settings, such as `bp[damping=0.2]`.
struct MethodSpec {
    std::string name;
    Settings settings;

    FACTORIX_API MethodSpec(std::string_view text);
    MethodSpec(const char* text) : MethodSpec(std::string_view(text)) {}
    MethodSpec(const std::string& text) : MethodSpec(std::string_view(text)) {}

    std::string text() const { return name + settings.text(); }
};

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/support/settings.ipp>
#endif
