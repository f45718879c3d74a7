// The equations of Montanari and Rizzo, for any 2x2 tables psi_ik. In the cavity of i, neighbour k has the
// distribution q_k, two neighbours have the covariance c_kl (of states 0 and 1), and higher cumulants are taken as 0.
// For each state s of i, put
//     a_k = sum_x psi_ik(s, x) q_k(x)        r_k = (psi_ik(s, 1) - psi_ik(s, 0)) / a_k        e_kl = r_k c_kl r_l,
// and let H(S) be the sum, over the sets of disjoint pairs in S, of the product of their e. With the links X cut, BP
// would believe p_X(s) ~ f_i(s) prod_{k not in X} a_k; the corrected belief is G_i^X(s) ~ p_X(s) H(not X).
// Without the link ij, the two ends must agree about j:
//     q_j(1) = G_j^{i}(1) - sum_k c_jk E[ r_k H(not j, k) ] / E[ H(not j) ]        with E over s under p_{j}.
// The linear variant keeps the first order in c. For Ising tables these are the paper's equations in tanh J.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

#include <factorix/methods/cavity/cavities.hpp>

namespace factorix::detail {

/// Moves the fields out of a positive 2x2 table of logarithms, leaving a pure coupling.
inline void extract_fields(std::array<double, 4>& logs, double* first, double* second) {
    if (*std::min_element(logs.begin(), logs.end()) == -infinity) return;
    first[1] += (logs[1] + logs[3] - logs[0] - logs[2]) / 2;
    second[1] += (logs[2] + logs[3] - logs[0] - logs[1]) / 2;
    const double coupling = (logs[0] + logs[3] - logs[1] - logs[2]) / 4;
    logs = {coupling, -coupling, -coupling, coupling};
}

/// The same distribution as a binary, pairwise `model`, in which factor i is the field of variable i and each further
/// factor is the only one on its pair. The pairs are in ascending order.
inline Model ising_form(const Model& model, const Progress& progress) {
    Effort effort("mr's set-up", progress);
    std::map<std::array<Index, 2>, std::array<double, 4>> merged;
    std::vector<double> fields(model.total_states());
    for (Index f = 0; f < model.num_factors(); ++f) {
        const Span<const Index> scope = model.scope(f);
        effort.spend(Effort::item);
        std::array<double, 4> logs{};
        model.log_table(f, logs.data());
        if (scope.empty() && logs[0] == -infinity) throw ImpossibleEvidence();
        for (State s = 0; s < 2 && scope.size() == 1; ++s) fields[model.state_offset(scope[0]) + s] += logs[s];
        if (scope.size() < 2) continue;
        if (scope[0] > scope[1]) std::swap(logs[1], logs[2]);
        std::array<double, 4>& sums = merged[{std::min(scope[0], scope[1]), std::max(scope[0], scope[1])}];
        for (std::size_t at = 0; at < 4; ++at) sums[at] += logs[at];
    }
    for (auto& [ends, logs] : merged) {
        extract_fields(logs, &fields[model.state_offset(ends[0])], &fields[model.state_offset(ends[1])]);
    }
    ModelBuilder builder(model.vars());
    const auto add = [&](Span<const Index> scope, Span<double> logs) {
        subtract_largest(logs);
        builder.add_factor(scope, builder.add_log_table(logs));
        effort.spend(Effort::item);
    };
    for (Index i = 0; i < model.num_vars(); ++i) add({&i, 1}, {&fields[model.state_offset(i)], 2});
    for (auto& [ends, logs] : merged) add(ends, logs);
    return std::move(builder).build();
}

class SpinEquations {
public:
    using Pair = std::array<double, 2>;

    /// The absolute error that a covariance may have.
    static constexpr double precision = 1e-12;

    /// `ising` comes from `ising_form`. The covariances start at 0, which is BP.
    SpinEquations(const Model& ising, bool linear) : linear_(linear), spins_(ising.num_vars()) {
        for (Index i = 0; i < ising.num_vars(); ++i) ising.log_table(i, spins_[i].log_field.data());
        for (Index f = ising.num_vars(); f < ising.num_factors(); ++f) {
            const Index i = ising.scope(f)[0], j = ising.scope(f)[1];
            double t[4];
            ising.log_table(f, t);
            spins_[i].links.emplace_back(j, spins_[j].links.size(), Pair{t[0], t[2]}, Pair{t[1], t[3]});
            spins_[j].links.emplace_back(i, spins_[i].links.size() - 1, Pair{t[0], t[1]}, Pair{t[2], t[3]});
        }
        for (Spin& spin : spins_) spin.covariances.resize(spin.links.size() * spin.links.size());
    }

    /// For the neighbours of i at places j and k, in ascending order of neighbours.
    void set_covariance(Index i, std::size_t j, std::size_t k, double value) {
        Spin& spin = spins_[i];
        spin.covariances[j * spin.links.size() + k] = spin.covariances[k * spin.links.size() + j] = value;
    }

