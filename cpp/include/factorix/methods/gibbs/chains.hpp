// The states and tallies of many Gibbs chains. Each tile of each block has its own random numbers, so blocks and the
// tiles of one colour may go to any threads without changing a draw.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/methods/gibbs/sites.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

struct GibbsTables {
    const GibbsNeighbour* neighbours;
    const GibbsFactor* factors;
    const std::uint32_t* thresholds;
    const double *numbers, *unary;
    const std::size_t* state_offset;
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/methods/gibbs/draw.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class GibbsChains {
public:
    GibbsChains(const ScoreModel& model, const GibbsSites& sites, std::size_t chains, std::size_t threads,
                Random random)
        : sites_(sites),
          tables_{sites.neighbours.data(), sites.factors.data(), sites.thresholds.data(),
                  model.numbers.data(),    model.unary.data(),   model.offset.data()},
          chains_(chains),
          threads_(thread_count(threads)),
          blocks_((chains + chains_a_block - 1) / chains_a_block),
          scores_(threads_, Buffer<double>(model.most_states() * chains_a_block)) {
        for (Block& block : blocks_) {
            block.states.resize(model.num_vars() * chains_a_block);
            block.counts.assign(sites.counts * chains_a_block, 0);
            block.seeds.resize(4 * chains_a_block * sites.tile_begin.size());
            for (std::uint32_t& seed : block.seeds) seed = static_cast<std::uint32_t>(random.bits());
        }
    }

    std::size_t size() const { return chains_; }

    /// The starts are dealt out in turn, to the spare lanes too.
    void start_from(const std::vector<Assignment>& starts) {
        for (std::size_t b = 0; b < blocks_.size(); ++b) {
            const State* from[chains_a_block];
            for (std::size_t l = 0; l < chains_a_block; ++l)
                from[l] = starts[(b * chains_a_block + l) % starts.size()].data();
            Buffer<State>& states = blocks_[b].states;
            for (std::size_t k = 0; k < states.size(); ++k) states[k] = from[k % chains_a_block][k / chains_a_block];
        }
    }

    State state(std::size_t chain, Index i) const {
        return blocks_[chain / chains_a_block].states[i * chains_a_block + chain % chains_a_block];
    }
    std::vector<Assignment> assignments(Index num_vars) const {
        std::vector<Assignment> all(chains_, Assignment(num_vars));
        for (Index i = 0; i < num_vars; ++i) {
            for (std::size_t chain = 0; chain < chains_; ++chain) all[chain][i] = state(chain, i);
        }
        return all;
    }
    const Assignment& read(std::size_t chain, Assignment& x) const {
        for (Index i = 0; i < x.size(); ++i) x[i] = state(chain, i);
        return x;
    }

    /// How often a chain was counted in state s > 0 of the site.
    std::uint32_t count(std::size_t chain, const GibbsSite& site, State s) const {
        return blocks_[chain / chains_a_block]
            .counts[(site.first_count + s - 1) * chains_a_block + chain % chains_a_block];
    }
    void clear_counts() {
        for (Block& block : blocks_) std::fill(block.counts.begin(), block.counts.end(), 0);
    }

    /// Runs the sweeps from `first` up to `end`, and counts the states after those for which `counted(sweep)`.
    /// A sweep is of no use until it is whole, so a long one that meets the deadline throws `OutOfTime`.
    template <class Counted>
    void advance(std::size_t first, std::size_t end, const Counted& counted, const Progress& progress) {
        // Threads share a sweep if each colour has several tiles, else the blocks if those repay the hand-over.
        constexpr double work_to_share_tiles = 3e4, work_to_share_blocks = 1e4;
        if (sites_.work > work_to_share_tiles) {
            for (std::size_t sweep = first; sweep < end; ++sweep) sweep_by_tiles(counted(sweep), progress);
            return;
        }
        const auto run_block = [&](std::size_t b, std::size_t worker) {
            for (std::size_t sweep = first; sweep < end; ++sweep) {
                const bool counts = counted(sweep);
                for (std::size_t tile = 0; tile + 1 < sites_.tile_begin.size(); ++tile) redraw(b, tile, counts, worker);
            }
        };
        parallel_for(blocks_.size(),
                     sites_.work * static_cast<double>(end - first) < work_to_share_blocks ? 1 : threads_, run_block,
                     progress);
    }

private:
    struct Block {
        Buffer<State> states;
        Buffer<std::uint32_t> counts, seeds;
    };

    void sweep_by_tiles(bool counts, const Progress& progress) {
        for (std::size_t c = 0; c + 1 < sites_.colour_begin.size(); ++c) {
            const std::size_t first = sites_.colour_begin[c], tiles = sites_.colour_begin[c + 1] - first;
            const auto task = [&](std::size_t k, std::size_t worker) {
                if (progress.out_of_time()) throw OutOfTime("not one Gibbs sweep fits within the time limit");
                redraw(k % blocks_.size(), first + k / blocks_.size(), counts, worker);
            };
            parallel_for(tiles * blocks_.size(), threads_, task, progress);
        }
    }

    void redraw(std::size_t b, std::size_t tile, bool counts, std::size_t worker) {
        Block& block = blocks_[b];
        const GibbsSite* sites = sites_.sites.data();
        kernel_(tables_, sites + sites_.tile_begin[tile], sites + sites_.tile_begin[tile + 1], block.states.data(),
                &block.seeds[4 * chains_a_block * tile], counts ? block.counts.data() : nullptr,
                scores_[worker].data());
    }

    const GibbsSites& sites_;
    GibbsTables tables_;
    decltype(&baseline::redraw_sites) kernel_ = FACTORIX_DISPATCH(redraw_sites);
    std::size_t chains_, threads_;
    std::vector<Block> blocks_;
    std::vector<Buffer<double>> scores_;
};

/// Sums over the halves of the chains, for the indicator of each state. With m halves of n draws and means p,
///     W = n / (n - 1) mean(p (1 - p))       V = (n - 1) / n W + var(p)
///     split R-hat = sqrt(V / W)             effective sample size = m V / var(p)
/// A. Gelman and D. Rubin, Statistical Science 7(4), 1992. The sample size is by batch means, each half a batch.
class GibbsTally {
public:
    explicit GibbsTally(const ScoreModel& model)
        : visits(model.unary.size(), 0.0), model_(model), means_(visits), squares_(visits) {}

