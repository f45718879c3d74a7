#pragma once
#include <factorix/support/settings.hpp>

namespace factorix {

FACTORIX_API Settings::Settings(std::string_view text) {
    for (const std::string_view item : detail::split_list(text)) {
        const std::size_t equals = item.find('=');
        if (equals == std::string_view::npos) {
            throw InvalidInput(detail::concat("expected key=value among the options, not '", item, "'"));
        }
        set(detail::lower_case(detail::trimmed(item.substr(0, equals))),
            std::string(detail::trimmed(item.substr(equals + 1))));
    }
}

FACTORIX_API void Settings::set(std::string key, std::string value) {
    take(key);
    items_.emplace_back(std::move(key), std::move(value));
}

FACTORIX_API std::optional<std::string> Settings::take(std::string_view key) {
    const auto found = std::find_if(items_.begin(), items_.end(), [&](const Item& i) { return i.first == key; });
    if (found == items_.end()) return std::nullopt;
    std::string value = std::move(found->second);
    items_.erase(found);
    return value;
}

FACTORIX_API bool Settings::has(std::string_view key) const {
    return std::any_of(items_.begin(), items_.end(), [&](const Item& item) { return item.first == key; });
}

FACTORIX_API void Settings::update(const Settings& other) {
    for (const auto& [key, value] : other.items_) set(key, value);
}

FACTORIX_API std::string Settings::text() const {
    std::string out = "[";
    for (const auto& [key, value] : items_) out += detail::concat(out.size() > 1 ? "," : "", key, "=", value);
    return out + "]";
}

FACTORIX_API MethodSpec::MethodSpec(std::string_view text) {
    const std::size_t open = std::min(text.find('['), text.size());
    name = detail::trimmed(text.substr(0, open));
    settings = Settings(text.substr(open));
}

}  // namespace factorix
