// libDAI's alias files: one `ALIAS: method[options]` a line.
#pragma once
#include <map>
#include <set>
#include <string>

#include <factorix/support/settings.hpp>

namespace factorix {

class Aliases {
public:
    Aliases() = default;

    /// Reads the text of a file, which `source` names in errors. A later definition replaces an earlier one.
    explicit Aliases(std::string_view text, std::string_view source = "aliases") {
        for (std::size_t number = 1; !text.empty(); ++number) {
            const std::size_t end = std::min(text.find('\n'), text.size() - 1);
            const std::string_view line = detail::trimmed(text.substr(0, end + 1));
            text.remove_prefix(end + 1);
            if (line.empty() || line[0] == '#') continue;
            try {
                const std::size_t colon = line.find(':');
                if (colon == std::string_view::npos) throw InvalidInput("expected 'ALIAS: method[options]'");
                meanings_.insert_or_assign(std::string(detail::trimmed(line.substr(0, colon))),
                                           MethodSpec(line.substr(colon + 1)));
            } catch (const InvalidInput& error) {
                throw FormatError(detail::concat(source, ":", number, ": ", error.what()));
            }
        }
    }

    /// Replaces the name for as long as it is an alias; options already in hand win. An alias may name the method that
    /// it is called after, and that ends the chain.
    MethodSpec expand(MethodSpec spec) const {
        std::set<std::string> seen;
        for (auto found = meanings_.find(spec.name); found != meanings_.end(); found = meanings_.find(spec.name)) {
            if (!seen.insert(spec.name).second)
                throw InvalidInput("these aliases form a cycle: " + detail::listed(seen));
            MethodSpec meaning = found->second;
            meaning.settings.update(spec.settings);
            spec = std::move(meaning);
            if (spec.name == found->first) break;
        }
        return spec;
    }

    const std::map<std::string, MethodSpec>& meanings() const { return meanings_; }

private:
    std::map<std::string, MethodSpec> meanings_;
};

}  // namespace factorix
