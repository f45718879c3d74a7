// Parallel tempering: chains at inverse temperatures 1 = b_0 > b_1 > ... swap neighbouring temperatures with
// probability min(1, e^((b_k - b_k+1)(score_k+1 - score_k))), so that the cold chain inherits the hot ones' mobility.
// K. Hukushima and K. Nemoto, J. Phys. Soc. Japan 65, 1996. The chains are first cooled from infinite temperature as a
// weighted population, which estimates Z. K. Hukushima and Y. Iba, "Population annealing", AIP Conf. Proc. 690, 2003.
// Independent pairs of ladders anneal into different modes, and their disagreement measures the error.
#pragma once
#include <algorithm>
#include <memory>
#include <vector>

#include <factorix/infer/run_chains.hpp>
#include <factorix/methods/tempering/ladder.hpp>
#include <factorix/methods/tempering/options.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

class TemperingRun {
public:
    TemperingRun(const ScoreModel& model, const TemperingOptions& options, std::size_t kept, Budget budget)
        : model_(model),
          options_(options),
          budget_(std::move(budget)),
          program_(model, zero_penalty),
          clusters_(program_.model()),
          sweep_work_(2 * program_.work() + overhead),
          sweeps_a_round_(static_cast<std::size_t>(std::ceil(round_work / sweep_work_))) {
        // Starting every chain takes about as long as two rounds, and the last round cannot be interrupted.
        constexpr double least_rounds = 5;
        reserving(budget_.progress(), least_rounds * work_of_round(), "tempering");
        if (budget_.timed()) budget_ = budget_.within(budget_.seconds_left() - work_of_round() * step_seconds);
        for (std::size_t r = 0; r < 2 * options.pairs; ++r)
            ladders_.emplace_back(model, program_, Random(options.seed, r), kept / (2 * options.pairs));
    }
    TemperingRun(const TemperingRun&) = delete;
    TemperingRun& operator=(const TemperingRun&) = delete;
    ~TemperingRun() = default;

    /// One ladder starts from `initial`, unless that is empty, so that a mode which annealing misses shows as an error.
    Estimate run(const Assignment& initial) {
        constexpr double annealing = 0.2, spacing = 0.15;  // of what is left of the budget
        constexpr int spacings = 8;
        anneal(budget_.share(annealing));
        for (Ladder& ladder : ladders_) ladder.spread_out(&ladder == ladders_.data() ? initial : Assignment());
        const Budget warm_up = budget_.share(spacing);
        for (int left = spacings; left > 0 && !warm_up.exhausted(); --left) {
            advance(false, warm_up.share(1.0 / left));
            for (std::size_t r = 0; r < ladders_.size(); r += 2) ladders_[r].respace(ladders_[r + 1]);
        }
        advance(true, budget_);
        Estimate best = estimate(&Ladder::by_sweeps), other = estimate(&Ladder::by_clusters);
        if (other.mean_variance < best.mean_variance) best = std::move(other);
        for (const Ladder& ladder : ladders_)
            best.draws.insert(best.draws.end(), ladder.reservoir.draws().begin(), ladder.reservoir.draws().end());
        // A change of e in a score moves a distribution by at most about e / 4.
        const double rounding = std::pow(program_.rounding() / 4, 2);
        for (double& variance : best.variances) variance += rounding;
        best.mean_variance += rounding;
        return best;
    }

    std::size_t rounds() const { return sweeps_; }

private:
    /// A zero scores this much less than the rest of its table: a cold chain then meets one in few of its samples,
    /// while a hot one crosses it.
    static constexpr double zero_penalty = 12;
    /// Steps between meetings of the threads, a third of a millisecond.
    static constexpr double round_work = 1e5;
    /// The steps that a sweep or a move takes on the smallest model.
    static constexpr double overhead = 300;
    /// In a denser graph the variables on which two chains differ form one cluster, and exchanging it does nothing.
    static constexpr double most_exchanged_degree = 8;
    /// The hotter half of a ladder mixes without help.
    static constexpr std::size_t exchanged_levels = chain_count / 2;

