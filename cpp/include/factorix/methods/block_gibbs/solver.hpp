// Block Gibbs sampling. A move holds a cutset fixed, and redraws all other variables at once from their exact
// conditional, by elimination; so it crosses zeros and strong couplings that stop single changes. Each move counts the
// block's exact marginals given the cutset, not its states. Successive moves hold different cutsets.
// C. Jensen, U. Kjaerulff and A. Kong, "Blocking Gibbs sampling in very large probabilistic expert systems", Int. J.
// Human-Computer Studies 42, 1995.
#pragma once
#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/infer/run_chains.hpp>
#include <factorix/methods/block_gibbs/options.hpp>
#include <factorix/methods/wmb/cutset.hpp>
#include <factorix/methods/wmb/elimination.hpp>

namespace factorix::detail {

class BlockGibbsRun {
public:
    BlockGibbsRun(const ScoreModel& model, const BlockGibbsOptions& options, std::size_t kept, Budget budget)
        : model_(model),
          options_(options),
          budget_(std::move(budget)),
          overhead_(overhead_a_term * (model.num_vars() + model.num_factors() + 1.0)) {
        // Two plans, and two moves of each chain, are the least that gives an answer.
        reserving(budget_.progress(), (6 + 2 * static_cast<double>(options.chains)) * overhead_, "block_gibbs");
        for (std::size_t c = 0; c < options.chains; ++c) {
            chains_.push_back({Random(options.seed, 2 * c),
                               {kept / options.chains, Random(options.seed, 2 * c + 1)},
                               {std::vector<double>(model.unary.size(), 0.0)}});
        }
    }

    /// The first chain starts from `initial` if that is possible, and the others from random possible assignments.
    Estimate run(const Assignment& initial) {
        constexpr double starting = 0.15, burning_in = 0.25;  // of what is left of the budget
        start(initial, budget_.share(starting));
        if (chains_.size() < 2) return {};
        plan_moves();
        advance(false, budget_.share(burning_in));
        advance(true, budget_);
        std::vector<Tally> tallies;
        tallies.reserve(chains_.size());
        for (const Chain& chain : chains_) tallies.push_back(normalised(chain.tally));
        Estimate out = pooled(model_, tallies);
        for (const Chain& chain : chains_)
            out.draws.insert(out.draws.end(), chain.reservoir.draws().begin(), chain.reservoir.draws().end());
        return out;
    }

    std::size_t rounds() const { return rounds_; }

private:
    /// Enough cutsets that any few dozen neighbours are free together in one of them.
    static constexpr std::size_t cutsets = 24;
    /// The more turns there are, the fewer variables go first at once, and the less they widen the order.
    static constexpr std::size_t most_turns = 6;
    /// The steps for each variable and factor that a move takes besides its tables, and for each step of those.
    static constexpr double overhead_a_term = 400, steps_a_step = 5;
    /// Blocks grow until the budget pays for only so many moves, which a noise of 0.005 takes.
    static constexpr double wanted_moves = 2000;
    /// A fixed variable's own state says far less than its marginal when it is free.
    static constexpr double fixed_weight = 0.02;

    struct Move {
        Block block;
        BucketPlan plan;
    };
    struct Chain {
        Random random;
        Reservoir reservoir;
        Tally tally;
        Assignment x{};
    };

    void start(const Assignment& initial, const Budget& budget) {
        const double steps = budget.steps_left() / static_cast<double>(chains_.size());
        const auto search = [&](std::size_t c, std::size_t /*worker*/) {
            Chain& chain = chains_[c];
            std::vector<double> preference(model_.unary.size());
            for (double& liking : preference) liking = chain.random.uniform();
            chain.x = initial;
            if (c > 0 || initial.empty() || model_.score(initial.data()) == -infinity)
                chain.x = PossibleSearch(model_).persist(preference, steps, budget.progress()).value_or(Assignment());
        };
        parallel_for(chains_.size(), options_.threads, search, budget_.progress());
        const auto lost = [&](const Chain& chain) { return chain.x.size() != model_.num_vars(); };
        chains_.erase(std::remove_if(chains_.begin(), chains_.end(), lost), chains_.end());
    }

    /// The block along `order` with the largest tables, of at most `bits`, that the time and the memory allow. Each of
    /// a few threads holds two messages of eight bytes for an entry.
    Move largest_move(const std::vector<Index>& order, double& bits, double work) const {
        constexpr double bytes_an_entry = 64;
        for (;;) {
            Block block = block_along(model_, order, bits);
            const Submodel part = Cutter(model_).cut(block.free, chains_[0].x);
            BucketPlan plan(part.model, block.order, most_bucket_bits, budget_.progress());
            const double bytes = bytes_an_entry * static_cast<double>(plan.message_entries());
            const double excess = std::max(steps_a_step * plan.work() / work, bytes / options_.memory_limit.budget());
            if (excess <= 1 || bits <= 1) return {std::move(block), std::move(plan)};
            bits = std::max(1.0, bits - std::ceil(std::log2(excess)));
        }
    }

