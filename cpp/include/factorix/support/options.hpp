// An options struct lists its fields once, in `fields(visit)`, as `visit(name, member, rule, help)`. Range checks,
// option strings, Python keywords and help all follow from that list.
//
// A member is a bool, an integer, a double, a string, a MemoryLimit, an enum (its rule is `one_of` its names, in
// order), or an optional or vector of these. Vectors of 64-bit unsigned integers hold variable labels.
#pragma once
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>
#include <factorix/support/settings.hpp>

namespace factorix {
namespace detail {

/// What values an option may take.
struct Rule {
    double low = -infinity, high = infinity;
    bool low_open = false, high_open = false;
    std::vector<std::string_view> words{};

    bool admits(double x) const { return (low_open ? x > low : x >= low) && (high_open ? x < high : x <= high); }

    FACTORIX_COLD std::string text() const {
        if (!words.empty()) return "one of " + listed(words);
        std::string out = low > -infinity ? concat(low_open ? "above " : "at least ", low) : "";
        if (high < infinity) out += concat(out.empty() ? "" : " and ", high_open ? "below " : "at most ", high);
        return out.empty() ? "a number" : out;
    }
};

inline Rule any_value() { return {}; }
inline Rule at_least(double low) { return {low}; }
inline Rule above(double low) { return {low, infinity, true}; }
inline Rule between(double low, double high) { return {low, high}; }
/// From `low` up to, but without, `high`.
inline Rule half_open(double low, double high) { return {low, high, false, true}; }
inline Rule one_of(std::vector<std::string_view> words) {
    return {-infinity, infinity, false, false, std::move(words)};
}

}  // namespace detail

/// One option, as help and Python see it.
struct OptionInfo {
    std::string name, default_value, help;
    std::vector<std::string> choices;
    bool holds_labels = false;
};

namespace detail {

template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;
template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

[[noreturn]] FACTORIX_COLD inline void reject_option(std::string_view name, std::string_view expected,
                                                     std::string_view given) {
    throw InvalidInput(concat("option '", name, "' must be ", expected, ", not '", given.substr(0, 80), "'"));
}

/// Reads "512MB", "2 GiB" or a plain number of bytes.
FACTORIX_COLD inline double read_bytes(std::string_view name, std::string_view text) {
    const std::string lower = lower_case(text);
    const std::size_t split = std::min(lower.find_first_of("kmgtb"), lower.size());
    const std::string unit = lower.substr(split);
    const std::optional<double> number = to_number<double>(trimmed(text.substr(0, split)));
    if (number && *number > 0) {
        if (unit.empty() || unit == "b") return *number;
        const auto power = static_cast<double>(std::string_view("bkmgt").find(unit[0]));
        if (unit.size() == 1 || unit.substr(1) == "b") return *number * std::pow(1000, power);
        if (unit.substr(1) == "ib") return *number * std::pow(1024, power);
    }
    reject_option(name, "a positive size such as 512MB or 2GB", text);
}

[[gnu::noinline]] inline std::size_t read_word(std::string_view name, std::string_view text, const Rule& rule) {
    const auto found = std::find(rule.words.begin(), rule.words.end(), lower_case(text));
    if (found == rule.words.end()) reject_option(name, rule.text(), text);
    return static_cast<std::size_t>(found - rule.words.begin());
}

template <class T>
void read_option(std::string_view name, std::string_view text, const Rule& rule, T& value) {
    if constexpr (std::is_same_v<T, bool>) {
        value = read_word(name, text, one_of({"0", "1", "false", "true"})) % 2 == 1;
    } else if constexpr (std::is_enum_v<T>) {
        value = static_cast<T>(read_word(name, text, rule));
    } else if constexpr (std::is_integral_v<T>) {
        const double real = to_number<double>(text).value_or(0.5);  // so that 1e4 is a whole number too
        if (!rule.admits(real) && real == std::floor(real)) reject_option(name, rule.text(), text);
        const bool whole = real == std::floor(real) && real >= 0 && real < double(std::numeric_limits<T>::max());
        const std::optional<T> exact = to_number<T>(text);
        if (!exact && !whole) reject_option(name, "a whole number, not negative and not huge", text);
        value = exact ? *exact : static_cast<T>(real);
    } else if constexpr (std::is_floating_point_v<T>) {
        const std::optional<T> number = to_number<T>(text);
        if (!number) reject_option(name, "a number", text);
        value = *number;
    } else if constexpr (std::is_same_v<T, MemoryLimit>) {
        value.bytes = read_bytes(name, text);
    } else if constexpr (is_optional<T>) {
        read_option(name, text, rule, value.emplace());
    } else if constexpr (is_vector<T>) {
        value.clear();
        for (const std::string_view item : split_list(text)) read_option(name, item, rule, value.emplace_back());
    } else {
        value = text;
    }
}

template <class T>
void check_option(std::string_view name, const T& value, const Rule& rule) {
    if constexpr (std::is_same_v<T, MemoryLimit>) {
        check_option(name, value.bytes, at_least(0));
    } else if constexpr (is_optional<T>) {
        if (value) check_option(name, *value, rule);
    } else if constexpr (is_vector<T>) {
        for (const auto& item : value) check_option(name, item, rule);
    } else if constexpr (std::is_arithmetic_v<T>) {
        const auto number = static_cast<double>(value);
        if (!rule.admits(number)) reject_option(name, rule.text(), concat(number));
    }
}

template <class T>
std::string option_text(const T& value, const Rule& rule) {
    if constexpr (std::is_same_v<T, bool>) {
        return value ? "true" : "false";
    } else if constexpr (std::is_enum_v<T>) {
        return std::string(rule.words[static_cast<std::size_t>(value)]);
    } else if constexpr (std::is_same_v<T, MemoryLimit>) {
        return value.bytes > 0 ? concat(value.bytes) : "";
    } else if constexpr (is_optional<T>) {
        return value ? option_text(*value, rule) : "";
    } else if constexpr (is_vector<T>) {
        return "";
    } else {
        return concat(value);
    }
}

/// One line of `fields`, with its type erased, so that each list is compiled once and all share the code below.
struct OptionField {
    const char *name, *help;
    void* value;
    Rule rule;
    void (*check)(const OptionField&);
    /// These two are null in a list that is only checked, which spares a typed engine the code for text.
    void (*read)(const OptionField&, std::string_view text) = nullptr;
    std::string (*text)(const OptionField&) = nullptr;
    bool holds_labels = false;
};

template <bool with_text>
struct OptionFields {
    std::vector<OptionField> list;