    /// Takes the counts of the last `draws` counted sweeps as one half of each chain.
    void add(GibbsChains& chains, const GibbsSites& sites, std::size_t draws) {
        if (draws == 0) return;
        const auto length = static_cast<double>(draws);
        const auto record = [&](std::size_t at, double count) {
            visits[at] += count;
            means_[at] += count / length;
            squares_[at] += (count / length) * (count / length);
        };
        for (const GibbsSite& site : sites.sites) {
            for (std::size_t chain = 0; chain < chains.size(); ++chain) {
                double rest = length;
                for (State s = 1; s < site.states; ++s) {
                    record(model_.offset[site.var] + s, chains.count(chain, site, s));
                    rest -= chains.count(chain, site, s);
                }
                record(model_.offset[site.var], rest);
            }
        }
        halves_ += static_cast<double>(chains.size());
        draws_ += length * static_cast<double>(chains.size());
        chains.clear_counts();
    }

    /// The largest R-hat and the smallest sample size, over the states that were sometimes taken and sometimes not.
    std::pair<double, double> diagnose() const {
        const double length = draws_ / halves_;
        if (halves_ < 2 || length < 2) return {infinity, 0};
        double r_hat = 1, size = draws_;
        for (std::size_t at = 0; at < visits.size(); ++at) {
            if (visits[at] == 0 || visits[at] == draws_) continue;
            const double within = std::max(means_[at] - squares_[at], 0.0) / halves_ * length / (length - 1);
            const double between = spread(at);
            const double pooled = within * (length - 1) / length + between;
            r_hat = std::max(r_hat, within > 0 ? std::sqrt(pooled / within) : infinity);
            if (between > 0) size = std::min(size, halves_ * pooled / between);
        }
        return {r_hat, size};
    }

    /// For each variable, the expected squared Hellinger distance of its frequencies p from their limit, to the second
    /// order: the sum of var(p) / 8 p. Empty if there are too few halves to tell.
    std::vector<double> variances() const {
        std::vector<double> sums(halves_ < 2 ? 0 : model_.num_vars());
        for (Index i = 0; i < sums.size(); ++i) {
            for (std::size_t at = model_.offset[i]; at < model_.offset[i + 1]; ++at) {
                if (means_[at] > 0) sums[i] += spread(at) / (8 * means_[at]);
            }
        }
        return sums;
    }

    std::vector<double> visits;

private:
    /// The variance of a state's frequency among the halves.
    double spread(std::size_t at) const {
        return std::max(squares_[at] - means_[at] * means_[at] / halves_, 0.0) / (halves_ - 1);
    }

    const ScoreModel& model_;
    std::vector<double> means_, squares_;
    double halves_ = 0, draws_ = 0;
};

}  // namespace factorix::detail
