// Fitting tables. Python supplies the E-step, so that the rows may be in memory, in a file or on a cluster.
#include <factorix/learn/fitters.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using detail::learn::FitResult;
using detail::learn::Fitter;
using detail::learn::Statistics;
using Texts = std::vector<Settings::Item>;
/// Each factor with its variables, and the pseudo-counts.
using Tie = std::pair<std::vector<std::pair<Index, std::vector<Index>>>, std::vector<double>>;

template <class Options>
Options fit_options(const Texts& texts) {
    Settings settings;
    for (const auto& [key, value] : texts) settings.set(key, value);
    return detail::read_options<Options>(std::move(settings), "fit");
}

std::vector<TiedTable> tied_tables(const std::vector<Tie>& ties) {
    std::vector<TiedTable> tables;
    for (const auto& [uses, pseudo_counts] : ties) {
        TiedTable& table = tables.emplace_back(TiedTable{{}, pseudo_counts});
        for (const auto& [factor, vars] : uses) table.uses.push_back({factor, vars});
    }
    return tables;
}

/// A model and the engine for its E-steps.
struct Learner {
    detail::learn::Expectation engine;
    detail::learn::Unfolded unfolded;

    Learner(const FactorGraph& graph, const std::string& method, const Texts& common)
        : engine(registry(), method, fit_options<CommonOptions>(common)),
          unfolded(graph.snapshot(), engine.common().memory_limit) {}
};

struct HeldRows {
    Learner& learner;
    detail::learn::TrainingSet set;

    Statistics statistics(const Model& model, const Progress& progress) const {
        return set.statistics(model, learner.engine, progress);
    }
};

py::array_t<double> array_of(Span<const double> values) { return copy_to_array(values); }

/// `rows` is a `HeldRows`, or a function from an array of numbers to `Statistics`.
void run_fitter(Fitter& fitter, const py::object& rows, const py::object& listener) {
    const HeldRows* held = py::isinstance<HeldRows>(rows) ? &rows.cast<const HeldRows&>() : nullptr;
    const detail::learn::StatisticsOf statistics = [&](const Model& model, const Progress& progress) {
        if (held != nullptr) return held->statistics(model, progress);
        const py::gil_scoped_acquire gil;
        return rows(array_of(model.numbers())).cast<Statistics>();
    };
    released(listener, [&](const Progress& progress) { fitter.run(statistics, progress); });
}

Statistics statistics_of(const Input<double>& counts, double log_mass, double weight,
                         std::vector<std::uint8_t> observed, std::optional<std::size_t> impossible_row, bool complete,
                         bool exact, bool has_log_z) {
    Statistics s;
    s.counts.assign(counts.data(), counts.data() + counts.size());
    std::tie(s.log_mass, s.weight, s.observed, s.impossible_row, s.complete, s.exact, s.has_log_z) =
        std::tie(log_mass, weight, observed, impossible_row, complete, exact, has_log_z);
    return s;
}

void bind_statistics(py::module_& module) {
    py::class_<Statistics>(module, "Statistics")
        .def(py::init(&statistics_of), "counts"_a, "log_mass"_a = 0.0, "weight"_a = 0.0, "observed"_a = py::list(),
             "impossible_row"_a = py::none(), "complete"_a = true, "exact"_a = true, "has_log_z"_a = true)
        .def_readwrite("impossible_row", &Statistics::impossible_row)
        .def_property_readonly("counts", [](const Statistics& s) { return array_of(s.counts); })
        .def_readonly("observed", &Statistics::observed)
        .def_readonly("complete", &Statistics::complete)
        .def_readonly("weight", &Statistics::weight)
        .def_readonly("exact", &Statistics::exact)
        .def("__add__", [](Statistics sum, const Statistics& other) { return sum += other; })
        .def("__reduce__", [](const Statistics& s) {
            return py::make_tuple(py::type::of<Statistics>(),
                                  py::make_tuple(array_of(s.counts), s.log_mass, s.weight, s.observed, s.impossible_row,
                                                 s.complete, s.exact, s.has_log_z));
        });
    py::class_<FitResult>(module, "FitResult")
        .def_readonly("log_likelihood", &FitResult::log_likelihood)
        .def_readonly("objective", &FitResult::objective)
        .def_readonly("statistics", &FitResult::statistics)
        .def_readonly("weights", &FitResult::weights)
        .def_property_readonly("coverage",
                               [](const FitResult& fit) {
                                   return std::tuple(fit.coverage.table_rows, fit.coverage.unseen_rows,
                                                     fit.coverage.new_zeros);
                               })
        .def_readonly("iterations", &FitResult::iterations)
        .def_readonly("converged", &FitResult::converged);
}

