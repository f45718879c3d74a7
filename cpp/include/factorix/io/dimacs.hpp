// DIMACS .cnf: "p cnf VARIABLES CLAUSES", then each clause as signed numbers that a 0 ends. A line that starts with c
// is a comment, except for the model counting competition's "c p weight LITERAL WEIGHT 0". Where a variable has one
// weight w, its other literal weighs 1 - w. The older "w LITERAL WEIGHT" is read too, with Cachet's -1 for no weight.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include <factorix/io/scanner.hpp>
#include <factorix/model/builder.hpp>

namespace factorix::detail {

class DimacsReader {
public:
    DimacsReader(std::string_view text, std::string_view name, const Progress& progress)
        : in_(text, name, syntax, progress) {}

    /// Variable v has the label v, and state 1 is true. The clauses come first, in order, and then the weights.
    Model read() {
        skip_comments();
        if (!in_.accept("p")) in_.expected("the line 'p cnf VARIABLES CLAUSES'");
        if (!in_.accept("cnf")) in_.expected("'cnf' (weighted clauses and projections are not read)");
        const std::uint64_t count = in_.integer("the number of variables");
        constexpr double bytes_a_variable = 64;
        MemoryLimit{}.require(bytes_a_variable * static_cast<double>(count),
                              in_.where(in_.last()) + "this many variables");
        if (count >= no_index) in_.fail<TooLarge>(in_.last(), "there are ", count, " variables; the limit is 2^32");
        std::vector<Var> vars;
        for (Label label = 1; label <= count; ++label) vars.push_back({label, 2});
        ModelBuilder builder{VarSet(std::move(vars))};
        const std::uint64_t promised = in_.integer("the number of clauses");
        const std::size_t header = in_.last();
        std::uint64_t found = 0;
        for (skip_comments(); !in_.at_end() && !in_.sees('%'); skip_comments()) {  // SATLIB ends its files with "% 0"
            read_clause(builder);
            ++found;
        }
        if (found != promised) in_.fail(header, "the header promises ", promised, " clauses, but the file has ", found);
        for (const auto& [v, given] : weights_) add_weights(builder, v, given);
        if (shown_at_ != 0 && shown_.size() != count)
            in_.fail(shown_at_, "'c p show' asks for a projected count, which is not supported");
        return std::move(builder).build();
    }

private:
    static constexpr Syntax syntax{"/", "", '#'};
    static constexpr double absent = -1;

    struct Weights {
        std::array<double, 2> of{absent, absent};
        std::size_t place = 0;
    };

    static std::uint64_t magnitude(std::int64_t literal) {
        return literal < 0 ? 0 - static_cast<std::uint64_t>(literal) : static_cast<std::uint64_t>(literal);
    }

    std::int64_t literal() {
        if (const auto value = to_number<std::int64_t>(in_.word())) return *value;
        in_.seek(in_.last());
        in_.expected("a literal, such as 3 or -3, or the 0 that ends a clause");
    }

    /// Reads `keyword` if it comes next on this line.
    bool accept_here(std::string_view keyword) {
        const std::size_t before = in_.place(), next = in_.next();
        if (in_.text().substr(before, next - before).find_first_of("\r\n") == std::string_view::npos &&
            in_.accept(keyword))
            return true;
        in_.seek(before);
        return false;
    }

    void skip_comments() {
        for (; in_.sees('c') || in_.sees('C') || in_.sees('w'); in_.skip_line()) {
            if (in_.sees('w')) {
                if (!in_.accept("w")) in_.expected("a clause, a weight or a comment");
                read_weight(true);
            } else if (in_.accept("c") && accept_here("p")) {
                if (accept_here("weight")) {
                    read_weight(false);
                } else if (accept_here("show")) {
                    shown_at_ = in_.last();
                    for (std::int64_t v = literal(); v != 0; v = literal()) shown_.insert(magnitude(v));
                }
            }
        }
    }

    void read_weight(bool older) {
        const std::int64_t weighed = literal();
        const std::size_t place = in_.last();
        if (older && accept_here("-1")) return;
        double weight = in_.number(Number::weight);
        if (in_.accept('/')) {
            weight /= in_.number(Number::weight);
        } else {
            in_.seek(place);  // looking for the bar may have left the line
        }
        if (!Model::is_weight(weight)) in_.fail(place, "the weight of literal ", weighed, " is not a finite number");
        Weights& given = weights_[magnitude(weighed)];
        double& slot = given.of[weighed > 0 ? 1 : 0];
        if (slot != absent && slot != weight) in_.fail(place, "literal ", weighed, " has two different weights");
        slot = weight;
        given.place = place;
    }

    Index index_of(const ModelBuilder& builder, std::uint64_t v, std::size_t place) const {
        if (v >= 1 && v <= builder.vars().size()) return static_cast<Index>(v - 1);
        in_.fail(place, "there is no variable ", v, "; the ", builder.vars().size(), " are numbered from 1");
    }

    /// A literal may be repeated. A clause with a literal and its negation always holds, and adds no factor.
    void read_clause(ModelBuilder& builder) {
        std::vector<std::pair<Index, double>> literals;
        for (std::int64_t next = literal(); next != 0; next = literal()) {
            literals.emplace_back(index_of(builder, magnitude(next), in_.last()), next > 0 ? 1 : 0);
            skip_comments();
        }
        std::sort(literals.begin(), literals.end());
        literals.erase(std::unique(literals.begin(), literals.end()), literals.end());
        std::vector<Index> scope;
        std::vector<double> signs;
        for (const auto& [i, sign] : literals) {
            if (!scope.empty() && scope.back() == i) return;
            scope.push_back(i);
            signs.push_back(sign);
        }
        builder.add_factor(scope, builder.add_table(signs, TableKind::clause));
    }

    void add_weights(ModelBuilder& builder, std::uint64_t v, Weights given) const {
        const Index i = index_of(builder, v, given.place);
        for (State s = 0; s < 2; ++s) {
            if (given.of[s] != absent) continue;
            if (given.of[1 - s] > 1)
                in_.fail(given.place, "variable ", v, " has one weight, above 1; give its other literal a weight too");
            given.of[s] = 1 - given.of[1 - s];
        }
        builder.add_dense({&i, 1}, given.of);
    }

    Scanner in_;
    std::map<std::uint64_t, Weights> weights_;
    std::set<std::uint64_t> shown_;
    std::size_t shown_at_ = 0;
};

}  // namespace factorix::detail
