// The contraction of two tables, on vector lanes and threads. Every larger contraction is a sequence of these.
#pragma once
#include <atomic>
#include <cmath>
#include <vector>

#include <factorix/model/contract/tiling.hpp>
#include <factorix/support/lanes.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/range_guard.hpp>
#include <factorix/support/threads.hpp>

#define FACTORIX_KERNELS "factorix/model/contract/kernels.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

/// How terms combine, and whether the tables hold logarithms.
struct Ring {
    bool max = false, logs = false;

    double zero() const { return max || logs ? -infinity : 0; }
    double times(double a, double b) const { return logs ? a + b : a * b; }
    double plus(double a, double b) const {
        if (max) return std::max(a, b);
        if (!logs) return a + b;
        const double high = std::max(a, b), gap = std::min(a, b) - high;
        constexpr double negligible = -45;                                  // e^-45 is far below the last digit of 1
        return gap > negligible ? high + std::log1p(std::exp(gap)) : high;  // the gap of two zeros is NaN
    }
};

/// Calls `task(number, worker)` as `parallel_for` does, and raises the range faults of every thread on the caller's.
template <class Task>
void parallel_for_in_range(std::size_t count, std::size_t threads, const Task& task) {
    std::atomic<bool> underflow{false}, overflow{false};
    unwatched([&] {
        parallel_for(count, threads, [&](std::size_t number, std::size_t worker) {
            const RangeFaults faults = watch_range([&] { task(number, worker); });
            if (faults.underflow) underflow = true;
            if (faults.overflow) overflow = true;
        });
    });
    raise_range_faults({underflow, overflow});
}

/// What a run may use.
struct Allowance {
    std::size_t threads = 0;
    Progress progress{};

    void check() const {
        unwatched([this] { progress.check(); });  // the listener may do arithmetic of its own
    }
};

/// The terms in one thread's task: some ten microseconds, which outweigh handing it over.
inline constexpr std::size_t task_terms = 1 << 15;

/// In pairs, since stores are the bottleneck.
inline void gather_entries(const double* table, const std::size_t* places, std::size_t count, double* out) {
#pragma GCC unroll 2
    for (std::size_t k = 0; k + 1 < count; k += 2) baseline::store(out + k, baseline::gather(table, places + k));
    out[count - 1] = table[places[count - 1]];
}

class PairContraction {
public:
    /// It may be called again, and then reuses its memory. Finding a good tiling takes microseconds, so a plan that is
    /// run only `once` does without one on small jobs.
    void plan(const Axes& axes, bool once) {
        constexpr std::size_t terms_worth_planning = 1500, terms_worth_lanes = 160;  // as measured
        tiling_.plan(axes, once ? terms_worth_planning : terms_worth_lanes);
    }

    /// The range flags of any other threads are raised on the caller's.
    void run(Ring ring, const double* x, const double* y, double* out, const Allowance& allowance) const {
        const Tiling& tiling = tiling_;
        if (tiling.run == 1) return scalar_tile(ring, x, y, out, true);
        if (tiling.swapped) std::swap(x, y);
        const std::size_t tile = tiling.rows.size() * tiling.terms.size() * tiling.run;
        const std::size_t grain = std::max<std::size_t>(1, task_terms / tile);
        const std::size_t tiles = tiling.outer_rows * tiling.outer_terms;
        if (tiles < 2 * grain) return run_tiles(ring, x, y, out, 0, tiles, allowance);

        // Threads share out the rows; where those are few, they share out the terms, each into a table of its own.
        // Those tables are added up by one thread, so a large result has only two.
        constexpr std::size_t enough_rows = 4, most_parts = 8, large_result = 2048, most_tasks = 64;
        const bool by_terms = tiling.outer_rows < enough_rows && tiling.outer_terms >= most_parts;
        const std::size_t parts =
            by_terms ? std::min(tiles / grain, tiling.out_size > large_result ? 2 : most_parts) : 1;
        const std::size_t rows_each =
            by_terms ? 1 : std::max(grain / tiling.outer_terms, tiling.outer_rows / most_tasks + 1);
        Buffer<double> partial((parts - 1) * tiling.out_size);
        const auto task = [&](std::size_t number, std::size_t /*worker*/) {
            const std::size_t part = number % parts, row = number / parts * rows_each, terms = tiling.outer_terms;
            const std::size_t last_row = std::min(row + rows_each, tiling.outer_rows) - 1;
            run_tiles(ring, x, y, part == 0 ? out : &partial[(part - 1) * tiling.out_size],
                      row * terms + terms * part / parts, last_row * terms + terms * (part + 1) / parts, allowance);
            allowance.check();
        };
        parallel_for_in_range((tiling.outer_rows + rows_each - 1) / rows_each * parts, allowance.threads, task);
        for (std::size_t first = 0; first < partial.size(); first += tiling.out_size) {
            for (std::size_t k = 0; k < tiling.out_size; ++k) out[k] = ring.plus(out[k], partial[first + k]);
        }
    }

private:
    template <class Fold>
    void scalar_rows(double zero, const double* x, const double* y, double* out, bool fresh, const Fold& fold) const {
        for (std::size_t lane = 0; lane < tiling_.run; ++lane, ++x, y += tiling_.scalar_y ? 0 : 1, ++out) {
            for (const Offsets& row : tiling_.rows) {
                double total = fresh ? zero : out[row.out];
                for (const Offsets& term : tiling_.terms) total = fold(total, x[row.x + term.x], y[row.y + term.y]);
                out[row.out] = total;
            }
        }
    }

