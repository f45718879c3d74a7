// Finds a method by name and plans it, reading libDAI's spellings as ours. registry.hpp fills one with every method.
#pragma once
#include <string>
#include <vector>

#include <factorix/infer/adapters.hpp>

namespace factorix::detail {

class Catalogue : public Registry {
public:
    const Method& find(std::string_view name) const override {
        for (const Method& method : methods()) {
            if (method.name == name) return method;
        }
        const std::string wanted = lower_case(name);
        std::vector<std::string> known;
        for (const Method& method : methods()) {
            if (method.name == wanted || (!wanted.empty() && lower_case(method.libdai_name) == wanted)) return method;
        }
        for (const Method& method : methods()) known.push_back(method.name);
        throw UnknownName(
            concat("there is no method '", name, "'", suggestion(name, known), "; the methods are ", listed(known)));
    }

    SolverPtr plan(const Model& model, MethodSpec spec, Setup setup, const CommonOptions& outer = {}) const override {
        const Method& method = find(spec.name);
        Settings& settings = spec.settings;
        const std::optional<std::string> inference = settings.take("inference");
        const bool maximise = inference && read_word("inference", *inference, one_of({"sumprod", "maxprod"})) == 1;
        const std::vector<std::string> spellings = respell(method, settings);
        const auto inherit = [&](const char* key, auto value) {
            if (value > 0 && !settings.has(key)) settings.set(key, concat(value));
        };
        inherit("threads", outer.threads);
        inherit("memory_limit", outer.memory_limit.bytes);
        inherit("seed", outer.seed);

        Settings limits;
        for (const char* key : {"memory_limit", "time_limit"}) {
            if (model.has_structured() && settings.has(key)) limits.set(key, *Settings(settings).take(key));
        }
        const CommonOptions common =
            limits.items().empty() ? CommonOptions() : read_options<CommonOptions>(limits, method.name);

        setup.registry = this;
        const auto planner = [&method, settings, spellings](const Model& dense, const Setup& now) {
            return method.plan(dense, settings, now, spellings);
        };
        const SolverPtr solver = plan_lowering(model, method.abilities, planner, setup, common);
        return maximise ? std::make_shared<MaxProductSolver>(solver) : solver;
    }

private:
    /// Where both spellings of an option are given, ours wins. Returns libDAI's keys, for suggestions.
    static std::vector<std::string> respell(const Method& method, Settings& settings) {
        std::vector<std::string> keys;
        if (method.translate != nullptr) method.translate(settings);
        if (settings.items().empty()) return keys;
        const auto apply = [&](const Respelling& spelling) {
            keys.push_back(spelling.libdai);
            std::optional<std::string> value = settings.take(spelling.libdai);
            if (!value || spelling.ours.empty() || settings.has(spelling.ours)) return;
            const std::string given = lower_case(*value);
            for (const auto& [theirs, ours] : spelling.values) {
                if (theirs == given) value = ours;
            }
            settings.set(spelling.ours, *value);
        };
        for (const Respelling& spelling : method.respellings) apply(spelling);
        apply({"maxiter", "max_iter"});
        apply({"maxtime", "time_limit"});
        apply({"verbose"});
        return keys;
    }
};

}  // namespace factorix::detail
