// Engines and their results, addressed by variable index.
#include <factorix/compat/aliases.hpp>
#include <factorix/infer/engine.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using Query = std::optional<std::vector<Index>>;
using Start = std::variant<std::monostate, const Result*, Assignment>;
using Options = std::vector<Settings::Item>;

Engine plan(const FactorGraph& graph, const std::string& method, const Options& options, const Setup& setup) {
    MethodSpec spec(method);
    for (const auto& [key, value] : options) spec.settings.set(key, value);
    return {graph, registry(), spec, setup};
}

/// What answers a question: an engine, or a (graph, method, options) to plan for this question alone.
using Recipe = std::tuple<const FactorGraph*, std::string, Options>;
using Answerer = std::variant<Recipe, const Engine*>;

/// Returns `ask(engine, request)`.
template <class Ask>
auto answer(const Answerer& answerer, Findings findings, const py::object& listener, const Ask& ask) {
    return released(listener, [&](const Progress& progress) {
        std::optional<Engine> own;
        if (const Recipe* recipe = std::get_if<Recipe>(&answerer))
            own = plan(*std::get<0>(*recipe), std::get<1>(*recipe), std::get<2>(*recipe), {nullptr, progress, true});
        return ask(own ? *own : *std::get<const Engine*>(answerer), detail::request_for(std::move(findings), progress));
    });
}

template <class Answer>
auto question(Answer (Engine::*ask)(Request) const) {
    return [ask](const Answerer& answerer, Observed observed, Likelihoods likelihoods, Query query, const Start& start,
                 const py::object& listener) {
        Findings findings{std::move(observed), std::move(likelihoods)};
        return answer(answerer, std::move(findings), listener, [&](const Engine& engine, Request request) {
            request.query = std::move(query);
            if (const auto* x = std::get_if<Assignment>(&start)) request.initial = *x;
            if (const auto* earlier = std::get_if<const Result*>(&start)) request.start = engine.start_from(**earlier);
            return (engine.*ask)(std::move(request));
        });
    };
}

/// The seconds `spent` on reading the rows count against the time limit.
template <class Batch>
auto batch_question(Batch (Engine::*ask)(const Cases&, Request) const) {
    return [ask](const Engine& engine, const HeldCases& held, const Query& query, double spent,
                 const py::object& listener) {
        return released(listener, [&](const Progress& progress) {
            Request request = detail::request_for({}, progress.within(engine.time_limit() - spent));
            request.query = query;
            return (engine.*ask)(held.cases, request);
        });
    };
}

/// Binds a method of a result that may have to compute.
template <class Self, class Return, class... Arguments>
auto reading(Return (*read)(const Self&, const Progress&, Arguments...)) {
    return [read](const Self& self, Arguments... arguments) {
        return released(py::none(), [&](const Progress& progress) { return read(self, progress, arguments...); });
    };
}

template <class T, class Owner>
py::array_t<T> rows_of(const std::shared_ptr<Owner>& owner, const T* first, std::size_t lines) {
    return py::array_t<T>({lines, owner->rows}, first, keeping(owner));
}

Span<const double> all_marginals(const Result& result) {
    if (result.beliefs()->known.empty()) return result.marginals();
    return released(py::none(), [&](const Progress& progress) { return result.marginals(progress); });
}

/// A row for each variable, filled up with zeros.
py::array_t<double> padded_marginals(const Result& result) {
    const double* next = all_marginals(result).data();
    State most = 0;
    for (const Var var : result.model().vars()) most = std::max(most, var.states);
    py::array_t<double> rows({std::size_t{result.model().num_vars()}, std::size_t{most}});
    double* out = rows.mutable_data();
    for (const Var var : result.model().vars()) {
        out = std::fill_n(std::copy_n(next, var.states, out), most - var.states, 0.0);
        next += var.states;
    }
    return rows;
}

void bind_results(py::module_& module) {
    py::class_<RunInfo>(module, "RunInfo")
        .def_readonly("method", &RunInfo::method)
        .def_readonly("exact", &RunInfo::exact)
        .def_readonly("converged", &RunInfo::converged)
        .def_readonly("iterations", &RunInfo::iterations)
        .def_readonly("residuals", &RunInfo::residuals)
        .def_readonly("diagnostics", &RunInfo::diagnostics)
        .def_property_readonly("error", &RunInfo::known_error)
        .def_readonly("advice", &RunInfo::advice);

    using P = const Progress&;
    py::class_<Result>(module, "Result")
        .def_property_readonly("info", &Result::info)
        .def("converged", &Result::converged)
        .def("known", [](const Result& r) { return r.beliefs()->known; })
        .def("observed", [](const Result& r) { return r.findings().observed; })
        .def("log_z", reading(+[](const Result& r, P progress) { return r.log_z(progress); }))
        .def("log_z_bounds", reading(+[](const Result& r, P progress) {
                 const Bounds bounds = r.log_z_bounds(progress);
                 return std::pair(bounds.lower, bounds.upper);
             }))
        .def("samples", [](const Result& r) { return copy_to_array<State>(r.beliefs()->samples); })
        .def("marginals", [](const Result& r) { return copy_to_array(all_marginals(r)); })
        .def("padded_marginals", padded_marginals)
        .def("marginal",
             [](const Result& r, const std::vector<Index>& vars) {
                 const auto read = [&](P progress) { return r.marginal(r.model().vars_at(vars), progress); };
                 return vars.size() == 1 && r.beliefs()->covers(vars[0]) ? read({}) : released(py::none(), read);
             })
        .def("factor_marginal",
             reading(+[](const Result& r, P progress, Index f) { return r.factor_marginal(f, progress); }))
        .def("likeliest_states", reading(+[](const Result& r, P progress) { return r.likeliest_states(progress); }));

    py::class_<MapResult>(module, "MapResult")
        .def_property_readonly("info", [](const MapResult& r) { return r.info; })
        .def_property_readonly("log_score", [](const MapResult& r) { return r.log_score; })
        .def_property_readonly("upper_bound", [](const MapResult& r) { return r.upper_bound; })
        .def_property_readonly("optimal", [](const MapResult& r) { return r.optimal; })
        .def("states",
             [](const MapResult& r) {
                 Buffer<std::int64_t> states(r.assignment.size());
                 std::transform(r.assignment.begin(), r.assignment.end(), states.begin(),
                                [](State s) { return s == unobserved ? -1 : std::int64_t{s}; });
                 return to_array(std::move(states));
             })
        .def("reads", [](const MapResult& r) { return copy_to_array<State>(r.reads); })
        .def("read_scores", [](const MapResult& r) { return copy_to_array<double>(r.read_scores); })
        .def("max_marginals", reading(+[](const MapResult& r, P progress) { return r.max_marginals(progress); }));
}

