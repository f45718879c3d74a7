// Sampling, unrolling, and questions about a model's graph, by variable index.
#include <factorix/graph/independence.hpp>
#include <factorix/graph/maximal_cliques.hpp>
#include <factorix/methods/chain/unrolling.hpp>
#include <factorix/methods/sampling/sampling.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using Indices = const std::vector<Index>&;

py::array_t<Index> members(const detail::VariableMask& mask) {
    std::vector<Index> found;
    for (Index i = 0; i < mask.size(); ++i) {
        if (mask[i] != 0) found.push_back(i);
    }
    return to_array(std::move(found));
}

/// The length of each of `count` lists, and their items end to end.
template <class List>
std::pair<py::array_t<Index>, py::array_t<Index>> end_to_end(Index count, const List& list) {
    std::vector<Index> lengths, items;
    for (Index k = 0; k < count; ++k) {
        lengths.push_back(static_cast<Index>(list(k).size()));
        items.insert(items.end(), list(k).begin(), list(k).end());
    }
    return {to_array(std::move(lengths)), to_array(std::move(items))};
}

auto end_to_end(const detail::IndexLists& lists) {
    return end_to_end(lists.size(), [&](Index k) { return lists[k]; });
}

template <auto sampler>
py::array draw(const FactorGraph& graph, std::size_t count, const Observed& observed, const Likelihoods& likelihoods,
               const std::vector<Settings::Item>& options, const py::object& listener) {
    Settings settings;
    for (const auto& [key, value] : options) settings.set(key, value);
    const auto common = detail::read_options<CommonOptions>(settings, "sample");
    return to_array(released(listener, [&](const Progress& progress) {
        const Findings findings = detail::checked(Findings{observed, likelihoods}, graph);
        return sampler(graph.snapshot(), count, findings, common, progress);
    }));
}

}  // namespace

void bind_networks(py::module_& module) {
    using G = const FactorGraph&;
    module.def("sample8", draw<detail::sample_bytes>);
    module.def("sample32", draw<detail::sample_states>);
    module.def("unrolled",
               [](G two, Index num_static, Index later, std::size_t length, const std::optional<Factor>& start) {
                   const Model present = start ? detail::model_of(std::vector{&*start}) : Model();
                   return FactorGraph(
                       detail::chain::unrolled(two.snapshot(), num_static, later, length, start ? &present : nullptr));
               });
    module.def("ancestors", [](G g, Indices sources) { return members(detail::ancestors(g, sources)); });
    module.def("descendants", [](G g, Indices sources) { return members(detail::descendants(g, sources)); });
    module.def("separated", [](G g, Indices a, Indices b, Indices given) { return detail::separated(g, a, b, given); });
    module.def("d_separated",
               [](G g, Indices a, Indices b, Indices given) { return detail::d_separated(g, a, b, given); });
    module.def("parent_lists", [](G g) { return end_to_end(g.num_vars(), [&](Index i) { return g.parents(i); }); });
    module.def("neighbour_lists", [](G g) { return end_to_end(detail::neighbour_lists(g)); });
    module.def("maximal_cliques", [](G g) {
        return end_to_end(released(py::none(), [&](const Progress& progress) {
            return detail::maximal_cliques(detail::neighbour_lists(g), progress);
        }));
    });
}

}  // namespace factorix::bindings
