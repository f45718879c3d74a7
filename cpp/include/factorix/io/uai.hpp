// The formats of the UAI inference competitions: models, evidence and marginal-MAP queries.
// A model is MARKOV or BAYES; the number of variables; their state counts; the number of factors; each scope; and each
// table, with the last variable of its scope fastest. Variables are numbered from 0, and line breaks mean nothing.
#pragma once
#include <string>
#include <unordered_map>
#include <vector>

#include <factorix/io/uai_dialect.hpp>
#include <factorix/io/writing.hpp>
#include <factorix/model/evidence.hpp>

namespace factorix::detail {

/// Passes the lines that start with the word "c", which are comments, and returns `in`.
inline Scanner& past_comments(Scanner& in) {
    while (in.sees('c') && in.accept("c")) in.skip_line();
    return in;
}

inline Index read_uai_variable(Scanner& in, std::size_t num_vars) {
    const std::uint64_t i = past_comments(in).integer("a variable's number");
    if (i >= num_vars) in.fail(in.last(), "there is no variable ", i, "; the ", num_vars, " are numbered from 0");
    return static_cast<Index>(i);
}

struct UaiScopes {
    std::vector<Index> members;
    std::vector<std::size_t> begin{0}, table_sizes;
    std::size_t total_size = 0;
};

inline UaiScopes read_uai_scopes(Scanner& in, const VarSet& vars) {
    UaiScopes scopes;
    const std::size_t count = past_comments(in).count("the number of factors");
    std::vector<std::size_t> seen_in(vars.size(), count);
    for (std::size_t f = 0; f < count; ++f) {
        const std::size_t arity = past_comments(in).count("the number of variables in a factor");
        double size = 1;
        for (std::size_t a = 0; a < arity; ++a) {
            const Index i = read_uai_variable(in, vars.size());
            if (std::exchange(seen_in[i], f) == f) in.fail(in.last(), "variable ", i, " appears twice in factor ", f);
            scopes.members.push_back(i);
            size *= vars[i].states;
        }
        if (size > static_cast<double>(max_table_entries)) {
            in.fail<TooLarge>(in.last(), "factor ", f, " would have ", size, " entries; the limit is 2^40");
        }
        scopes.begin.push_back(scopes.members.size());
        scopes.table_sizes.push_back(static_cast<std::size_t>(size));
        scopes.total_size = std::min(scopes.total_size + scopes.table_sizes.back(), in.most_tokens());
    }
    return scopes;
}

/// Reads `cases` evidence cases, which must end the file.
inline std::vector<Evidence> read_uai_cases(Scanner in, const Topology& model, std::size_t cases) {
    std::vector<Evidence> found;
    for (std::size_t k = 0; k < cases; ++k) {
        Evidence& evidence = found.emplace_back();
        const std::size_t count = past_comments(in).count("the number of observed variables");
        std::unordered_map<Index, std::uint64_t> seen;
        for (std::size_t n = 0; n < count; ++n) {
            const Index i = read_uai_variable(in, model.num_vars());
            const std::uint64_t state = past_comments(in).integer("a state");
            if (state >= model.states(i)) {
                in.fail(in.last(), "variable ", i, " has no state ", state, "; its ", model.states(i),
                        " are numbered from 0");
            }
            if (seen.emplace(i, state).first->second != state) {
                in.fail(in.last(), "variable ", i, " is observed in two different states");
            }
            evidence.observe(model.var(i), static_cast<State>(state));
        }
    }
    if (!past_comments(in).at_end()) in.expected("the end of the evidence");
    return found;
}

/// Whether the first line has a lone number and the second an odd count of them, as when several cases are listed.
inline bool laid_out_as_cases(Scanner in) {
    std::size_t on_line[2] = {0, 0}, line = 0;
    for (std::size_t previous = past_comments(in).next(); !past_comments(in).at_end(); in.word()) {
        if (in.text().substr(previous, in.last() - previous).find_first_of("\r\n") != std::string_view::npos) ++line;
        if (line == 2) break;
        ++on_line[line];
        previous = in.last();
    }
    return on_line[0] == 1 && on_line[1] % 2 == 1;
}

inline Model uai_model(std::string_view text, std::string_view name, const Progress& progress) {
    Scanner in(text, name, plain_syntax, progress);
    const bool is_network = past_comments(in).accept("bayes");
    if (!is_network && !in.accept("markov")) in.expected("MARKOV or BAYES");
    std::vector<Var> vars(past_comments(in).count("the number of variables"));
    for (std::size_t i = 0; i < vars.size(); ++i) vars[i] = {i, past_comments(in).state_count()};
    const auto here = [&] { return in.where(in.last()); };
    ModelBuilder builder = located(here, [&] { return ModelBuilder(VarSet(std::move(vars))); });

    UaiScopes scopes = read_uai_scopes(in, builder.vars());
    UaiDialect dialect(in.text());
    const bool like_agrum = dialect.has_agrum_comments(scopes.table_sizes.size());
    const bool parents_reversed = like_agrum && dialect.has_agrum_blanks(), scopes_unordered = dialect.is_agrum_field();
    builder.reserve(scopes.table_sizes.size(), scopes.members.size(), scopes.total_size);
    std::vector<double> table;
    for (std::size_t f = 0; f < scopes.table_sizes.size(); ++f) {
        const std::size_t size = past_comments(in).count("the length of a table");
        if (size != scopes.table_sizes[f]) {
            in.fail(in.last(), "the scope of factor ", f, " needs ", scopes.table_sizes[f], " entries, not ", size);
        }
        table.resize(size);
        for (double& entry : table) entry = past_comments(in).number(Number::weight);
        const Span<Index> scope(scopes.members.data() + scopes.begin[f], scopes.begin[f + 1] - scopes.begin[f]);
        if (scopes_unordered && scope.size() > 1) {
            in.fail(0, "pyAgrum wrote this file, whose tables are not in the order of their scopes; ",
                    "use fx.from_pyagrum, or delete the comment on line 2 to read it as the format says");
        }
        if (like_agrum && !parents_reversed && scope.size() > 2) {
            in.fail(0, "this may be an edited file of pyAgrum's, which has the first parent faster than the last, ",
                    "against the format. For pyAgrum's order, save it again there or use fx.from_pyagrum; ",
                    "for the format's, delete the comments after the scopes");
        }
        if (parents_reversed && !scope.empty()) std::reverse(scope.begin(), scope.end() - 1);
        if (is_network && !scope.empty()) dialect.add(table, builder.vars()[scope.back()].states);
        builder.add_dense(scope, table, ModelBuilder::Fastest::last);
    }
    if (!past_comments(in).at_end()) in.expected("the end of the file after the last table");
    if (dialect.is_pgmpy_network()) {
        in.fail(0, "the child changes slowest, as pgmpy writes it, which leaves the parents' order unknown; ",
                "save it as BIF, or use fx.from_pgmpy; to read it as the format says, change BAYES to MARKOV");
    }
    return std::move(builder).build();
}

inline std::string uai_text(const Model& given, const Progress& progress) {
    const Model model = in_floats(given, "a .uai file, unlike .factorix,");
    Writer write(progress);
    write(model.is_network() ? "BAYES\n" : "MARKOV\n", model.num_vars(), '\n');
    for (Index i = 0; i < model.num_vars(); ++i) write(i == 0 ? "" : " ", model.states(i));
    write('\n', model.num_factors(), '\n');
    for (Index f = 0; f < model.num_factors(); ++f) {
        write(model.scope(f).size());
        for (const Index i : model.given_scope(f)) write(' ', i);
        write('\n');
    }
    for (Index f = 0; f < model.num_factors(); ++f) {
        write('\n', table_size(model.vars_at(model.scope(f))), '\n');
        write_rows(write, model, f, " ");
    }
    return std::move(write).text();
}

/// The cases of a .evid file, of which there is at least one. The file is either one case (a count, then pairs of
/// variable and state) or a count of cases and then each. Where both readings fit, the layout of its lines decides.
inline std::vector<Evidence> uai_evidence(std::string_view text, const Topology& model, std::string_view name) {
    Scanner in(text, name, plain_syntax);
    if (past_comments(in).at_end()) return {Evidence{}};
    const auto read = [&](bool several) {
        Scanner rest = in;
        const std::size_t cases = several ? rest.count("the number of cases") : 1;
        std::vector<Evidence> found = read_uai_cases(rest, model, cases);
        if (found.empty()) found.emplace_back();
        return found;
    };
    const bool several = laid_out_as_cases(in);
    try {
        return read(several);
    } catch (const FormatError& likelier) {
        try {
            return read(!several);
        } catch (const FormatError&) {
            throw FormatError(likelier);
        }
    }
}

inline std::vector<Var> uai_query(std::string_view text, const Topology& model, std::string_view name) {
    Scanner in(text, name, plain_syntax);
    std::vector<Var> query(past_comments(in).count("the number of query variables"));
    std::vector<bool> seen(model.num_vars(), false);
    for (Var& var : query) {
        const Index i = read_uai_variable(in, model.num_vars());
        if (seen[i]) in.fail(in.last(), "variable ", i, " is listed twice");
        seen[i] = true;
        var = model.var(i);
    }
    if (!past_comments(in).at_end()) in.expected("the end of the query");
    return query;
}

inline std::string uai_evidence_text(const Evidence& evidence, const Topology& model) {
    if (!evidence.likelihoods.empty()) throw InvalidInput("a .evid file cannot hold soft evidence");
    const Findings findings = resolve(evidence, model);
    std::string text = concat(findings.observed.size());
    for (const auto& [i, state] : findings.observed) text += concat(' ', i, ' ', state);
    return text + '\n';
}

}  // namespace factorix::detail
