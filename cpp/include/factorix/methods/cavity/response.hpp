// How BP's fixed point moves when the model is pushed:  ln f_I += e g_I(x_I)  and  ln psi_i += e h_i(x_i).
// With u for the derivative of a log message with respect to e, and t_i = h_i + sum_I u_{I->i},
//     u_{I->i}(x_i) = E[ g_I + sum_{j in I, j != i} (t_j - u_{I->j}) | x_i ]    under b_I
//     db_i = b_i (t_i - mean)          db_I = b_I (g_I + sum_j (t_j - u_{I->j}) - mean).
// Only beliefs appear, and nothing is divided by a table, so zeros are safe. A constant in u changes nothing, so each
// variable has a coordinate for each possible state but its likeliest: one for a binary variable, none if observed.
// M. Welling and Y. W. Teh, "Linear response algorithms for approximate inference", Neural Computation 16, 2004.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/infer/conditions.hpp>
#include <factorix/support/effort.hpp>

namespace factorix::detail {

struct ResponseOptions {
    double tol = 1e-9;
    std::size_t max_iter = 1000;
    double damping = 0;
    bool parallel = false;  ///< Whether a sweep reads only the sweep before.
};

/// The beliefs of all factors, laid out like the numbers of `model`, whose factors own their tables. Empty if the
/// method lacks one.
inline Buffer<double> own_factor_beliefs(const Model& model, const Beliefs& beliefs, const Progress& progress) {
    Buffer<double> tables(model.numbers().size());
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (!beliefs.factor_belief(f, &tables[model.table_offset(f)], progress)) return {};
    }
    return tables;
}

class LinearResponse {
public:
    /// Borrows the model, whose factors own their tables, and the beliefs of its variables and factors.
    LinearResponse(const Model& model, const double* marginals, const double* factor_beliefs, const Progress& progress)
        : model_(model), marginals_(marginals), factor_beliefs_(factor_beliefs) {
        first_coordinate_.reserve(model.num_vars() + 1);
        for (Index i = 0; i < model.num_vars(); ++i) {
            const double* belief = marginals + model.state_offset(i);
            likeliest_.push_back(best_state({belief, model.states(i)}));
            first_coordinate_.push_back(static_cast<Index>(state_of_.size()));
            for (State s = 0; s < model.states(i); ++s) {
                if (s != likeliest_[i] && belief[s] > 0) state_of_.push_back(s);
            }
        }
        first_coordinate_.push_back(static_cast<Index>(state_of_.size()));
        first_message_.reserve(model.first_edge(model.num_factors()));
        for (Index f = 0; f < model.num_factors(); ++f) {
            for (const Index i : model.scope(f)) {
                first_message_.push_back(static_cast<Index>(num_messages_));
                num_messages_ += coordinates(i);
            }
        }
        rows_.reserve(num_messages_);
        terms_.reserve(num_messages_);
        Effort effort("the linear response", progress);
        for (Index f = 0; f < model.num_factors(); ++f) {
            linearise(f);
            effort.spend(model.scope(f).size() * (Effort::item + model.table_length(f)));
        }
    }

    /// Finds the response to h, laid out like marginals, and g, laid out like the tables; either may be null.
    /// Returns false if the series does not converge, even damped.
    bool solve(const double* h, const double* g, const ResponseOptions& options, const Progress& progress) {
        g_ = g;
        sources_.assign(num_messages_, 0.0);
        for (Index f = 0; g != nullptr && f < model_.num_factors(); ++f) push_factor(f);
        return iterate(h, options, options.damping, progress) ||
               (options.damping < 0.5 && !progress.out_of_time() && iterate(h, options, 0.5, progress));
    }

    /// Writes db_i.
    void variable_change(Index i, double* out) const {
        std::fill_n(out, model_.states(i), 0.0);
        for (Index c = first_coordinate_[i]; c < first_coordinate_[i + 1]; ++c) out[state_of_[c]] = totals_[c];
        centre(marginals_ + model_.state_offset(i), {out, model_.states(i)});
    }

