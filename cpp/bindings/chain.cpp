// Hidden Markov models and conditional random fields, over sequences that lie end to end.
#include <variant>

#include <factorix/methods/chain/crf.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using ChainTable = const Input<double>&;
using ChainOffsets = const Input<std::int64_t>&;

/// A matrix with the arrays that it borrows.
struct HeldMatrix {
    Input<double> values;
    Input<std::int64_t> starts;
    Input<std::int32_t> indices;
    std::size_t rows, columns;

    StepMatrix view() const { return {rows, columns, span_of(values), span_of(starts), span_of(indices)}; }
};

struct HeldEmissions {
    HeldMatrix matrix;
    Input<double> offsets;
    Emissions emissions;
};

/// Symbols, or what stands for them.
using ChainSteps = std::variant<const HeldEmissions*, Input<std::int32_t>>;

Sequences sequences_of(const ChainSteps& steps, ChainOffsets offsets) {
    if (const auto* symbols = std::get_if<1>(&steps)) return {span_of(*symbols), span_of(offsets)};
    return {{}, span_of(offsets), std::get<0>(steps) != nullptr ? &std::get<0>(steps)->emissions : nullptr};
}

template <class T>
auto to_arrays(ChainAnswer<T> answer) {
    return std::pair(to_array(std::move(answer.log_probability)), to_array(std::move(answer.steps)));
}

/// Binds `ask(chain, sequences, threads, progress)`, whose answer `convert` turns into arrays.
template <class Ask, class Convert>
auto question(Ask ask, Convert convert) {
    return [=](const Chain& chain, const ChainSteps& steps, ChainOffsets offsets, std::size_t threads,
               const py::object& listener) {
        const Sequences data = sequences_of(steps, offsets);
        return convert(released(
            listener, [&](const Progress& progress) { return std::invoke(ask, chain, data, threads, progress); }));
    };
}

auto posteriors(bool smooth) {
    const auto ask = [smooth](const Chain& chain, const Sequences& data, std::size_t threads,
                              const Progress& progress) { return chain.posteriors(data, smooth, threads, progress); };
    return question(ask, to_arrays<double>);
}

auto sample_paths(const Chain& chain, std::size_t draws, std::uint64_t seed, const ChainSteps& steps,
                  ChainOffsets offsets, std::size_t threads, const py::object& listener) {
    const Sequences data = sequences_of(steps, offsets);
    return to_arrays(released(
        listener, [&](const Progress& progress) { return chain.sample_paths(data, draws, seed, threads, progress); }));
}

auto chain_counts(ChainTable initial, ChainTable transition, ChainTable emission, const ChainSteps& steps,
                  ChainOffsets offsets, const std::optional<Input<double>>& weights, std::size_t threads,
                  const py::object& listener) {
    const Chain chain(span_of(initial), span_of(transition), span_of(emission));
    const Sequences data = sequences_of(steps, offsets);
    if (weights && weights->size() + 1 != offsets.size()) throw InvalidInput("each sequence needs one weight");
    const double* counted = weights ? weights->data() : nullptr;
    ChainCounts counts = released(
        listener, [&](const Progress& progress) { return chain.expected_counts(data, counted, threads, progress); });
    const auto shaped = [k = initial.size()](Buffer<double>& table, bool state_last) {
        const py::ssize_t other = static_cast<py::ssize_t>(table.size()) / k;
        return py::array_t<double>(
            to_array(std::move(table)).reshape({state_last ? other : k, state_last ? k : other}));
    };
    return std::tuple(to_array(std::move(counts.log_likelihood)), to_array(std::move(counts.initial)),
                      shaped(counts.transition, false), shaped(counts.emission, data.emissions != nullptr));
}

auto train_crf(const HeldMatrix& features, const Input<std::int32_t>& labels, std::size_t label_count,
               ChainOffsets offsets, double l2, std::size_t max_iter, double tol, std::size_t threads,
               const py::object& listener) {
    const StepMatrix matrix = features.view();
    CrfFit fit = released(listener, [&, known = span_of(labels), starts = span_of(offsets)](const Progress& progress) {
        return fit_crf(matrix, known, label_count, starts, {l2, max_iter, tol, threads}, progress);
    });
    return std::tuple(to_array(std::move(fit.weights)), to_array(std::move(fit.transitions)),
                      to_array(std::move(fit.losses)), fit.converged);
}

}  // namespace

void bind_chain(py::module_& module) {
    py::class_<HeldMatrix>(module, "StepMatrix")
        .def(py::init<Input<double>, Input<std::int64_t>, Input<std::int32_t>, std::size_t, std::size_t>(), "values"_a,
             "starts"_a, "indices"_a, "rows"_a, "columns"_a)
        .def_readonly("rows", &HeldMatrix::rows)
        .def_readonly("columns", &HeldMatrix::columns);
    py::class_<HeldEmissions>(module, "Emissions")
        .def_static("given",
                    [](const HeldMatrix& logs) { return HeldEmissions{logs, {}, Emissions::given(logs.view())}; })
        .def_static("gaussian",
                    [](const HeldMatrix& points, ChainTable means, ChainTable whitening) {
                        return HeldEmissions{
                            points, {}, Emissions::gaussian(points.view(), span_of(means), span_of(whitening))};
                    })
        .def_static("linear",
                    [](const HeldMatrix& features, ChainTable weights, ChainTable biases, ChainTable offsets) {
                        return HeldEmissions{
                            features, offsets,
                            Emissions::linear(features.view(), span_of(weights), span_of(biases), span_of(offsets))};
                    });
    py::class_<Chain>(module, "Chain")
        .def(py::init([](ChainTable initial, ChainTable transition, ChainTable emission) {
            return Chain(span_of(initial), span_of(transition), span_of(emission));
        }))
        .def_static("scored", [](ChainTable transitions,
                                 std::size_t labels) { return ScoredChain(span_of(transitions), labels).chain; })
        .def("log_likelihood", question(&Chain::log_likelihood, to_array<Buffer<double>>))
        .def("filter", posteriors(false))
        .def("smooth", posteriors(true))
        .def("viterbi", question(&Chain::viterbi, to_arrays<std::int32_t>))
        .def("sample_paths", sample_paths);
    module.def("chain_counts", chain_counts, "initial"_a, "transition"_a, "emission"_a, "steps"_a, "offsets"_a,
               "weights"_a, "threads"_a, "listener"_a);
    module.def("fit_crf", train_crf, "features"_a, "labels"_a, "label_count"_a, "offsets"_a, "l2"_a, "max_iter"_a,
               "tol"_a, "threads"_a, "listener"_a);
}

}  // namespace factorix::bindings
