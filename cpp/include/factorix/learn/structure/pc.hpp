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

/// The statistic of a test of independence and its degrees of freedom, summed over the strata.
struct TestStatistic {
    double value = 0, degrees = 0;

    /// Adds a table whose rows are `stride` apart. `sums` is scratch space.
    template <class Count>
    void add(const Count* counts, std::size_t stride, State rows, State columns, StructureOptions::Test test,
             const CountTerm& n_log_n, std::vector<double>& sums) {
        sums.resize(std::max<std::size_t>(sums.size(), std::size_t{rows} + columns));
        double *row_sums = sums.data(), *column_sums = row_sums + rows, g = 0;
        Count total = 0;
        int rows_seen = 0, columns_seen = 0;
        for (State a = 0; a < rows; ++a) {
            Count sum = 0;
            for (State b = 0; b < columns; ++b) sum += counts[a * stride + b];
            row_sums[a] = sum;
            rows_seen += sum > 0 ? 1 : 0;
            total += sum;
            g -= n_log_n(sum);
        }
        if (rows_seen < 2) return;
        for (State b = 0; b < columns; ++b) {
            Count sum = 0;
            for (State a = 0; a < rows; ++a) {
                sum += counts[a * stride + b];
                g += n_log_n(counts[a * stride + b]);
            }
            column_sums[b] = sum;
            columns_seen += sum > 0 ? 1 : 0;
            g -= n_log_n(sum);
        }
        if (columns_seen < 2) return;
        degrees += (rows_seen - 1.0) * (columns_seen - 1.0);
        if (test == StructureOptions::Test::g2) {
            constexpr double rounding = 1e-13;  // relative to the largest term; an exactly independent table gives 0
            g += n_log_n(total);
            value += g > rounding * std::abs(n_log_n(total)) ? 2 * g : 0;
            return;
        }
        for (State a = 0; a < rows; ++a) {
            for (State b = 0; b < columns; ++b) {
                const double expected = row_sums[a] / total * column_sums[b],
                             excess = counts[a * stride + b] - expected;
                if (expected > 0) value += excess * excess / expected;
            }
        }
    }
};

class Pc {
public:
    Pc(const Observations& data, const StructureOptions& options, const ArcConstraints& rules, const Progress& progress)
        : data_(data),
          options_(options),
          rules_(rules),
          progress_(progress),
          n_log_n_(n_log_n(data)),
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

    /// ln p for the independence of x and each of `others`, given `given`.
    std::vector<double> independence_tests(Index x, Span<const Index> given, Span<const Index> others,
                                           FamilyCounter& counter) const {
        std::vector<TestStatistic> statistics(others.size());
        std::vector<double> sums, log_p;
        counter.count(x, given);
        counter.each_stratum(others, [&](const auto* counts) {
            for (std::size_t k = 0; k < others.size(); ++k) {
                statistics[k].add(counts + data_.variables().state_offset(others[k]), data_.width(), data_.states(x),
                                  data_.states(others[k]), options_.test, n_log_n_, sums);
            }
        });
        log_p.reserve(others.size());
        for (const TestStatistic& each : statistics) log_p.push_back(log_chi_squared_tail(each.value, each.degrees));
        return log_p;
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
            const std::vector<double> log_p = independence_tests(x, given, others, counter);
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
    CountTerm n_log_n_;
    Parents neighbours_;
    /// [x][y] is written only by the thread that tests around x.
    std::vector<std::vector<Separation>> weakest_;
};

}  // namespace factorix::detail::learn