void bind_rows(py::module_& module) {
    py::class_<Learner>(module, "Learner")
        .def(py::init<const FactorGraph&, const std::string&, const Texts&>(), "graph"_a, "method"_a, "common"_a)
        .def(
            "graph", [](const Learner& l, const FitResult& fit) { return FactorGraph(l.unfolded.folded(fit.model)); },
            "fit"_a)
        .def(
            "first_count",
            [](const Learner& l, Index f) {
                const Model& model = l.unfolded.model();
                return model.table_offset(model.table_id(detail::learn::checked_factor(model, f)));
            },
            "factor"_a);
    py::class_<HeldRows>(module, "TrainingSet")
        .def(py::init([](Learner& learner, bool pseudo) {
                 return HeldRows{learner, detail::learn::TrainingSet(learner.unfolded.model(), pseudo)};
             }),
             "learner"_a, "pseudo"_a, py::keep_alive<1, 2>())
        .def(
            "add",
            [](HeldRows& rows, const HeldCases& held, std::size_t first_row, std::optional<Index> extent) {
                released(py::none(), [&](const Progress& progress) {
                    rows.set.add(held.cases, first_row, rows.learner.engine.common().threads, progress, extent);
                });
            },
            "cases"_a, "first_row"_a, "extent"_a = py::none())
        .def(
            "carry", [](HeldRows& rows, const Statistics& earlier) { rows.set.add(earlier); }, "earlier"_a)
        .def("bytes", [](const HeldRows& rows) { return rows.set.bytes(); })
        .def(
            "__call__",
            [](const HeldRows& rows, const Input<double>& numbers, const py::object& listener) {
                const Model model(rows.learner.unfolded.model(),
                                  Buffer<double>(numbers.data(), numbers.data() + numbers.size()));
                return released(listener, [&](const Progress& progress) { return rows.statistics(model, progress); });
            },
            "numbers"_a, "listener"_a = py::none());
    module.def(
        "memory_budget", [](const Texts& common) { return fit_options<CommonOptions>(common).memory_limit.budget(); },
        "common"_a);
}

}  // namespace

void bind_learn(py::module_& module) {
    bind_statistics(module);
    bind_rows(module);
    module.def(
        "gives_log_z",
        [](const std::string& method) { return detail::learn::Expectation(registry(), method, {}).gives_log_z(); },
        "method"_a);
    py::class_<Fitter>(module, "Fitter").def("run", run_fitter, "rows"_a, "listener"_a).def("best", &Fitter::best);
    module.def(
        "em_fitter",
        [](Learner& learner, const Texts& texts, const std::vector<std::vector<Tie>>& steps, std::vector<Index> fixed) {
            auto options = fit_options<EmOptions>(texts);
            for (const std::vector<Tie>& step : steps) options.steps.push_back(tied_tables(step));
            options.fixed = std::move(fixed);
            return make_fitter(learner.unfolded, std::move(options), learner.engine);
        },
        "learner"_a, "options"_a, "steps"_a, "fixed"_a, py::keep_alive<0, 1>());
    module.def(
        "markov_fitter",
        [](Learner& learner, const Texts& texts, const std::vector<Tie>& tied, std::vector<Index> fixed,
           std::vector<Feature> features) {
            auto options = fit_options<MarkovOptions>(texts);
            options.tied = tied_tables(tied);
            options.fixed = std::move(fixed);
            options.features = std::move(features);
            return make_fitter(learner.unfolded, std::move(options), learner.engine);
        },
        "learner"_a, "options"_a, "tied"_a, "fixed"_a, "features"_a, py::keep_alive<0, 1>());
}

}  // namespace factorix::bindings