    /// Chains freeze once beta times a variable's typical score is about 1, so beta grows geometrically from there.
    void anneal(const Budget& budget) {
        const double typical = ladders_[0].spread() / std::sqrt(std::max<Index>(model_.num_vars(), 1));
        const double folds = std::log(2 + 3 * typical), start = budget.now(), seconds = budget.seconds_left();
        for (double from = 0, to = 0; from < 1;) {
            const double before = budget.now();
            each_pair([&](Ladder& a, Ladder& b) {
                for (std::size_t k = 1; k <= sweeps_a_round_; ++k) {
                    const double part =
                        from + (to - from) * static_cast<double>(k) / static_cast<double>(sweeps_a_round_);
                    const double beta = std::expm1(folds * part) / std::expm1(folds);
                    a.cool(beta);
                    b.cool(beta);
                }
            });
            from = to;
            to = budget.exhausted() ? 1 : std::clamp((2 * budget.now() - before - start) / seconds, from, 1.0);
        }
    }

    /// Each kind of cluster move gets half as much work as the sweeps.
    void advance(bool counting, const Budget& budget) {
        const auto edges = static_cast<double>(model_.graph.scopes.total());
        const double exchange_work = edges > most_exchanged_degree * model_.num_vars()
                                         ? infinity
                                         : exchanged_levels * (3 * (edges + model_.num_vars()) + overhead);
        while (!budget.exhausted()) {
            const auto due = [&](double work, std::size_t k) {
                const double period = std::min(std::ceil(2 * work / sweep_work_), 1e18);
                return (sweeps_ + k + 1) % static_cast<std::size_t>(period) == 0;
            };
            each_pair([&](Ladder& a, Ladder& b) {
                for (std::size_t k = 0; k < sweeps_a_round_ && !budget.progress().out_of_time(); ++k) {
                    for (Ladder* ladder : {&a, &b}) {
                        ladder->advance(counting);
                        if (due(clusters_.work() + overhead, k)) ladder->shift(clusters_, counting);
                    }
                    if (due(exchange_work / 2, k)) a.exchange(b, exchanged_levels);
                }
            });
            budget.spend(work_of_round());  // for the cluster moves
        }
    }

    double work_of_round() const { return static_cast<double>(2 * options_.pairs * sweeps_a_round_) * sweep_work_; }

    template <class Body>
    void each_pair(const Body& body) {
        const auto task = [&](std::size_t r, std::size_t /*worker*/) { body(ladders_[2 * r], ladders_[2 * r + 1]); };
        parallel_for(options_.pairs, options_.threads, task, budget_.progress());
        sweeps_ += sweeps_a_round_;
        budget_.spend(work_of_round());
        budget_.progress().report("sweeps", static_cast<double>(sweeps_));
    }

    /// Z is that of the softened model, times the share of its samples that meet no zero.
    Estimate estimate(Tally Ladder::* which) const {
        std::vector<Tally> tallies;
        for (std::size_t r = 0; r < ladders_.size(); r += 2) {
            Tally& pair = tallies.emplace_back(ladders_[r].*which);
            const Tally& partner = ladders_[r + 1].*which;
            for (std::size_t at = 0; at < pair.counts.size(); ++at) pair.counts[at] += partner.counts[at];
            pair.weight += partner.weight;
            pair.samples += partner.samples;
            const double both[] = {ladders_[r].log_z(), ladders_[r + 1].log_z()};
            pair.log_z = log_sum_exp({both, 2}) + std::log(pair.weight / (2 * pair.samples));
        }
        return pooled(model_, tallies);
    }

    const ScoreModel& model_;
    const TemperingOptions& options_;
    Budget budget_;
    ChainProgram program_;
    ClusterShift clusters_;
    double sweep_work_;  // with its tallies
    std::size_t sweeps_a_round_, sweeps_ = 0;
    std::vector<Ladder> ladders_;
};

class TemperingSolver : public Solver {
public:
    using Options = TemperingOptions;

    static MethodInfo info() {
        return {"tempering", "Parallel tempering with cluster moves, for strong couplings and several modes.",
                gives_marginals | gives_log_z | takes_structured | takes_logs};
    }

    TemperingSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {}

    BeliefsPtr marginals(const Request& request) const override {
        return run_chains<TemperingRun>(info().name, model(), request, options_);
    }

private:
    Options options_;
};

inline void register_tempering(Registry& registry) { registry.add<TemperingSolver>(); }

}  // namespace factorix::detail
