// A hidden Markov model's tables, laid out for the kernels.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <factorix/methods/chain/steps.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/span.hpp>
#include <factorix/support/wide.hpp>

namespace factorix::detail::chain {

/// What a state that could die away is held at; see runner.hpp.
inline constexpr double state_floor = 0x1p-600;

/// Makes room, and keeps none of the values.
template <class Vector>
void grow(Vector& room, std::size_t size) {
    if (size <= room.size()) return;
    MemoryLimit{}.require(static_cast<double>(size * sizeof room[0]), "a pass along the sequence");
    room = Vector(size);
}

/// Rows are padded to `width`. A padded state emits nothing, so it never holds any probability; but the way into it is
/// open, so that it is never the least of a carried vector.
struct Tables {
    /// `transition` is [from][to] and `emits` is [state][symbol].
    Tables(Span<const double> start, Span<const double> transition, Span<const double> emits)
        : states(start.size()),
          symbols(emits.size() / states),
          kernels(&kernels_for(states)),
          width(kernels->padded(states)),
          initial(width, 0.0),
          log_initial(states),
          forward(width * width, 1.0),
          backward(width * width, 0.0),
          emission((symbols + 1) * width, 0.0),
          least_transition(*std::min_element(transition.begin(), transition.end())) {
        for (std::size_t i = 0; i < states; ++i) {
            initial[i] = start[i];
            log_initial[i] = std::log(start[i]);
            emission[i] = 1;
            for (std::size_t y = 0; y < symbols; ++y) emission[(y + 1) * width + i] = emits[i * symbols + y];
            for (std::size_t j = 0; j < states; ++j) {
                forward[i * width + j] = backward[j * width + i] = transition[i * states + j];
            }
        }
    }

    Tables logarithms() const {
        Tables logs = *this;
        for (Buffer<double>* table : {&logs.initial, &logs.forward, &logs.backward, &logs.emission}) {
            for (double& entry : *table) entry = std::log(entry);
        }
        return logs;
    }

    /// Whether every state leads to every other, so that none can die away.
    bool mixing() const { return least_transition > state_floor; }

    /// How many steps make about a millisecond of work: the stretch between two looks at the `Progress`.
    std::size_t stretch() const {
        constexpr std::size_t products = 1 << 22,
                              overhead = 100;  // in a millisecond, and the equal of a step's own cost
        return 1 + products / (width * width + overhead);
    }

    std::size_t states, symbols;
    const ChainKernels* kernels;
    std::size_t width;
    Buffer<double> initial, log_initial, forward, backward, emission;
    double least_transition;
};

/// The transitions that are possible. Models that need `Wide` numbers tend to have few.
struct Transition {
    std::uint32_t from, to;
    Wide chance;
};

inline std::vector<Transition> possible_transitions(const Tables& tables) {
    std::vector<Transition> transitions;
    for (std::uint32_t i = 0; i < tables.states; ++i) {
        for (std::uint32_t j = 0; j < tables.states; ++j) {
            if (const double chance = tables.forward[i * tables.width + j]; chance > 0)
                transitions.push_back({i, j, chance});
        }
    }
    return transitions;
}

}  // namespace factorix::detail::chain