    /// Where the search for q starts. The equations have false roots too, so the cavity's own estimate is best.
    void set_start(Index i, std::size_t j, Pair distribution) { spins_[i].links[j].cavity = distribution; }

    /// Forms every belief from the starting point; once time is up, to the first order only.
    void start(const Progress& progress) {
        for (Spin& spin : spins_) {
            progress.check();
            linear_ = linear_ || progress.out_of_time();
            publish(spin);
        }
    }

    /// Updates the cavity of i, and returns the largest change in a mean spin.
    double update(Index i, double damping) {
        Spin& spin = spins_[i];
        const Pair before = spin.belief;
        double change = 0, excess = 0;
        for (Link& link : spin.links) {
            const Link& twin = spins_[link.neighbour].links[link.twin];
            const Pair& target = twin.without;
            const Pair wanted{target[0] + link.correction, target[1] - link.correction}, next = clipped(wanted);
            excess = std::max(excess, std::abs(wanted[0] - next[0]));
            change = std::max(change, std::abs(next[1] - link.cavity[1]));
            for (State x = 0; x < 2; ++x) link.cavity[x] = damping * link.cavity[x] + (1 - damping) * next[x];
            for (State x = 0; x < 2; ++x)
                change = std::max(change, hidden_change(link.log_cavity[x], twin.log_without[x]));
            link.log_cavity = twin.log_without;
        }
        publish(spin);
        spin.sound = spin.sound && excess < slack;
        return 2 * std::max(change, std::abs(spin.belief[1] - before[1]));
    }

    Pair belief(Index i) const { return clipped(spins_[i].belief); }

    /// False where the expansion has broken down: a normaliser is not positive, a probability is outside [0, 1], or
    /// errors in the covariances would show in the belief.
    bool sound(Index i) const { return spins_[i].sound && std::min(spins_[i].belief[0], spins_[i].belief[1]) > -slack; }

private:
    /// How far rounding may take a probability outside [0, 1], and how far errors in the covariances may move a belief.
    static constexpr double slack = 1e-7, most_doubt = 1e-5;

    struct Link {
        Link(Index other, std::size_t place, Pair first, Pair second)
            : neighbour(other), twin(place), logs{first, second} {
            for (State s = 0; s < 2; ++s) table[s] = {std::exp(logs[s][0]), std::exp(logs[s][1])};
        }

        Index neighbour;
        std::size_t twin;                   // this link's place among the neighbour's
        std::array<Pair, 2> logs, table{};  // [own state][neighbour's state]
        Pair cavity{0.45, 0.55};            // q, from libDAI's start, which breaks a tie between two phases
        Pair without{0.5, 0.5};             // G with this link cut
        Pair log_cavity{}, log_without{};   // BP's part of those two, which stands for them where they underflow
        double correction = 0;              // what is taken off the neighbour's G to give q
    };
    struct Spin {
        Pair log_field{}, belief{0.5, 0.5};
        std::vector<Link> links;
        std::vector<double> covariances;
        bool sound = true;
    };

    static Pair clipped(Pair p) { return p[0] < 0 ? Pair{0, 1} : p[1] < 0 ? Pair{1, 0} : p; }

    static double underflowed_log(const Link& link, State s) {
        Wide a;
        for (State x = 0; x < 2; ++x) {
            const double log_q = link.cavity[x] > tiny_belief ? std::log(link.cavity[x])
                                                              : std::min(link.log_cavity[x], std::log(tiny_belief));
            a += Wide::from_log(link.logs[s][x] + log_q);
        }
        return a.log();
    }

    /// Fills `ratios_` with r, `logs_` with ln a, and `tails_[k]` with the sum of ln a from k on.
    void weigh_links(const Spin& spin) {
        const std::size_t degree = spin.links.size();
        ratios_.resize(degree);
        logs_.resize(degree);
        tails_.assign(degree + 1, Pair{});
        for (std::size_t k = degree; k-- > 0;) {
            const Link& link = spin.links[k];
            for (State s = 0; s < 2; ++s) {
                const double a = link.table[s][0] * link.cavity[0] + link.table[s][1] * link.cavity[1];
                ratios_[k][s] = a > tiny_belief ? (link.table[s][1] - link.table[s][0]) / a : 0;
                logs_[k][s] = a > tiny_belief ? std::log(a) : underflowed_log(link, s);
                tails_[k][s] = tails_[k + 1][s] + logs_[k][s];
            }
        }
    }

    Pair pair_weight(const Spin& spin, std::size_t k, std::size_t l) const {
        const double c = spin.covariances[k * spin.links.size() + l];
        return {ratios_[k][0] * c * ratios_[l][0], ratios_[k][1] * c * ratios_[l][1]};
    }