    /// Writes db_I.
    void factor_change(Index f, double* out) const {
        const std::size_t start = model_.table_offset(f), size = model_.table_length(f);
        for (std::size_t at = 0; at < size; ++at) out[at] = g_ != nullptr ? g_[start + at] : 0;
        Index edge = model_.first_edge(f);
        for (const Index i : model_.scope(f)) {
            const AxisView axis(model_, f, i);
            const double* message = messages_.data() + first_message_[edge++];
            for (Index c = first_coordinate_[i]; c < first_coordinate_[i + 1]; ++c) {
                const double incoming = totals_[c] - *message++;
                axis.each_row([&](std::size_t first) { out[first + state_of_[c] * axis.stride] += incoming; });
            }
        }
        centre(factor_beliefs_ + start, {out, size});
    }

private:
    /// One coordinate of one message. Its terms end at `end`, and start where the row before ends.
    struct Row {
        Index message, coordinate;
        std::size_t end;
        double belief;  ///< Weighs the change, so that a state that BP is driving to 0 holds nothing up.
    };
    struct Term {
        Index message, coordinate;
        double weight;
    };

    Index coordinates(Index i) const { return first_coordinate_[i + 1] - first_coordinate_[i]; }

    static void centre(const double* belief, Span<double> values) {
        double mean = 0;
        for (std::size_t at = 0; at < values.size(); ++at) mean += belief[at] * values[at];
        for (std::size_t at = 0; at < values.size(); ++at) values[at] = belief[at] * (values[at] - mean);
    }

    /// Adds `sign` times b_I(x_j | axis a in state s), for each other variable j of the factor, to `conditionals_`.
    void add_conditionals(Index f, const AxisView& axis, State s, double sign) {
        const Span<const Index> scope = model_.scope(f);
        const double* belief = factor_beliefs_ + model_.table_offset(f) + s * axis.stride;
        double total = 0;
        axis.each_row([&](std::size_t at) { total += belief[at]; });
        axis.each_row([&](std::size_t at) {
            if (belief[at] == 0) return;
            const double share = sign * (belief[at] / total);
            double* first = conditionals_.data();
            for (const Index j : scope) {
                first[at % model_.states(j)] += share;
                at /= model_.states(j);
                first += model_.states(j);
            }
        });
    }

    /// `linearise` for the messages from a pair to its axis a. Most factors are pairs, and need no table of
    /// conditionals.
    void linearise_pair(Index f, Index a) {
        const Index i = model_.scope(f)[a], j = model_.scope(f)[1 - a];
        const Index* first_message = &first_message_[model_.first_edge(f)];
        const std::size_t stride = a == 0 ? 1 : model_.states(j), step = a == 0 ? model_.states(i) : 1;
        const auto conditional = [&, table = factor_beliefs_ + model_.table_offset(f)](State s) {
            const double* row = table + s * stride;
            double total = 0;
            for (State t = 0; t < model_.states(j); ++t) total += row[t * step];
            return [=](State t) { return total > 0 ? row[t * step] / total : 0; };
        };
        const auto base = conditional(likeliest_[i]);
        for (Index k = 0, own = first_coordinate_[i]; k < coordinates(i); ++k, ++own) {
            const auto given = conditional(state_of_[own]);
            for (Index l = 0, other = first_coordinate_[j]; l < coordinates(j); ++l, ++other)
                terms_.push_back({first_message[1 - a] + l, other, given(state_of_[other]) - base(state_of_[other])});
            rows_.push_back(
                {first_message[a] + k, own, terms_.size(), marginals_[model_.state_offset(i) + state_of_[own]]});
        }
    }

    void linearise(Index f) {
        const Span<const Index> scope = model_.scope(f);
        if (std::count_if(scope.begin(), scope.end(), [&](Index i) { return coordinates(i) > 0; }) < 2) return;
        if (scope.size() == 2) {
            linearise_pair(f, 0);
            return linearise_pair(f, 1);
        }
        const Index* first_message = &first_message_[model_.first_edge(f)];
        std::size_t states = 0;
        for (const Index i : scope) states += model_.states(i);
        for (std::size_t a = 0; a < scope.size(); ++a) {
            const AxisView axis(model_, f, scope[a]);
            for (Index k = 0; k < coordinates(scope[a]); ++k) {
                const Index coordinate = first_coordinate_[scope[a]] + k;
                conditionals_.assign(states, 0.0);
                add_conditionals(f, axis, state_of_[coordinate], 1);
                add_conditionals(f, axis, likeliest_[scope[a]], -1);
                const double* difference = conditionals_.data();
                for (std::size_t b = 0; b < scope.size(); difference += model_.states(scope[b++])) {
                    for (Index l = 0; b != a && l < coordinates(scope[b]); ++l) {
                        const Index other = first_coordinate_[scope[b]] + l;
                        terms_.push_back({first_message[b] + l, other, difference[state_of_[other]]});
                    }
                }
                const double belief = marginals_[model_.state_offset(scope[a]) + state_of_[coordinate]];
                rows_.push_back({first_message[a] + k, coordinate, terms_.size(), belief});
            }
        }
    }