    void plan_moves() {
        constexpr double most_bits = 16;    // beyond that, tables leave the cache
        constexpr double order_slack = 16;  // bits; the end of a wider order is all fixed, however it is arranged
        const double work = options_.ibound ? infinity : std::max(2 * overhead_, budget_.steps_left() / wanted_moves);
        double first_bits = options_.ibound ? static_cast<double>(*options_.ibound) : most_bits;
        moves_.resize(cutsets);
        const auto plan = [&](std::size_t k, double& bits) {
            OrderOptions ordering;
            ordering.heuristic = Heuristic::weighted_min_fill;
            ordering.give_up_bits = bits + order_slack;
            ordering.seed = Random(options_.seed, 2 * options_.chains + k).bits();
            ordering.noise = 1;
            // The same variables would come last in every order, so those of the first cutset take turns to come first.
            std::vector<Index> stages(k > 0 ? model_.num_vars() : 0, 1);
            const std::size_t turns = std::min(moves_.size() - 1, most_turns);
            for (std::size_t i = 0, fixed = 0; i < stages.size(); ++i) {
                if (moves_[0]->block.fixed[i] && fixed++ % turns == k % turns) stages[i] = 0;
            }
            ordering.stages = stages;
            moves_[k] = largest_move(elimination_order(model_.graph, ordering, budget_.progress()).order, bits, work);
        };
        plan(0, first_bits);
        // Planning may take a quarter of the time, and a plan costs about as much as three moves.
        const double affordable = budget_.steps_left() / 4 / (3 * overhead_);
        moves_.resize(static_cast<std::size_t>(std::clamp(affordable, 2.0, double{cutsets})));
        const auto another = [&](std::size_t k, std::size_t /*worker*/) {
            double bits = first_bits;
            plan(k + 1, bits);
        };
        parallel_for(moves_.size() - 1, options_.threads, another, budget_.progress());
        budget_.spend(3 * overhead_ * static_cast<double>(moves_.size()));
    }

    /// Every chain makes at least one move, unless the deadline has passed.
    void advance(bool counting, const Budget& budget) try {
        do {
            const auto move_of = [&](std::size_t c) -> const Move& {
                return *moves_[(rounds_ + 3 * c) % moves_.size()];
            };
            const auto step = [&](std::size_t c, std::size_t /*worker*/) { redraw(move_of(c), chains_[c], counting); };
            parallel_for(chains_.size(), options_.threads, step, budget_.progress());
            for (std::size_t c = 0; c < chains_.size(); ++c)
                budget.spend(overhead_ + steps_a_step * move_of(c).plan.work());
            budget_.progress().report("moves", static_cast<double>(++rounds_));
        } while (!budget.exhausted());
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): a move that is cut short changes nothing
    }

    void redraw(const Move& move, Chain& chain, bool counting) const {
        const Submodel part = Cutter(model_).cut(move.block.free, chain.x);
        BucketElimination buckets(part.model, move.plan, BucketElimination::Goal::bound, 1);
        buckets.forward(1, budget_.progress());
        const std::vector<double> marginals = counting ? buckets.backward(budget_.progress()) : std::vector<double>();
        Assignment own(part.model.num_vars());
        std::vector<double> chances(model_.most_states());
        const auto draw = [&](State states) {
            softmax({chances.data(), states});
            return static_cast<State>(chain.random.choose(chances.data(), states, 1));
        };
        for (std::size_t place = own.size(); place-- > 0;) {
            const Index i = move.block.order[place];
            buckets.changes(place, own.data(), chances.data());
            own[i] = draw(part.model.states(i));
        }
        part.lift(own, chain.x);
        // A variable that no block frees must still move.
        for (Index i = 0; i < model_.num_vars(); ++i) {
            if (!move.block.fixed[i]) continue;
            model_.local_scores(i, chain.x.data(), chances.data());
            chain.x[i] = draw(model_.states(i));
        }
        if (!counting) return;
        for (Index i = 0, k = 0; i < model_.num_vars(); ++i) {
            double* counts = &chain.tally.counts[model_.offset[i]];
            if (move.block.fixed[i]) counts[chain.x[i]] += fixed_weight;
            for (State s = 0; !move.block.fixed[i] && s < model_.states(i); ++s)
                counts[s] += marginals[part.model.offset[k] + s];
            k += move.block.fixed[i] ? 0 : 1;
        }
        chain.reservoir.offer(1 / ++chain.tally.samples,
                              [&](Random& /*random*/) { return std::make_shared<Assignment>(chain.x); });
    }

    /// Variables are free in different numbers of moves, so each is scaled apart.
    Tally normalised(Tally tally) const {
        tally.weight = tally.samples > 0 ? 1 : 0;
        for (Index i = 0; i < model_.num_vars(); ++i) scale_to_one(&tally.counts[model_.offset[i]], model_.states(i));
        return tally;
    }

    const ScoreModel& model_;
    const BlockGibbsOptions& options_;
    Budget budget_;
    double overhead_;
    std::vector<Chain> chains_;
    std::vector<std::optional<Move>> moves_;
    std::size_t rounds_ = 0;
};

class BlockGibbsSolver : public Solver {
public:
    using Options = BlockGibbsOptions;

    static MethodInfo info() {
        return {"block_gibbs", "Gibbs sampling of large blocks by elimination, for zeros and strong couplings.",
                gives_marginals | takes_structured | takes_logs};
    }

    BlockGibbsSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {}

    BeliefsPtr marginals(const Request& request) const override {
        auto out = run_chains<BlockGibbsRun>(info().name, model(), request, options_);
        out->known_log_z.reset();
        return out;
    }

private:
    Options options_;
};

inline void register_block_gibbs(Registry& registry) { registry.add<BlockGibbsSolver>(); }

}  // namespace factorix::detail
