#pragma once
#include <factorix/infer/printing.hpp>

namespace factorix {

FACTORIX_API std::ostream& operator<<(std::ostream& out, const RunInfo& info) {
    out << info.method << (info.exact ? ", exact" : info.converged ? ", approximate" : ", NOT converged");
    if (!info.exact && info.error) out << ", error about " << *info.error;
    return out;
}

FACTORIX_API std::ostream& operator<<(std::ostream& out, const Result& result) {
    out << result.info();
    const Model& model = result.model();
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (!result.beliefs()->covers(i)) continue;
        out << '\n' << model.name(i) << ':';
        for (State s = 0; s < model.states(i); ++s)
            out << (s == 0 ? " " : ", ") << model.state_name(i, s) << ' ' << result.marginal_at(i)[s];
    }
    return out;
}

FACTORIX_API std::ostream& operator<<(std::ostream& out, const MapResult& best) {
    out << best.info.method << ", log score " << best.log_score;
    if (best.optimal) out << ", optimal";
    if (!best.optimal && best.upper_bound < infinity) out << ", at most " << best.upper_bound;
    for (Index i = 0; i < best.assignment.size(); ++i) {
        if (best.assignment[i] != unobserved)
            out << '\n' << best.model().name(i) << " = " << best.model().state_name(i, best.assignment[i]);
    }
    return out;
}

FACTORIX_API std::ostream& operator<<(std::ostream& out, const Cost& cost) {
    return out << "width " << cost.width << ", " << cost.bytes << " bytes, about " << cost.seconds() << " s";
}

}  // namespace factorix