    /// Full: H of every subset, by its bits. Linear: the sum of e over the pairs without k, and lastly over all.
    void sum_pairings(const Spin& spin) {
        const std::size_t degree = spin.links.size();
        if (linear_) {
            sums_.assign(degree + 1, Pair{});
            for (std::size_t k = 0; k < degree; ++k) {
                for (std::size_t l = 0; l < k; ++l) {
                    const Pair e = pair_weight(spin, k, l);
                    for (State s = 0; s < 2; ++s) {
                        sums_[k][s] += e[s];
                        sums_[l][s] += e[s];
                        sums_[degree][s] += e[s];
                    }
                }
            }
            for (std::size_t k = 0; k < degree; ++k) {
                sums_[k] = {sums_[degree][0] - sums_[k][0], sums_[degree][1] - sums_[k][1]};
            }
            return;
        }
        sums_.resize(std::size_t{1} << degree);
        sums_[0] = {1, 1};
        for (std::size_t k = 0; k < degree; ++k) {  // k is either alone, or paired with an earlier l
            const std::size_t top = std::size_t{1} << k;
            std::copy_n(sums_.begin(), top, &sums_[top]);
            for (std::size_t l = 0; l < k; ++l) {
                const Pair e = pair_weight(spin, k, l);
                const std::size_t bit = std::size_t{1} << l;
                for (std::size_t set = bit; set < top; set = (set + 1) | bit) {
                    for (State s = 0; s < 2; ++s) sums_[top + set][s] += e[s] * sums_[set - bit][s];
                }
            }
        }
    }

    /// G with link j cut, or none for j = degree, from the logarithms of BP's belief. Also sets link j's correction.
    Pair corrected(Spin& spin, std::size_t j, Pair p) const {
        const std::size_t degree = spin.links.size();
        const std::size_t kept = linear_ ? 0 : (sums_.size() - 1) & ~(std::size_t{1} << j);
        if (std::max(p[0], p[1]) == -infinity) {
            spin.sound = false;
            p = {0, 0};
        }
        const double most = std::max(p[0], p[1]);
        if (j < degree) spin.links[j].log_without = {p[0] - most, p[1] - most};
        const double odds = std::exp(-std::abs(p[0] - p[1]));
        p = p[0] > p[1] ? Pair{1 / (1 + odds), odds / (1 + odds)} : Pair{odds / (1 + odds), 1 / (1 + odds)};
        const Pair& h = sums_[linear_ ? j : kept];
        const double mean = p[0] * h[0] + p[1] * h[1];
        Pair g = linear_ ? Pair{p[0] * (1 + h[0] - mean), p[1] * (1 + h[1] - mean)}
                         : Pair{p[0] * h[0] / mean, p[1] * h[1] / mean};
        double correction = 0;
        for (std::size_t k = 0; j < degree && k < degree; ++k) {
            const Pair rest = linear_ ? Pair{1, 1} : sums_[kept & ~(std::size_t{1} << k)];
            const double c = spin.covariances[j * degree + k];
            correction += c * p[0] * ratios_[k][0] * rest[0] + c * p[1] * ratios_[k][1] * rest[1];
        }
        if (!linear_) correction /= mean;
        if (!std::isfinite(g[0] + g[1] + correction) || (!linear_ && mean <= 0)) {
            spin.sound = false;
            g = p;
            correction = 0;
        }
        if (j < degree) spin.links[j].correction = correction;
        if (j == degree && doubt(spin, p) > most_doubt * (linear_ ? 1 : mean)) spin.sound = false;
        return g;
    }

    /// How far errors in the covariances can move the mean of H under `p`. That is far where strong couplings favour
    /// states that the cavity makes rare. No covariance exceeds the probability of the rarest state.
    double doubt(const Spin& spin, Pair p) const {
        double total = 0;
        for (std::size_t k = 0; k < spin.links.size(); ++k) {
            for (State s = 0; s < 2 && spin.links.size() > 1; ++s) {  // where a has underflowed, so has the covariance
                if (logs_[k][s] > -infinity && logs_[k][s] <= std::log(tiny_belief)) total += p[s];
            }
            for (std::size_t l = 0; l < k; ++l) {
                const Pair &one = spin.links[k].cavity, &other = spin.links[l].cavity;
                const double error = std::min({precision, one[0], one[1], other[0], other[1]});
                for (State s = 0; s < 2; ++s) total += std::abs(p[s] * ratios_[k][s] * error * ratios_[l][s]);
            }
        }
        return total;
    }

    void publish(Spin& spin) {
        weigh_links(spin);
        sum_pairings(spin);
        spin.sound = true;
        Pair head = spin.log_field;
        for (std::size_t j = 0; j < spin.links.size(); ++j) {
            spin.links[j].without = corrected(spin, j, {head[0] + tails_[j + 1][0], head[1] + tails_[j + 1][1]});
            head = {head[0] + logs_[j][0], head[1] + logs_[j][1]};
        }
        spin.belief = corrected(spin, spin.links.size(), head);
    }

    bool linear_;
    std::vector<Spin> spins_;
    std::vector<Pair> ratios_, logs_, tails_, sums_;
};

}  // namespace factorix::detail