    template <class Options>
    explicit OptionFields(Options& options) {
        constexpr std::size_t usual_most = 24;
        list.reserve(usual_most);
        options.fields(*this);
    }

    template <class T>
    [[gnu::noinline]] void operator()(const char* name, T& value, Rule rule, const char* help) {
        const auto check = [](const OptionField& f) { check_option(f.name, *static_cast<T*>(f.value), f.rule); };
        list.push_back({name, help, &value, std::move(rule), check});
        if constexpr (with_text) {
            using Labels = std::vector<std::uint64_t>;
            list.back().read = [](const OptionField& f, std::string_view text) {
                read_option(f.name, text, f.rule, *static_cast<T*>(f.value));
            };
            list.back().text = [](const OptionField& f) { return option_text(*static_cast<T*>(f.value), f.rule); };
            list.back().holds_labels = std::is_same_v<T, Labels> || std::is_same_v<T, std::vector<Labels>>;
        }
    }
};

FACTORIX_COLD inline std::vector<OptionInfo> describe_fields(const std::vector<OptionField>& fields) {
    std::vector<OptionInfo> infos;
    infos.reserve(fields.size());
    for (const OptionField& f : fields)
        infos.push_back({f.name, f.text(f), f.help, {f.rule.words.begin(), f.rule.words.end()}, f.holds_labels});
    return infos;
}

[[gnu::noinline]] inline void read_fields(const std::vector<OptionField>& fields, Settings& settings,
                                          std::string_view owner, const std::vector<std::string>& also_known) {
    for (const OptionField& field : fields) {
        if (const std::optional<std::string> text = settings.take(field.name)) field.read(field, *text);
    }
    if (settings.items().empty()) {
        for (const OptionField& field : fields) field.check(field);
        return;
    }
    std::vector<std::string> known;
    known.reserve(fields.size() + also_known.size());
    for (const OptionField& field : fields) known.emplace_back(field.name);
    const std::string ours = listed(known, 40);
    for (const std::string& spelling : also_known) known.push_back(spelling);
    const std::string& key = settings.items().front().first;
    throw UnknownName(concat(owner, " has no option '", key, "'", suggestion(key, known), "; its options are ", ours));
}

/// Returns `options`, or throws `InvalidInput` for the first that breaks its rule.
template <class Options>
Options checked(Options options) {
    const OptionFields<false> fields(options);
    for (const OptionField& field : fields.list) field.check(field);
    return options;
}

template <class Options>
std::vector<OptionInfo> describe_options() {
    Options defaults;
    return describe_fields(OptionFields<true>(defaults).list);
}

/// The defaults, changed by `settings` and checked. `owner` names the method, and `also_known` further spellings, in
/// the error for an unknown key.
template <class Options>
Options read_options(Settings settings, std::string_view owner, const std::vector<std::string>& also_known = {}) {
    Options options;
    if (!settings.items().empty()) read_fields(OptionFields<true>(options).list, settings, owner, also_known);
    return options;
}

}  // namespace detail
}  // namespace factorix