    /// Sets the source of each of the factor's messages to E[g_I | x_i], less its value at the likeliest state.
    void push_factor(Index f) {
        const std::size_t start = model_.table_offset(f);
        Index edge = model_.first_edge(f);
        for (const Index i : model_.scope(f)) {
            double* source = sources_.data() + first_message_[edge++];
            if (coordinates(i) == 0) continue;
            const AxisView axis(model_, f, i);
            const auto expectation = [&](State s) {
                const double *belief = factor_beliefs_ + start + s * axis.stride, *push = g_ + start + s * axis.stride;
                if (axis.size == axis.states) return *push;
                double total = 0, sum = 0;
                axis.each_row([&](std::size_t at) {
                    total += belief[at];
                    sum += belief[at] * push[at];
                });
                return total > 0 ? sum / total : 0;
            };
            const double base = expectation(likeliest_[i]);
            for (Index c = first_coordinate_[i]; c < first_coordinate_[i + 1]; ++c) {
                *source++ = expectation(state_of_[c]) - base;
            }
        }
    }

    void start(const double* h) {
        messages_ = sources_;
        totals_.assign(state_of_.size(), 0.0);
        for (Index i = 0; h != nullptr && i < model_.num_vars(); ++i) {
            const double* push = h + model_.state_offset(i);
            for (Index c = first_coordinate_[i]; c < first_coordinate_[i + 1]; ++c) {
                totals_[c] = push[state_of_[c]] - push[likeliest_[i]];
            }
        }
        const double* source = sources_.data();
        for (Index f = 0; g_ != nullptr && f < model_.num_factors(); ++f) {
            for (const Index i : model_.scope(f)) {
                for (Index c = first_coordinate_[i]; c < first_coordinate_[i + 1]; ++c) totals_[c] += *source++;
            }
        }
    }

    bool iterate(const double* h, const ResponseOptions& options, double damping, const Progress& progress) {
        constexpr double diverged = 1e12;  // rounding would swamp any later convergence
        start(h);
        std::vector<double> old_totals, old_messages;
        for (std::size_t sweep = 0; sweep < options.max_iter; ++sweep) {
            if (options.parallel) {
                old_totals = totals_;
                old_messages = messages_;
            }
            const double* totals = options.parallel ? old_totals.data() : totals_.data();
            const double* messages = options.parallel ? old_messages.data() : messages_.data();
            double largest = 0;
            const Term* term = terms_.data();
            for (const Row& row : rows_) {
                double change = sources_[row.message] - messages[row.message];
                for (const Term* end = terms_.data() + row.end; term != end; ++term) {
                    change += term->weight * (totals[term->coordinate] - messages[term->message]);
                }
                const double felt = std::abs(change) * row.belief;
                if (!(felt < diverged)) return false;
                largest = std::max(largest, felt);
                change *= 1 - damping;
                messages_[row.message] += change;
                totals_[row.coordinate] += change;
            }
            if (largest <= options.tol) return true;
            progress.check();
            if (progress.out_of_time()) break;
        }
        return false;
    }

    const Model& model_;
    const double *marginals_, *factor_beliefs_, *g_ = nullptr;
    std::vector<State> likeliest_, state_of_;
    std::vector<Index> first_coordinate_, first_message_;
    std::size_t num_messages_ = 0;
    std::vector<Row> rows_;
    std::vector<Term> terms_;
    std::vector<double> conditionals_, sources_, messages_, totals_;
};

}  // namespace factorix::detail
