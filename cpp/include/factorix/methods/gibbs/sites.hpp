// How Gibbs sampling redraws each free variable. Where its neighbours have few joint states, the cumulative
// distribution for each is tabulated, and a draw is a look-up. Otherwise the factors' log entries are added up.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/graph/colouring.hpp>
#include <factorix/scores/domains.hpp>
#include <factorix/support/effort.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

/// Chains run side by side in blocks of this many, whatever the instruction set.
inline constexpr std::size_t chains_a_block = max_lanes<std::uint32_t>;

struct GibbsNeighbour {
    Index var;
    std::uint32_t stride;
};

struct GibbsFactor {
    std::size_t table, end_neighbour;
    std::uint32_t stride;  ///< Of the variable being drawn.
    State band;            ///< As in `ScoreTable`.
    /// The size of a dense table that may be read as two whole vectors, and otherwise `no_index`.
    Index small_entries;
};

struct GibbsSite {
    Index var;
    State states;
    bool tabulated;
    std::size_t first_neighbour, end_neighbour;
    std::size_t first, end;   ///< Among the thresholds if tabulated, and otherwise among the factors.
    std::size_t first_count;  ///< States from 1 on are counted.
};

class GibbsSites {
public:
    /// `x` is any assignment within the domains; `draws` is how often each variable will be drawn. The tables
    /// keep within `bytes`.
    GibbsSites(const ScoreModel& model, const Domains& domains, Assignment x, double draws, double bytes,
               const Progress& progress)
        : model_(model), domains_(domains), x_(std::move(x)) {
        const auto uses = [&](Index i) { return domains.count(i) > 1 ? model.factors_of[i] : Span<const Index>(); };
        const Classes colours = group_by(greedy_colouring(model.num_vars(), model.num_factors(), uses));
        // A site's table stays in cache, is repaid by its draws, and all of them together take at most 256 MB.
        constexpr double entries_a_site = 2048, draws_an_entry = 8, most_bytes = 2.56e8;
        const double entries_in_all = std::min(bytes, most_bytes) / sizeof(std::uint32_t);
        Effort effort("tabulating Gibbs sampling's conditionals", progress);
        const double most_entries =
            std::min({entries_a_site, draws / draws_an_entry, entries_in_all / std::max<Index>(model.num_vars(), 1)});
        constexpr double work_a_tile = 4096;  // some tens of microseconds, which is worth handing to another thread
        for (std::size_t c = 0; c < colours.size(); ++c) {
            colour_begin.push_back(tile_begin.size());
            double tile_start = -infinity;
            for (Index k = colours.starts[c]; k < colours.starts[c + 1]; ++k) {
                if (domains.count(colours.items[k]) == 1) continue;
                if (work - tile_start > work_a_tile) {
                    tile_begin.push_back(sites.size());
                    tile_start = work;
                }
                add(colours.items[k], most_entries);
                effort.spend(Effort::item * (1 + sites.back().end - sites.back().first));
            }
        }
        colour_begin.push_back(tile_begin.size());
        tile_begin.push_back(sites.size());
        thresholds.resize(thresholds.size() + 2 * chains_a_block);  // a small table is read as two whole vectors
    }

    std::vector<GibbsSite> sites;
    std::vector<GibbsNeighbour> neighbours;
    std::vector<GibbsFactor> factors;
    /// A draw u below 2^31 gives the state that is the number of its row's thresholds which u reaches.
    std::vector<std::uint32_t> thresholds;
    std::vector<std::size_t> tile_begin, colour_begin;  ///< Among the sites, and among the tiles.
    std::size_t counts = 0;
    double work = 0;  ///< Roughly, the vector operations in a sweep of one block.

private:
    void add(Index i, double most_entries) {
        const State states = model_.states(i);
        GibbsSite site{i, states, false, neighbours.size(), 0, 0, 0, counts};
        counts += states - 1;
        double entries = states - 1;
        for (const Index f : model_.factors_of[i]) {
            for (const Index j : model_.scope(f)) {
                if (j == i || domains_.count(j) == 1 || entries > most_entries) continue;
                const auto first = neighbours.begin() + static_cast<std::ptrdiff_t>(site.first_neighbour);
                if (std::any_of(first, neighbours.end(), [&](GibbsNeighbour n) { return n.var == j; })) continue;
                neighbours.push_back({j, static_cast<std::uint32_t>(entries)});
                entries *= model_.states(j);
            }
        }
        site.tabulated = entries <= most_entries;
        if (site.tabulated) tabulate(site, static_cast<std::size_t>(entries) / (states - 1));
        if (!site.tabulated) list_factors(site);
        site.end_neighbour = neighbours.size();
        constexpr std::size_t exponential = 4;  // costs about as much as adding this many factors
        work += static_cast<double>(states * (site.tabulated ? 1 : exponential + site.end - site.first));
        sites.push_back(site);
    }

    void tabulate(GibbsSite& site, std::size_t rows) {
        weights_.resize(rows * site.states);
        for (std::size_t k = site.first_neighbour; k < neighbours.size(); ++k) x_[neighbours[k].var] = 0;
        for (double* row = weights_.data(); row != weights_.data() + weights_.size(); row += site.states) {
            model_.local_scores(site.var, x_.data(), row);
            const double most = *std::max_element(row, row + site.states);
            for (State s = 0; s < site.states; ++s) row[s] = most > -infinity ? row[s] - most : 0;  // or never reached
            for (std::size_t k = site.first_neighbour; k < neighbours.size(); ++k) {
                if (++x_[neighbours[k].var] < model_.states(neighbours[k].var)) break;
                x_[neighbours[k].var] = 0;
            }
        }
        exp_entries(weights_.data(), weights_.data(), weights_.size());
        site.first = thresholds.size();
        for (double* row = weights_.data(); row != weights_.data() + weights_.size(); row += site.states) {
            std::partial_sum(row, row + site.states, row);
            for (State s = 0; s + 1 < site.states; ++s) {
                thresholds.push_back(static_cast<std::uint32_t>(row[s] / row[site.states - 1] * 0x1p31));
            }
        }
        site.end = thresholds.size();
    }

    void list_factors(GibbsSite& site) {
        neighbours.resize(site.first_neighbour);
        site.first = factors.size();
        for (const Index f : model_.factors_of[site.var]) {
            if (model_.entries(f).size() >= no_index) throw TooLarge("Gibbs sampling takes tables below 2^32 entries");
            const ScoreTable& table = model_.tables[f];
            const auto stride = [&](Index j) {
                return table.band > 0 ? 1 : static_cast<std::uint32_t>(stride_of(model_, f, j));
            };
            for (const Index j : model_.scope(f)) {
                if (j != site.var) neighbours.push_back({j, stride(j)});
            }
            const bool readable = table.band == 0 && table.offset + 2 * max_lanes<double> <= model_.numbers.size();
            const Index entries = readable ? static_cast<Index>(model_.dense_size(f)) : no_index;
            factors.push_back({table.offset, neighbours.size(), stride(site.var), table.band, entries});
        }
        site.end = factors.size();
    }

    const ScoreModel& model_;
    const Domains& domains_;
    Assignment x_;
    std::vector<double> weights_;
};

}  // namespace factorix::detail
