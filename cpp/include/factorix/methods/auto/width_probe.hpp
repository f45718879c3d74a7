// A graph is at least as wide as any piece of it. So a piece of a large grid shows in milliseconds that the junction
// tree is hopeless, where asking the tree would expand every structured factor and order every variable.
#pragma once
#include <cmath>
#include <vector>

#include <factorix/graph/elimination.hpp>
#include <factorix/model/evidence.hpp>

namespace factorix::detail {

/// Whether the unobserved variables around `centre` already need a table of more entries than a machine holds.
inline bool is_hopeless_around(const Model& model, const Findings& findings, Index centre, bool rough,
                               const Progress& progress) {
    const double hopeless_bits = rough ? 35 : 44;
    const Assignment seen = findings.states(model);
    std::vector<Index> members, local(model.num_vars(), no_index);
    Hypergraph piece;
    double area = 0;  // a round piece of a grid needs tables of about sqrt(area / 2) bits
    const auto admit = [&](Index i) {
        local[i] = piece.num_vars();
        members.push_back(i);
        piece.states.push_back(model.states(i));
        area += std::pow(std::log2(model.states(i)), 2);
    };
    while (centre + 1 < model.num_vars() && seen[centre] != unobserved) ++centre;
    admit(centre);
    std::vector<bool> added(model.num_factors());
    for (std::size_t k = 0; k < members.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        for (const Index f : model.factors_of(members[k])) {
            if (added[f] || model.scope(f).size() < 2) continue;
            added[f] = true;
            for (const Index i : model.scope(f)) {
                if (seen[i] == unobserved && local[i] == no_index && area < 2.6 * hopeless_bits * hopeless_bits)
                    admit(i);
                if (local[i] != no_index) piece.scopes.push(local[i]);
            }
            piece.scopes.close();
        }
    }
    if (piece.scopes.total() < 3 * members.size()) return false;  // nearly a tree
    OrderOptions options;
    options.most_work = 0;
    options.rough = rough;
    options.give_up_bits = hopeless_bits;
    return elimination_order(piece, options, progress).given_up;
}

/// Whether the model is pairwise, and its tables cannot simplify it as a network's rows or many zeros might.
inline bool is_plain_field(const Model& model) {
    if (model.is_network()) return false;
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).size() > 2) return false;
    }
    return std::count(model.numbers().begin(), model.numbers().end(), 0.0) * 10 <
           static_cast<std::ptrdiff_t>(model.numbers().size());
}

/// Only for a large, plain field. `rough` is as for `OrderOptions`.
inline bool is_plainly_too_wide(const Model& model, const Findings& findings, Index centre, bool rough,
                                const Progress& progress) {
    return model.num_vars() >= 2000 && is_plain_field(model) &&
           is_hopeless_around(model, findings, centre, rough, progress);
}

}  // namespace factorix::detail
