// A method that another method runs many times, on variants of one model.
#pragma once
#include <string>
#include <utility>
#include <vector>

#include <factorix/infer/iteration.hpp>
#include <factorix/model/builder.hpp>

namespace factorix::detail {

/// The same dense model with table f belonging to factor f alone, so that one factor can change, and so that
/// `table_offset` lays out factor beliefs too.
inline Model with_own_tables(const Model& model, const MemoryLimit& limit, const Progress& progress) {
    Index own = 0;
    while (own < model.num_factors() && model.table_id(own) == own) ++own;
    if (own == model.num_factors() && own == model.num_tables()) return model;
    double entries = 0;
    for (Index f = 0; f < model.num_factors(); ++f) entries += static_cast<double>(model.table(f).size());
    limit.require(sizeof(double) * entries, "a copy of the shared tables for each factor");
    Effort effort("copying the shared tables", reserving(progress, entries, "copying the shared tables"));
    ModelBuilder builder(model.vars());
    builder.reserve(model.num_factors(), model.first_edge(model.num_factors()), static_cast<std::size_t>(entries));
    for (Index f = 0; f < model.num_factors(); ++f) {
        builder.add_factor(model.scope(f), builder.add_table(model.table(f), model.kind(f)));
        effort.spend(Effort::item + model.table(f).size());
    }
    return std::move(builder).build().annotated(model.names(), false);
}

class InnerMethod {
public:
    /// Throws unless `spec` names a method with all the abilities in `needs`.
    InnerMethod(std::string_view outer, std::string_view spec, unsigned needs, const CommonOptions& common,
                const Setup& setup)
        : spec_(spec), registry_(setup.registry), common_(common) {
        if (registry_ == nullptr) throw InvalidInput(concat(outer, " runs other methods, so it needs a registry"));
        if ((registry_->find(spec_.name).abilities & needs) == needs) return;
        std::vector<std::string> able;
        for (const Method& method : registry_->methods()) {
            if ((method.abilities & needs) == needs) able.push_back(method.name);
        }
        throw Unsupported(concat(outer, " needs ", (needs & gives_log_z) != 0 ? "log Z" : "marginals",
                                 " from its inner method, which ", spec_.name, " does not give; use one of ",
                                 listed(able, able.size())));
    }

    /// Plans this method, or another under the same common options.
    SolverPtr plan(const Model& model, const Progress& progress, const std::optional<MethodSpec>& other = {}) const {
        return registry_->plan(model, other.value_or(spec_), Setup{registry_, progress.quiet()}, common_);
    }

    /// Throws now, rather than in a run, if the options are wrong.
    void check_options(const Model& model, const Progress& progress) const {
        registry_->plan(model, spec_, Setup{registry_, progress.quiet(), true}, common_);
    }

    /// A solver for `changed`, which has the topology of `planned`'s model. It keeps that plan where it can.
    SolverPtr retabled(const Solver& planned, const Model& changed, const Progress& progress) const {
        const SolverPtr kept = planned.with_tables(changed);
        return kept ? kept : plan(changed, progress);
    }

private:
    MethodSpec spec_;
    const Registry* registry_;
    CommonOptions common_;
};

/// A question for an inner solver, which keeps to that solver's own time limit too.
inline Request inner_request(const Solver& inner, Findings findings, BeliefsPtr start, const Progress& outer) {
    Request request = request_for(std::move(findings), outer.quiet().within(inner.common().time_limit));
    request.start = std::move(start);
    return request;
}

/// An inner run gives up with `OutOfTime` as soon as it foresees the deadline, so under one that ends only its own
/// part.
inline bool has_deadline(const Progress& progress) { return progress.seconds_left() < infinity; }

/// libDAI gives an inner method as two options, a name and a list; ours is the one option `method`.
inline void join_inner_method(Settings& settings, std::string_view name_key, std::string_view options_key) {
    const auto name = settings.take(name_key), options = settings.take(options_key);
    if ((!name && !options) || (name && lower_case(*name) == "none")) return;
    settings.set("method", name.value_or("bp") + Settings(options.value_or("")).text());
}

}  // namespace factorix::detail
