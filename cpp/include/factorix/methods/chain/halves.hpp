// One long sequence on two threads. Each step of a pass waits for the one before, so the only work to share is the two
// ends: one pass runs forwards to the middle, and another backwards to it. With their last messages m and n,
//     P(symbols) = sum_ij m(i) A(i, j) n(j),
// and likewise with a maximum for Viterbi's path, which is then traced outwards from the middle.
#pragma once
#include <array>
#include <cmath>
#include <optional>

#include <factorix/methods/chain/runner.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::chain {

class Halves {
public:
    /// It goes by size alone, so that no answer depends on the number of threads.
    static bool suits(const Tables& tables, Symbols symbols) {
        constexpr std::size_t least_steps = 64, parts_of_a_stretch = 4;  // sharing must save more than it costs
        return symbols.size() > std::max(least_steps, tables.stretch() / parts_of_a_stretch);
    }

    Halves(const Tables& tables, Symbols symbols, std::size_t threads, const Progress& progress)
        : tables_(tables),
          progress_(progress),
          threads_(threads),
          middle_(symbols.size() / 2),
          parts_{{{symbols.data(), middle_}, {symbols.data() + middle_, symbols.size() - middle_}}},
          runners_{{{tables, progress}, {tables, progress, Runner::Direction::backwards}}} {}

    /// The log-likelihood, unless a state that one half has lost to underflow could matter to the other.
    std::optional<double> sum() {
        if (!tables_.mixing()) return std::nullopt;
        std::array<std::optional<ChainPass>, 2> passes;
        each_half([&](std::size_t h) { passes[h] = runners_[h].forward(parts_[h], {}, 0); });
        if (!passes[0] || !passes[1]) return std::nullopt;
        const ChainPass &early = *passes[0], &late = *passes[1];
        if (early.sum == 0 || late.sum == 0) return -infinity;
        double link = 0;
        each_transition([&](std::size_t i, std::size_t j, double chance) {
            link += early.message[i] / early.sum * chance * (late.message[j] / late.sum);
        });
        return early.log_sum() + std::log(link) + late.log_sum();
    }

    /// As `Runner::maximise`.
    double maximise(std::int32_t* path) {
        std::array<ChainPass, 2> passes;
        each_half([&](std::size_t h) { passes[h] = runners_[h].best_scores(parts_[h]); });
        std::array<std::size_t, 2> ends{};
        double best = -infinity;
        each_transition([&](std::size_t i, std::size_t j, double log_chance) {
            const double score = passes[0].message[i] + log_chance + passes[1].message[j];
            if (score <= best) return;
            best = score;
            ends = {i, j};
        });
        each_half([&](std::size_t h) { runners_[h].trace(parts_[h].size(), ends[h], path + h * middle_); });
        return best;
    }

private:
    template <class Work>
    void each_half(const Work& work) const {
        parallel_for(2, threads_, [&](std::size_t h, std::size_t /*worker*/) { work(h); }, progress_);
    }

    template <class Visit>
    void each_transition(const Visit& visit) const {
        for (std::size_t i = 0; i < tables_.states; ++i) {
            for (std::size_t j = 0; j < tables_.states; ++j) visit(i, j, tables_.forward[i * tables_.width + j]);
        }
    }

    const Tables& tables_;
    const Progress& progress_;
    std::size_t threads_, middle_;
    std::array<Symbols, 2> parts_;
    std::array<Runner, 2> runners_;
};

}  // namespace factorix::detail::chain
