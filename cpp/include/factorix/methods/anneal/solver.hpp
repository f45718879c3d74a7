// Simulated annealing as a method of its own. See annealing.hpp.
#pragma once
#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/anneal/annealing.hpp>
#include <factorix/methods/anneal/options.hpp>

namespace factorix::detail {

class AnnealSolver : public Solver {
public:
    using Options = AnnealOptions;

    static MethodInfo info() {
        return {"anneal", "Simulated annealing: a good assignment of a frustrated model.", search_abilities};
    }

    AnnealSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {}

    std::optional<Optimum> most_probable(const Request& request) const override {
        refuse_marginal_map("anneal", request);
        if (std::optional<Optimum> hurried = hurried_optimum("anneal", model(), request)) return hurried;
        SearchState state("anneal", model(), request, common());
        const auto count = static_cast<double>(options_.reads.value_or(1));
        common().memory_limit.require(
            Annealing::bytes(state.model()) + 2 * count * (sizeof(State) * model().num_vars() + sizeof(Read)),
            "annealing");
        const bool runs = state.can_begin() || (options_.reads && state.proved());
        std::vector<Read> reads = runs ? anneal(state) : std::vector<Read>();
        state.require_possible();
        Optimum best = std::move(state.results(reads.size() == options_.reads.value_or(1)).front());
        if (!options_.reads) return best;
        std::sort(reads.begin(), reads.end(), std::greater<>());
        for (const auto& [score, x] : reads) {
            const Assignment whole = state.lifted(x);
            best.reads.insert(best.reads.end(), whole.begin(), whole.end());
            best.read_scores.push_back(score);
        }
        return best;
    }

private:
    using Read = std::pair<double, Assignment>;

    /// Enough for a few thousand spins to come within a percent of their optimum.
    static constexpr std::size_t default_sweeps = 1000;
    /// The rest of a run's time is for climbing from its reads.
    static constexpr double cooling_share = 0.9;

    /// Runs that the deadline leaves no time to begin are left out.
    std::vector<Read> anneal(SearchState& state) const {
        Random random(common().seed);
        const Annealing annealing(state.model(), random);
        const std::size_t count = options_.reads.value_or(1), width = annealing.replicas();
        const std::size_t runs = (count + width - 1) / width, threads = std::min(runs, thread_count(common().threads));
        const bool stretched = state.budget.timed() && !options_.sweeps && !state.proved();
        const double sweeps = stretched ? infinity : static_cast<double>(options_.sweeps.value_or(default_sweeps));
        std::vector<std::vector<Read>> found(runs);
        const auto run = [&](std::size_t k, std::size_t /*worker*/) {
            const Progress& progress = state.progress();
            if (k > 0 && progress.out_of_time()) return;
            const std::size_t turns = (runs - k + threads - 1) / threads;
            const double seconds = cooling_share * progress.seconds_left() / static_cast<double>(turns);
            auto [ends, best, made] = annealing.run(sweeps, Random(common().seed, k + 1), progress.within(seconds));
            if (k == 0) state.iterations = made;
            if (!options_.reads) std::swap(ends.front(), ends[best]);
            ends.resize(std::min(ends.size(), count - k * width));
            for (Assignment& x : ends) {
                climb(state.model(), x, progress);
                found[k].emplace_back(state.true_score(x), std::move(x));
            }
        };
        parallel_for(runs, threads, run, state.progress());
        std::vector<Read> reads;
        for (std::vector<Read>& part : found) std::move(part.begin(), part.end(), std::back_inserter(reads));
        state.consider(std::max_element(reads.begin(), reads.end())->second, "anneal");
        return reads;
    }

    Options options_;
};

inline void register_anneal(Registry& registry) { registry.add<AnnealSolver>(); }

}  // namespace factorix::detail
