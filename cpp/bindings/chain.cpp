// Hidden Markov models over sequences that lie end to end.
#include <factorix/methods/chain/chain.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using Table = const Input<double>&;
using Symbols = const Input<std::int32_t>&;
using Offsets = const Input<std::int64_t>&;

template <class T>
auto to_arrays(ChainAnswer<T> answer) {
    return std::pair(to_array(std::move(answer.log_probability)), to_array(std::move(answer.steps)));
}

/// Binds `ask(chain, sequences, threads, progress)`, whose answer `convert` turns into arrays.
template <class Ask, class Convert>
auto question(Ask ask, Convert convert) {
    return [=](const Chain& chain, Symbols symbols, Offsets offsets, std::size_t threads, const py::object& listener) {
        const Sequences data{span_of(symbols), span_of(offsets)};
        return convert(released(
            listener, [&](const Progress& progress) { return std::invoke(ask, chain, data, threads, progress); }));
    };
}

auto posteriors(bool smooth) {
    const auto ask = [smooth](const Chain& chain, const Sequences& data, std::size_t threads,
                              const Progress& progress) { return chain.posteriors(data, smooth, threads, progress); };
    return question(ask, to_arrays<double>);
}

auto chain_counts(Table initial, Table transition, Table emission, Symbols symbols, Offsets offsets,
                  const std::optional<Input<double>>& weights, std::size_t threads, const py::object& listener) {
    const Chain chain(span_of(initial), span_of(transition), span_of(emission));
    const Sequences data{span_of(symbols), span_of(offsets)};
    if (weights && weights->size() + 1 != offsets.size()) throw InvalidInput("each sequence needs one weight");
    const double* counted = weights ? weights->data() : nullptr;
    ChainCounts counts = released(
        listener, [&](const Progress& progress) { return chain.expected_counts(data, counted, threads, progress); });
    const auto shaped = [k = initial.size()](Buffer<double>& table) {
        return py::array_t<double>(to_array(std::move(table)).reshape({k, py::ssize_t{-1}}));
    };
    return std::tuple(to_array(std::move(counts.log_likelihood)), to_array(std::move(counts.initial)),
                      shaped(counts.transition), shaped(counts.emission));
}

}  // namespace

void bind_chain(py::module_& module) {
    py::class_<Chain>(module, "Chain")
        .def(py::init([](Table initial, Table transition, Table emission) {
            return Chain(span_of(initial), span_of(transition), span_of(emission));
        }))
        .def("log_likelihood", question(&Chain::log_likelihood, to_array<Buffer<double>>))
        .def("filter", posteriors(false))
        .def("smooth", posteriors(true))
        .def("viterbi", question(&Chain::viterbi, to_arrays<std::int32_t>));
    module.def("chain_counts", chain_counts, "initial"_a, "transition"_a, "emission"_a, "symbols"_a, "offsets"_a,
               "weights"_a, "threads"_a, "listener"_a);
}

}  // namespace factorix::bindings
