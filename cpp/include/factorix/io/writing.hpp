// What the writers share: tables in a file's order, numbers that read back exactly, and names that a format can hold.
#pragma once
#include <string>
#include <unordered_set>
#include <vector>

#include <factorix/io/draft_node.hpp>
#include <factorix/model/builder.hpp>
#include <factorix/model/network.hpp>
#include <factorix/model/transforms/in_floats.hpp>

namespace factorix::detail {

/// The text of a file as it grows.
class Writer {
public:
    explicit Writer(Progress progress) : progress_(std::move(progress)) {}

    template <class... Parts>
    void operator()(const Parts&... parts) {
        (append(text_, parts), ...);
        if (text_.size() >= next_check_) check();
    }

    void join(const std::vector<std::string>& words, std::string_view between) {
        std::string_view gap;
        for (const std::string& word : words) (*this)(std::exchange(gap, between), word);
    }

    void join(Span<const double> numbers, std::string_view between) {
        std::string_view gap;
        for (const double x : numbers) {
            for (const char c : std::exchange(gap, between)) text_ += c;
            if (!append_short(x)) append(text_, x);
            if (text_.size() >= next_check_) check();
        }
    }

    void repeat(char mark, std::size_t times) { text_.append(times, mark); }

    std::string text() && { return std::move(text_); }

private:
    /// Most probabilities were typed with few decimals. This spells those as `append` would, in a third of the time.
    bool append_short(double x) {
        constexpr std::uint32_t scale = 1'000'000'000;
        constexpr double least = 0.001;  // below it an exponent may be shorter
        if (!(x >= least ? x < 1 : x == 0 && !std::signbit(x))) return false;
        auto rest = static_cast<std::uint64_t>(x * scale + 0.5);  // NOLINT(bugprone-incorrect-roundings): checked
        if (static_cast<double>(rest) / scale != x) return false;
        text_ += '0';
        if (rest != 0) text_ += '.';
        for (; rest != 0; rest %= scale) {
            rest *= 10;
            text_ += static_cast<char>('0' + rest / scale);
        }
        return true;
    }

    void check() {
        next_check_ = text_.size() + bytes_between_reports;
        progress_.report("bytes written", static_cast<double>(text_.size()));
        MemoryLimit{}.require(2 * static_cast<double>(text_.size()), "the text of the file");
    }

