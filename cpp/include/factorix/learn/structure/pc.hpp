// The PC algorithm. Level l removes x - y if they test independent given some l neighbours of either, with the
// neighbours frozen for the level, so that the order of the tests cannot matter. Of the sets that separate a pair, the
// one of highest p-value is kept; x - z - y becomes x -> z <- y if z is not in it, the surest colliders first.
// A test uses the rows in which all its variables are observed, and counts only states that occur as degrees of
// freedom. D. Colombo and M. Maathuis, "Order-independent constraint-based causal structure learning", JMLR 15, 2014.
// J. Ramsey, "Improving accuracy and scalability of the PC algorithm by maximizing p-value", 2016.
#pragma once
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <vector>

#include <factorix/learn/structure/constraints.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::learn {

/// ln p for the independence of x and each of `others`, given `given`.
inline std::vector<double> independence_tests(const Observations& data, StructureOptions::Test test, Index x,
                                              Span<const Index> given, Span<const Index> others,
                                              FamilyCounter& counter) {
    std::vector<double> statistics(others.size(), 0.0), degrees(others.size(), 0.0), rows, columns;
    const std::size_t width = data.width();
    const auto occupied = [](const std::vector<double>& sums) {
        return static_cast<double>(sums.size()) - static_cast<double>(std::count(sums.begin(), sums.end(), 0.0));
    };
    counter.sort(x, given);
    counter.each_stratum(others, [&](const double* all) {
        for (std::size_t k = 0; k < others.size(); ++k) {
            const double* counts = all + data.variables().state_offset(others[k]);
            rows.assign(data.states(x), 0.0);
            columns.assign(data.states(others[k]), 0.0);
            for (std::size_t a = 0; a < rows.size(); ++a) {
                for (std::size_t b = 0; b < columns.size(); ++b) {
                    rows[a] += counts[a * width + b];
                    columns[b] += counts[a * width + b];
                }
            }
            if (occupied(rows) < 2 || occupied(columns) < 2) continue;
            degrees[k] += (occupied(rows) - 1) * (occupied(columns) - 1);
            const double total = std::accumulate(rows.begin(), rows.end(), 0.0);
            for (std::size_t a = 0; a < rows.size(); ++a) {
                for (std::size_t b = 0; b < columns.size(); ++b) {
                    const double seen = counts[a * width + b], expected = rows[a] / total * columns[b];
                    if (test == StructureOptions::Test::g2) {
                        statistics[k] += seen > 0 ? 2 * seen * std::log(seen / expected) : 0;
                    } else if (expected > 0) {
                        statistics[k] += (seen - expected) * (seen - expected) / expected;
                    }
                }
            }
        }
    });
    for (std::size_t k = 0; k < others.size(); ++k) statistics[k] = log_chi_squared_tail(statistics[k], degrees[k]);
    return statistics;
}

class Pc {
public:
    Pc(const Observations& data, const StructureOptions& options, const ArcConstraints& rules, const Progress& progress)
        : data_(data),
          options_(options),
          rules_(rules),
          progress_(progress),
          neighbours_(data.num_vars()),
          weakest_(data.num_vars(), std::vector<Separation>(data.num_vars())) {
        for (Index a = 0; a < data.num_vars(); ++a) {
            for (Index b = 0; b < data.num_vars(); ++b) {
                if (rules.allows(a, b) || rules.allows(b, a)) neighbours_[a].push_back(b);
            }
        }
    }

    Parents run() {
        const auto busiest = [&] {
            std::size_t most = 0;
            for (const std::vector<Index>& around : neighbours_) most = std::max(most, around.size());
            return most;
        };
        for (std::size_t level = 0; level < busiest() && level <= options_.max_condition.value_or(level); ++level) {
            thin(level);
        }
        Parents parents = oriented().extension();
        for (Index child = 0; child < parents.size(); ++child) keep_strongest(child, parents[child]);
        return parents;
    }

private:
    /// The test of a pair that came closest to independence.
    struct Separation {
        double log_p = -infinity;
        std::vector<Index> given;
    };