void bind_batches(py::module_& module) {
    using Marginals = std::shared_ptr<BatchBeliefs>;
    py::class_<BatchBeliefs, Marginals>(module, "BatchBeliefs")
        .def_readonly("info", &BatchBeliefs::info)
        .def_readonly("rows", &BatchBeliefs::rows)
        .def_readonly("has_log_z", &BatchBeliefs::has_log_z)
        .def("has", &BatchBeliefs::has)
        .def("marginal", [](const Marginals& b, Index i, State states) { return rows_of(b, b->column(i, 0), states); })
        .def("error",
             [](const BatchBeliefs& b) {
                 Buffer<double> errors(b.rows);
                 for (std::size_t row = 0; row < b.rows; ++row) errors[row] = b.error(row).value_or(std::nan(""));
                 return to_array(std::move(errors));
             })
        .def("log_z", [](const BatchBeliefs& b) { return copy_to_array<double>(b.log_z); })
        .def("converged", [](const BatchBeliefs& b) { return copy_to_array<std::uint8_t>(b.converged); });

    using Optima = std::shared_ptr<BatchOptima>;
    py::class_<BatchOptima, Optima>(module, "BatchOptima")
        .def_readonly("info", &BatchOptima::info)
        .def_readonly("rows", &BatchOptima::rows)
        .def("states", [](const Optima& b, Index vars) { return rows_of(b, b->states.data(), vars); })
        .def("log_score", [](const BatchOptima& b) { return copy_to_array<double>(b.log_score); })
        .def("optimal", [](const BatchOptima& b) { return copy_to_array<std::uint8_t>(b.optimal); });
}

void bind_methods(py::module_& module) {
    py::class_<OptionInfo>(module, "OptionInfo")
        .def_readonly("name", &OptionInfo::name)
        .def_readonly("default", &OptionInfo::default_value)
        .def_readonly("help", &OptionInfo::help)
        .def_readonly("choices", &OptionInfo::choices)
        .def_readonly("holds_labels", &OptionInfo::holds_labels);
    module.def("method_summaries", [] {
        Options summaries;
        for (const Method& method : registry().methods()) summaries.emplace_back(method.name, method.summary);
        return summaries;
    });
    module.def("method_options",
               [](const std::string& method) { return registry().find(MethodSpec(method).name).options(); });
    module.def("read_aliases", [](const std::string& text, const std::string& source) {
        const Aliases aliases(text, source);
        Options expanded;
        for (const auto& alias : aliases.meanings())
            expanded.emplace_back(alias.first, aliases.expand(alias.first).text());
        return expanded;
    });
    module.def("with_settings", [](const std::string& method, const std::string& overriding) {
        MethodSpec spec(method);
        spec.settings.update(MethodSpec(overriding).settings);
        return spec.text();
    });
}

}  // namespace

void bind_infer(py::module_& module) {
    bind_results(module);
    bind_batches(module);
    bind_methods(module);
    py::class_<Engine>(module, "Engine")
        .def(py::init([](const FactorGraph& graph, const std::string& method, const Options& options,
                         const py::object& listener) {
            return released(
                listener, [&](const Progress& progress) { return plan(graph, method, options, {nullptr, progress}); });
        }))
        .def_property_readonly("method", &Engine::method)
        .def("infer_batch", batch_question<BatchBeliefs>(&Engine::infer_batch))
        .def("most_probable_batch", batch_question<BatchOptima>(&Engine::most_probable_batch))
        .def("cost", [](const Engine& engine, const Observed& observed) {
            const std::optional<Cost> cost = released(py::none(), [&](const Progress& progress) {
                Request request = detail::request_for({observed, {}}, progress);
                return engine.prepare(request)->cost(request);
            });
            return cost ? std::optional(std::tuple(cost->operations, cost->bytes, cost->width)) : std::nullopt;
        });
    module.def("infer", question(&Engine::marginals));
    module.def("most_probable", question(&Engine::optimum));
    module.def("top", [](const Answerer& answerer, const Observed& observed, const Likelihoods& likelihoods,
                         std::size_t count, const py::object& listener) {
        return answer(answerer, {observed, likelihoods}, listener,
                      [&](const Engine& engine, Request request) { return engine.optima(count, std::move(request)); });
    });
    module.attr("step_seconds") = detail::step_seconds;
}

}  // namespace factorix::bindings
