// The inner loops of a circuit, on one case or on a tile of cases with one in each lane. See each_isa.inl.

/// The numbers of one cell, as N values of type V.
template <bool Tiled>
struct CircuitCell {
    using V = std::conditional_t<Tiled, Pack<double>, double>;
    static constexpr std::size_t N = Tiled ? jtree::tile_cases / lanes<double> : 1;
    V part[N];
};

template <bool Tiled, bool Parameter>
FACTORIX_INLINE typename CircuitCell<Tiled>::V circuit_operand(const double* table, std::size_t entry,
                                                               std::size_t part) {
    if constexpr (!Tiled) {
        return table[entry];
    } else if constexpr (Parameter) {
        return broadcast(table[entry]);
    } else {
        return load(table + entry * jtree::tile_cases + part * lanes<double>);
    }
}

template <bool Tiled, bool Max, bool ParameterX, bool ParameterY, bool Counts>
FACTORIX_INLINE void circuit_rows(const jtree::CircuitMemory& memory, const jtree::Instruction& step) {
    using Cell = CircuitCell<Tiled>;
    constexpr std::size_t width = Tiled ? jtree::tile_cases : 1;
    const double* const x = ParameterX ? memory.parameters + step.x : memory.cells + step.x * width;
    const double* const y = ParameterY ? memory.parameters + step.y : memory.cells + step.y * width;
    const jtree::Term* const terms = memory.terms + step.listing.first_term;
    const std::uint32_t* const ends = memory.ends + step.listing.first_end;
    double* out = Counts ? memory.counts + step.out * lanes<double> : memory.cells + step.out * width;
    const jtree::Term* term = terms;
    for (std::size_t row = 0, rows = step.listing.rows; row < rows; ++row, out += Counts ? lanes<double> : width) {
        typename Cell::V total[Cell::N] = {};
        for (const jtree::Term* const end = terms + ends[row]; term != end; ++term) {
#pragma GCC unroll 8
            for (std::size_t i = 0; i < Cell::N; ++i) {
                total[i] = fold_product<Max>(total[i], circuit_operand<Tiled, ParameterX>(x, term->x, i),
                                             circuit_operand<Tiled, ParameterY>(y, term->y, i));
            }
        }
        if constexpr (!Tiled) {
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

template <bool Tiled>
void circuit_scale(const jtree::CircuitMemory& memory, const jtree::Instruction& step) {
    using V = typename CircuitCell<Tiled>::V;
    constexpr std::size_t parts = CircuitCell<Tiled>::N;
    for (std::size_t i = 0; i < parts; ++i) {
        V* const cells = reinterpret_cast<V*>(memory.cells) + i;
        V* const table = cells + step.out * parts;
        if (step.kind == jtree::Instruction::rescale) {
            V most = V{} + 0x1p-1000;
            for (std::size_t k = 0; k < step.listing.rows; ++k) most = larger(most, table[k * parts]);
            const Pack<double> exponent = exponent_of<double>(smaller(Pack<double>{} + most, broadcast(0x1p1000)));
            if constexpr (Tiled) {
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
template <bool Tiled, bool Max>
void circuit_steps(const jtree::CircuitMemory memory, const jtree::Instruction* step, std::size_t count, double floor) {
    using jtree::Instruction;
    constexpr std::size_t width = Tiled ? jtree::tile_cases : 1;
    for (const Instruction* const end = step + count; step != end; ++step) {
        if (step->kind == Instruction::cell_cell) {
            circuit_rows<Tiled, Max, false, false, false>(memory, *step);
        } else if (step->kind == Instruction::cell_parameter) {
            circuit_rows<Tiled, Max, false, true, false>(memory, *step);
        } else if (step->kind == Instruction::parameter_parameter) {
            circuit_rows<Tiled, Max, true, true, false>(memory, *step);
        } else if (step->kind >= Instruction::rescale) {
            circuit_scale<Tiled>(memory, *step);
            continue;
        } else if constexpr (Tiled && !Max) {
            if (step->kind == Instruction::count_cell) circuit_rows<true, false, false, false, true>(memory, *step);
            if (step->kind != Instruction::count_cell) circuit_rows<true, false, false, true, true>(memory, *step);
        }
        if (floor > 0) scale_entries(memory.cells + step->out * width, step->listing.rows * width, 1, floor);
    }
}

inline void run_circuit(const jtree::CircuitMemory& memory, bool tiled, bool max, const jtree::Instruction* steps,
                        std::size_t count, double floor) {
    if (tiled) return (max ? circuit_steps<true, true> : circuit_steps<true, false>)(memory, steps, count, floor);
    (max ? circuit_steps<false, true> : circuit_steps<false, false>)(memory, steps, count, floor);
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