    Progress progress_;
    std::string text_;
    std::size_t next_check_ = bytes_between_reports;
};

/// Every entry of factor f, along its given scope. A structured factor is expanded, or refused if it is too large.
inline Buffer<double> entries_of(const Model& model, Index f, ModelBuilder::Fastest fastest) {
    const std::vector<Var> stored = model.vars_at(model.scope(f));
    std::vector<Var> wanted = model.vars_at(model.given_scope(f));
    if (fastest == ModelBuilder::Fastest::last) std::reverse(wanted.begin(), wanted.end());
    const double* from = model.table(f).data();
    Buffer<double> expanded;
    if (model.kind(f) != TableKind::dense) {
        // Two copies of each entry, and up to 24 characters of text.
        if (const double bytes = 40 * joint_states(stored); !MemoryLimit{}.allows(bytes)) {
            throw TooLarge(concat("this format needs the full table of the ", kind_name(model.kind(f)), " factor ", f,
                                  ", which would take ", format_bytes(bytes), "; .factorix keeps its form"));
        }
        expanded.resize(table_size(stored));
        if (model.fits_floats(f)) {
            expand_table(model.kind(f), model.table(f), stored, expanded.data());
        } else {
            model.log_table(f, expanded.data());
            for (double& entry : expanded) {
                if (entry > -infinity && std::abs(entry) > log_reach) {
                    throw InvalidInput(concat(model.describe(f), " has an entry of exp(", entry,
                                              "), which is beyond the range of floats; only .factorix can hold it"));
                }
                entry = std::exp(entry);
            }
        }
        from = expanded.data();
    }
    Buffer<double> entries(table_size(stored));
    rearrange(from, stored, entries.data(), wanted);
    return entries;
}

/// Writes factor f with the last of its given scope fastest, a line for each run of that variable.
inline void write_rows(Writer& write, const Model& model, Index f, std::string_view indent) {
    const Buffer<double> entries = entries_of(model, f, ModelBuilder::Fastest::last);
    const std::size_t width = model.scope(f).empty() ? 1 : model.states(model.given_scope(f).back());
    for (std::size_t at = 0; at < entries.size(); at += width) {
        write(indent);
        write.join(Span<const double>(&entries[at], width), " ");
        write('\n');
    }
}

inline std::string in_quotes(std::string_view text) {
    std::string out = "\"";
    for (const char c : text) {
        if (c == '"' || c == '\\') out += '\\';
        out += c;
    }
    return out + '"';
}

/// A distinct identifier (an ASCII letter, then letters, digits and underscores) for each of the distinct `names`.
/// A name that is one already keeps it, unless it is `reserved` or over `longest`.
inline std::vector<std::string> identifiers(const std::vector<std::string>& names,
                                            const std::vector<std::string>& reserved = {},
                                            std::size_t longest = std::string::npos) {
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    const auto is_foreign = [&](char c) { return !is_letter(c) && (c < '0' || c > '9') && c != '_'; };
    std::unordered_set<std::string> taken;  // filled only once some name has to change
    std::vector<std::string> ids = names;
    for (std::size_t k = 0; k < ids.size(); ++k) {
        std::string& id = ids[k];
        std::replace_if(id.begin(), id.end(), is_foreign, '_');
        if (id.empty() || !is_letter(id[0])) id.insert(0, "x");
        id.resize(std::min(id.size(), longest));
        if (id == names[k] && std::find(reserved.begin(), reserved.end(), id) == reserved.end()) continue;
        if (taken.empty()) {
            taken.insert(names.begin(), names.end());
            taken.insert(reserved.begin(), reserved.end());
        }
        const std::string stem = id;
        for (std::size_t n = k; !taken.insert(id).second; n += ids.size()) {
            const std::string ending = concat('_', n);
            id = stem.substr(0, longest - ending.size()) + ending;
        }
    }
    return ids;
}

/// The name of every variable and state, numbers standing in for missing ones. Throws if two would read back as one.
inline Names spelt_names(const Topology& model) {
    Names names;
    names.states.resize(model.num_vars());
    for (Index i = 0; i < model.num_vars(); ++i) {
        names.variables.push_back(model.name(i));
        if (model.name(i).empty()) throw InvalidInput(concat("the name of variable ", model.var(i).label, " is empty"));
        for (State s = 0; s < model.states(i); ++s) names.states[i].push_back(model.state_name(i, s));
        if (const std::string* twin = first_repeat(names.states[i])) {
            throw InvalidInput(
                concat("two states of ", excerpt(model.name(i)), " would both be written as ", excerpt(*twin)));
        }
    }
    if (const std::string* twin = first_repeat(names.variables)) {
        throw InvalidInput(concat("two variables would both be written as ", excerpt(*twin)));
    }
    return names;
}

/// The factor that would be each variable's conditional table. A variable in just one factor must be its child, so
/// peeling off such leaves finds the only assignment that there can be. Empty if there is none.
inline std::vector<Index> own_factors(const Topology& model) {
    if (model.num_factors() != model.num_vars()) return {};
    std::vector<Index> own(model.num_vars(), no_index), leaves;
    std::vector<std::size_t> degree(model.num_vars());
    std::vector<bool> used(model.num_factors(), false);
    for (Index i = 0; i < model.num_vars(); ++i) {
        degree[i] = model.factors_of(i).size();
        if (degree[i] == 1) leaves.push_back(i);
    }
    for (std::size_t k = 0; k < leaves.size(); ++k) {
        const Span<const Index> factors = model.factors_of(leaves[k]);
        const Index* f = std::find_if(factors.begin(), factors.end(), [&](Index g) { return !used[g]; });
        if (f == factors.end()) return {};
        own[leaves[k]] = *f;
        used[*f] = true;
        for (const Index i : model.scope(*f)) {
            if (--degree[i] == 1) leaves.push_back(i);
        }
    }
    return leaves.size() == own.size() ? own : std::vector<Index>{};
}

/// The model as a Bayesian network, for the formats that hold nothing else. A plain factor graph, such as one from a
/// UAI or .fg file, qualifies if its factors are the conditional tables of some network.
inline Model network_to_write(const Model& given) {
    if (given.is_network()) return as_network(given, given.names());  // a write may have spoilt a row
    const Model model = in_floats(given, "this format, unlike .factorix,");
    const auto refuse = [](std::string_view why) {
        return InvalidInput(concat("this format holds only Bayesian networks, and the model is not one: ", why,
                                   "; save it as .factorix, .uai or .fg"));
    };
    const std::vector<Index> own = own_factors(model);
    if (own.size() != model.num_vars() || own.size() != model.num_factors()) {
        throw refuse("its factors are not one table for each variable given its parents");
    }
    ModelBuilder builder(model.vars());
    for (Index i = 0; i < model.num_vars(); ++i) {
        std::vector<Index> family = model.given_scope(own[i]).to_vector();
        std::stable_partition(family.begin(), family.end(), [&](Index j) { return j != i; });
        const Factor factor = model.factor(own[i]).dense();
        std::vector<Index> stored = family;
        std::sort(stored.begin(), stored.end());
        builder.add_factor(stored, builder.add_table(factor.flat()), family);
    }
    try {
        return as_network(std::move(builder).build(), model.names());
    } catch (const InvalidInput& error) {
        throw refuse(error.what());
    }
}

}  // namespace factorix::detail
