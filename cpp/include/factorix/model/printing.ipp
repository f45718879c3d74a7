#pragma once
#include <factorix/model/printing.hpp>

namespace factorix {

FACTORIX_API std::ostream& operator<<(std::ostream& out, Var var) { return out << 'x' << var.label; }

FACTORIX_API std::ostream& operator<<(std::ostream& out, const Factor& factor) {
    constexpr int most_lines = 32;
    const std::vector<Var> reversed(factor.vars().rbegin(), factor.vars().rend());
    for (const Var var : factor.vars()) out << var << '\t';
    out << "value";
    Assignment x(reversed.size());
    for (int line = 0; line < most_lines; ++line) {
        const Assignment states(x.rbegin(), x.rend());
        out << '\n';
        for (const State s : states) out << s << '\t';
        if (factor.fits_floats() || detail::log_fits_float(factor.log_at(states))) {
            out << factor.at(states);
        } else {
            out << "exp(" << factor.log_at(states) << ')';
        }
        if (!detail::next_state(reversed, x.data())) return out;
    }
    return out << "\n... and " << detail::joint_states(reversed) - most_lines << " more";
}

FACTORIX_API std::ostream& operator<<(std::ostream& out, const FactorGraph& graph) {
    constexpr Index most_names = 6;
    out << (graph.is_network() ? "BayesianNetwork: " : "FactorGraph: ") << graph.num_vars() << " variables (";
    for (Index i = 0; i < std::min(graph.num_vars(), most_names); ++i) out << (i > 0 ? ", " : "") << graph.name(i);
    return out << (graph.num_vars() > most_names ? ", ...), " : "), ") << graph.num_factors() << " factors";
}

}  // namespace factorix
