// The inner loops of a circuit, on one case or on a tile of cases with one in each lane. See each_isa.inl.

/// The numbers of one cell, as N values of type V.
template <bool Wide>
struct CircuitCell {
    using V = std::conditional_t<Wide, Pack<double>, double>;
    static constexpr std::size_t N = Wide ? jtree::tile_cases / lanes<double> : 1;
    V part[N];
};

template <bool Wide, bool Parameter>
FACTORIX_INLINE typename CircuitCell<Wide>::V circuit_operand(const double* table, std::size_t entry,
                                                              std::size_t part) {
    if constexpr (!Wide) {
        return table[entry];
    } else if constexpr (Parameter) {
        return broadcast(table[entry]);
    } else {
        return load(table + entry * jtree::tile_cases + part * lanes<double>);
    }
}

template <bool Wide, bool Max, bool ParameterX, bool ParameterY, bool Counts>
FACTORIX_INLINE void circuit_rows(const jtree::CircuitMemory& machine, const jtree::Instruction& step) {
    using Cell = CircuitCell<Wide>;
    constexpr std::size_t width = Wide ? jtree::tile_cases : 1;
    const double* const x = ParameterX ? machine.parameters + step.x : machine.cells + step.x * width;
    const double* const y = ParameterY ? machine.parameters + step.y : machine.cells + step.y * width;
    const jtree::Term* const terms = machine.terms + step.listing.first_term;
    const std::uint32_t* const ends = machine.ends + step.listing.first_end;
    double* out = Counts ? machine.counts + step.out * lanes<double> : machine.cells + step.out * width;
    const jtree::Term* term = terms;
    for (std::size_t row = 0, rows = step.listing.rows; row < rows; ++row, out += Counts ? lanes<double> : width) {
        typename Cell::V total[Cell::N] = {};
        for (const jtree::Term* const end = terms + ends[row]; term != end; ++term) {
#pragma GCC unroll 8
            for (std::size_t i = 0; i < Cell::N; ++i) {
                total[i] = fold_product<Max>(total[i], circuit_operand<Wide, ParameterX>(x, term->x, i),
                                             circuit_operand<Wide, ParameterY>(y, term->y, i));
            }
        }
        if constexpr (!Wide) {
            *out = total[0];
        } else {
#pragma GCC unroll 8
            for (std::size_t i = 0; i < Cell::N; ++i) {
                if (!Counts) store(out + i * lanes<double>, total[i]);
                if (Counts && i > 0) total[0] += total[i];
            }
            if (Counts) store(out, load(out) + total[0]);
        }
    }
}

template <bool Wide>
void circuit_scale(const jtree::CircuitMemory& machine, const jtree::Instruction& step) {
    using V = typename CircuitCell<Wide>::V;
    constexpr std::size_t parts = CircuitCell<Wide>::N;
    for (std::size_t i = 0; i < parts; ++i) {
        V* const cells = reinterpret_cast<V*>(machine.cells) + i;
        V* const table = cells + step.out * parts;
        if (step.kind == jtree::Instruction::rescale) {
            V most = V{} + 0x1p-1000;
            for (std::size_t k = 0; k < step.listing.rows; ++k) most = larger(most, table[k * parts]);
            const Pack<double> exponent = exponent_of<double>(smaller(Pack<double>{} + most, broadcast(0x1p1000)));
            if constexpr (Wide) {
                cells[step.y * parts] = power_of_two<double>(-exponent);
                cells[jtree::Circuit::exponent_cell] += exponent;
            } else {
                cells[step.y] = power_of_two<double>(-exponent)[0];
                cells[jtree::Circuit::exponent_cell] += exponent[0];
            }
        }
        const V factor = cells[step.y * parts];
        for (std::size_t k = 0; k < step.listing.rows; ++k) table[k * parts] *= factor;
    }
}

/// `floor` is added to every entry that is computed.
template <bool Wide, bool Max>
void circuit_steps(const jtree::CircuitMemory machine, const jtree::Instruction* step, std::size_t count,
                   double floor) {
    using jtree::Instruction;
    constexpr std::size_t width = Wide ? jtree::tile_cases : 1;
    for (const Instruction* const end = step + count; step != end; ++step) {
        if (step->kind == Instruction::cell_cell) {
            circuit_rows<Wide, Max, false, false, false>(machine, *step);
        } else if (step->kind == Instruction::cell_parameter) {
            circuit_rows<Wide, Max, false, true, false>(machine, *step);
        } else if (step->kind == Instruction::parameter_parameter) {
            circuit_rows<Wide, Max, true, true, false>(machine, *step);
        } else if (step->kind >= Instruction::rescale) {
            circuit_scale<Wide>(machine, *step);
            continue;
        } else if constexpr (Wide && !Max) {
            if (step->kind == Instruction::count_cell) circuit_rows<true, false, false, false, true>(machine, *step);
            if (step->kind != Instruction::count_cell) circuit_rows<true, false, false, true, true>(machine, *step);
        }
        if (floor > 0) scale_entries(machine.cells + step->out * width, step->listing.rows * width, 1, floor);
    }
}

inline void run_circuit(const jtree::CircuitMemory& machine, bool wide, bool max, const jtree::Instruction* steps,
                        std::size_t count, double floor) {
    if (wide) return (max ? circuit_steps<true, true> : circuit_steps<true, false>)(machine, steps, count, floor);
    (max ? circuit_steps<false, true> : circuit_steps<false, false>)(machine, steps, count, floor);
}

/// For a tile: the weights of a variable whose domain is `states`, given the state `seen` in each case, or -1.
inline void tile_indicators(const double* seen, const std::uint32_t* states, std::size_t count, double* weights) {
    for (std::size_t first = 0; first < jtree::tile_cases; first += lanes<double>) {
        const Pack<double> state = load(seen + first), missing = state < 0.0 ? broadcast(1.0) : broadcast(0.0);
        for (std::size_t k = 0; k < count; ++k) {
            store(weights + k * jtree::tile_cases + first,
                  state == static_cast<double>(states[k]) ? broadcast(1.0) : missing);
        }
    }
}

/// For a tile: turns the derivatives of a variable's weights into its marginal, or zeros where it has none.
inline void tile_marginal(const double* weights, double* derivatives, std::size_t count) {
    for (std::size_t first = 0; first < jtree::tile_cases; first += lanes<double>) {
        const std::size_t end = first + count * jtree::tile_cases;
        Pack<double> total{};
        for (std::size_t at = first; at < end; at += jtree::tile_cases) {
            store(derivatives + at, load(weights + at) * load(derivatives + at));
            total += load(derivatives + at);
        }
        total = total > 0.0 ? total : broadcast(1.0);
        for (std::size_t at = first; at < end; at += jtree::tile_cases)
            store(derivatives + at, load(derivatives + at) / total);
    }
}

/// For a tile: ln(value 2^exponent).
inline void tile_logarithms(const double* values, const double* exponents, double* out) {
    for (std::size_t first = 0; first < jtree::tile_cases; first += lanes<double>) {
        store(out + first, log_lanes<double>(load(values + first)) + load(exponents + first) * jtree::ln2);
    }
}