    void scalar_tile(Ring ring, const double* x, const double* y, double* out, bool fresh) const {
        if (!ring.logs && !ring.max) {
            return scalar_rows(0, x, y, out, fresh, [](double total, double a, double b) { return total + a * b; });
        }
        scalar_rows(ring.zero(), x, y, out, fresh,
                    [ring](double total, double a, double b) { return ring.plus(total, ring.times(a, b)); });
    }

    static void pack(const Packing& packing, const double* table, double* buffer) {
        for (const std::size_t row : packing.rows) {
            gather_entries(table + row, packing.lanes.data(), packing.lanes.size(), buffer);
            buffer += packing.lanes.size();
        }
    }

    void unpack(Ring ring, const double* buffer, double* table) const {
        const Packing& packing = tiling_.packings[2];
        const std::size_t* const lanes = packing.lanes.data();
        const std::size_t run = tiling_.run, folded = tiling_.folded_lanes.size();
        for (const std::size_t row : packing.rows) {
            double* const to = table + row;
            if (folded == 1) {
#pragma GCC unroll 4
                for (std::size_t lane = 0; lane < run; ++lane) to[lanes[lane]] = buffer[lane];
            } else {
                for (const Offsets& lane : tiling_.kept_lanes) {
                    double total = buffer[lane.x];
                    for (std::size_t k = 1; k < folded; ++k) {
                        total = ring.plus(total, buffer[lane.x + tiling_.folded_lanes[k].x]);
                    }
                    to[lane.out] = total;
                }
            }
            buffer += run;
        }
    }

    /// Overwrites the part of `out` that tiles `begin` to `end` reach with their total.
    void run_tiles(Ring ring, const double* x, const double* y, double* out, std::size_t begin, std::size_t end,
                   const Allowance& allowance) const {
        const auto& packings = tiling_.packings;
        const auto padded = [&](std::size_t t) { return whole_vectors(packings[t].size()); };
        Buffer<double> scratch(padded(0) + padded(1) + padded(2));
        double* const buffers[] = {scratch.data(), scratch.data() + padded(0), scratch.data() + padded(0) + padded(1)};
        const auto kernel = FACTORIX_DISPATCH(contract_tile);
        const bool vectors = !ring.logs && tiling_.run >= max_lanes<double>, packs_out = padded(2) > 0;
        const double* held[] = {nullptr, nullptr};
        Odometer place(tiling_.outer.data(), tiling_.outer.size(), begin);
        for (std::size_t tile = begin, term = begin % tiling_.outer_terms; tile < end; ++tile, place.next()) {
            const double* from[] = {x + place.at.x, y + place.at.y};
            for (std::size_t t = 0; t < 2; ++t) {
                if (packings[t].rows.empty()) continue;
                if (held[t] != from[t]) pack(packings[t], from[t], buffers[t]);
                held[t] = from[t];
                from[t] = buffers[t];
            }
            double* const to = packs_out ? buffers[2] : out + place.at.out;
            const bool fresh = term == 0 || tile == begin;
            if (vectors) {
                kernel(ring.max, from[0], from[1], to, tiling_.view(), fresh);
            } else {
                scalar_tile(ring, from[0], from[1], to, fresh);
            }
            if (++term == tiling_.outer_terms) term = 0;
            if (packs_out && (term == 0 || tile + 1 == end)) unpack(ring, to, out + place.at.out);
            constexpr std::size_t tiles_a_check = 256;  // about a millisecond
            if ((tile - begin + 1) % tiles_a_check == 0) allowance.check();
        }
    }

    Tiling tiling_;
};

}  // namespace factorix::detail