    const Separation& weakest(Index a, Index b) const {
        const Separation &one = weakest_[std::min(a, b)][std::max(a, b)],
                         &other = weakest_[std::max(a, b)][std::min(a, b)];
        return other.log_p > one.log_p + 1e-9 ? other : one;
    }
    bool is_required(Index a, Index b) const { return rules_.is_required(a, b) || rules_.is_required(b, a); }
    bool separated(Index a, Index b) const {
        return weakest(a, b).log_p > std::log(options_.alpha) && !is_required(a, b);
    }

    void thin(std::size_t level) {
        std::vector<FamilyCounter> counters(thread_count(options_.threads), FamilyCounter(data_));
        const auto test = [&](std::size_t x, std::size_t worker) {
            progress_.report("PC levels", static_cast<double>(level));
            test_around(static_cast<Index>(x), level, counters[worker]);
        };
        parallel_for(data_.num_vars(), options_.threads, test, progress_);
        for (Index a = 0; a < data_.num_vars(); ++a) {
            std::vector<Index>& around = neighbours_[a];
            around.erase(std::remove_if(around.begin(), around.end(), [&](Index b) { return separated(a, b); }),
                         around.end());
        }
    }

    /// Tests x against each of its neighbours, given each set of `level` others.
    void test_around(Index x, std::size_t level, FamilyCounter& counter) {
        const std::vector<Index>& around = neighbours_[x];
        if (around.size() <= level) return;
        std::vector<std::uint8_t> chosen(around.size(), 0);
        std::fill_n(chosen.begin(), level, 1);
        std::vector<Index> given, others;
        do {
            progress_.check();
            if (progress_.out_of_time()) throw OutOfTime("PC reached the time limit; lower max_condition or alpha");
            given.clear();
            others.clear();
            for (std::size_t k = 0; k < around.size(); ++k) (chosen[k] != 0 ? given : others).push_back(around[k]);
            if (data_.joint_states(given) * data_.states(x) > data_.most_entries()) continue;
            const std::vector<double> log_p = independence_tests(data_, options_.test, x, given, others, counter);
            for (std::size_t k = 0; k < others.size(); ++k) {
                if (log_p[k] > weakest_[x][others[k]].log_p + 1e-9) weakest_[x][others[k]] = {log_p[k], given};
            }
        } while (std::prev_permutation(chosen.begin(), chosen.end()));
    }

    Pattern oriented() const {
        Pattern pattern(data_.num_vars());
        for (Index a = 0; a < pattern.size(); ++a) {
            for (const Index b : neighbours_[a]) pattern.join(a, b);
            for (const Index parent : rules_.required()[a]) pattern.direct(parent, a);
        }
        std::vector<std::tuple<double, Index, Index, Index>> colliders;
        for (Index z = 0; z < pattern.size(); ++z) {
            for (const Index x : neighbours_[z]) {
                if (!rules_.allows(z, x) && pattern.can_direct(x, z)) pattern.direct(x, z);
                for (const Index y : neighbours_[z]) {
                    if (y <= x || pattern.adjacent(x, y) || !separated(x, y)) continue;
                    const auto& [log_p, given] = weakest(x, y);
                    if (std::count(given.begin(), given.end(), z) == 0)
                        colliders.emplace_back(-std::round(log_p * 1e8), z, x, y);
                }
            }
        }
        std::sort(colliders.begin(), colliders.end());
        for (const auto& [doubt, z, x, y] : colliders) {
            if (!pattern.can_direct(x, z) || !pattern.can_direct(y, z)) continue;
            pattern.direct(x, z);
            pattern.direct(y, z);
        }
        pattern.propagate();
        return pattern;
    }

    void keep_strongest(Index child, std::vector<Index>& parents) const {
        parents.erase(std::remove_if(parents.begin(), parents.end(), [&](Index i) { return !rules_.allows(i, child); }),
                      parents.end());
        const auto doubt = [&](Index i) { return std::pair(!is_required(i, child), weakest(i, child).log_p); };
        std::stable_sort(parents.begin(), parents.end(), [&](Index a, Index b) { return doubt(a) < doubt(b); });
        parents.resize(std::min(parents.size(), rules_.max_parents()));
        std::sort(parents.begin(), parents.end());
    }

    const Observations& data_;
    const StructureOptions& options_;
    const ArcConstraints& rules_;
    Progress progress_;
    Parents neighbours_;
    /// [x][y] is written only by the thread that tests around x.
    std::vector<std::vector<Separation>> weakest_;
};

}  // namespace factorix::detail::learn
