// Decoding binary linear codes.
#include <factorix/methods/decoding/decoder.hpp>

#include "common.hpp"

namespace factorix::bindings {

void bind_decoding(py::module_& module) {
    using Positions = const Input<std::uint32_t>&;
    const auto make = [](Positions starts, Positions ones, const Input<double>& priors, Positions observable_starts,
                         Positions observable_ones, std::size_t max_iter, std::optional<std::size_t> osd_order,
                         std::size_t threads) {
        const Span<const double> llr = span_of(priors);
        return Decoder({llr.size(), span_of(starts).to_vector(), span_of(ones).to_vector()}, llr,
                       {llr.size(), span_of(observable_starts).to_vector(), span_of(observable_ones).to_vector()},
                       {max_iter, osd_order, threads});
    };
    const auto decode = [](const Decoder& decoder, std::size_t count, const Input<std::uint8_t>& syndromes,
                           const Input<double>& llr, bool want_bits, bool want_llr, const py::object& listener) {
        const Shots shots{count, span_of(syndromes), span_of(llr), want_bits, want_llr};
        Decoded out = released(listener, [&](const Progress& progress) { return decoder.decode(shots, progress); });
        return std::tuple(to_array(std::move(out.bits)), to_array(std::move(out.observables)),
                          to_array(std::move(out.converged)), to_array(std::move(out.iterations)),
                          to_array(std::move(out.llr)));
    };
    py::class_<Decoder>(module, "Decoder").def(py::init(make)).def("decode", decode);
}

}  // namespace factorix::bindings
