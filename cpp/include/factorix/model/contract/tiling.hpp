// How the contraction of two tables, out = sum of x y, is cut into tiles that stay in cache. Each axis gets one role:
//   run     the axes along which vector lanes lie;
//   row     the other axes within a tile that `out` has;
//   term    the other axes within a tile, which are summed;
//   outer   those that lead from tile to tile.
// A table is used in place if it is contiguous along the run or lacks it. Otherwise each of its tiles is packed into a
// buffer, at about a cycle an entry, so the run is chosen to pack as little as possible.
#pragma once
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <factorix/model/layout.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

/// Positions in the three tables of a contraction, or strides; an axis that a table lacks has a stride of zero.
struct Offsets {
    std::size_t x, y, out;

    std::size_t& operator[](std::size_t table) { return table == 0 ? x : table == 1 ? y : out; }
    std::size_t operator[](std::size_t table) const { return table == 0 ? x : table == 1 ? y : out; }
    Offsets plus(const Offsets& stride, std::size_t steps = 1) const {
        return {x + steps * stride.x, y + steps * stride.y, out + steps * stride.out};
    }
};

struct Axis {
    std::size_t extent;
    Offsets stride;
};

/// Axes of one state are left out, and no job has 2^64 terms.
class Axes {
public:
    Axes() {}  // NOLINT(*-use-equals-default,*-member-init): most of the array is never used
    void push(const Axis& axis) {
        if (axis.extent > 1) items_[size_++] = axis;
    }
    /// Removes and returns one axis.
    Axis take(std::size_t k) {
        const Axis taken = items_[k];
        std::copy(begin() + k + 1, end(), begin() + k);
        --size_;
        return taken;
    }
    void clear() { size_ = 0; }
    std::size_t size() const { return size_; }
    Axis& operator[](std::size_t k) { return items_[k]; }
    const Axis& operator[](std::size_t k) const { return items_[k]; }
    Axis* begin() { return items_.data(); }
    Axis* end() { return begin() + size_; }
    const Axis* begin() const { return items_.data(); }
    const Axis* end() const { return begin() + size_; }

    std::size_t volume() const {
        std::size_t product = 1;
        for (const Axis& axis : *this) product *= axis.extent;
        return product;
    }
    /// The volume of the axes that one table has.
    std::size_t volume_in(std::size_t table) const {
        std::size_t product = 1;
        for (const Axis& axis : *this) product *= axis.stride[table] != 0 ? axis.extent : 1;
        return product;
    }

    /// An insertion sort: stable, and quick on so few.
    template <class Key>
    void sort_by(const Key& key) {
        for (std::size_t k = 1; k < size_; ++k) {
            for (std::size_t j = k; j > 0 && key(items_[j]) < key(items_[j - 1]); --j)
                std::swap(items_[j], items_[j - 1]);
        }
    }

private:
    std::array<Axis, 64> items_;
    std::size_t size_ = 0;
};

/// Makes `list`, the offsets of each joint state of some axes, cover one more, which changes slowest.
inline void extend(std::vector<Offsets>& list, const Axis& axis) {
    const std::size_t before = list.size();
    list.resize(before * axis.extent);
    for (std::size_t k = before; k < list.size(); ++k) list[k] = list[k - before].plus(axis.stride);
}

/// Steps through the joint states of some axes, the first fastest.
class Odometer {
public:
    Odometer(const Axis* axes, std::size_t count, std::size_t start = 0) : axes_(axes), count_(count) {  // NOLINT
        for (std::size_t k = 0; k < count; ++k) {
            digits_[k] = start == 0 ? 0 : start % axes[k].extent;
            if (start != 0) start /= axes[k].extent;
            at = at.plus(axes[k].stride, digits_[k]);
        }
    }
    explicit Odometer(const Axes& axes) : Odometer(axes.begin(), axes.size()) {}

    /// Returns false on wrapping round.
    bool next() {
        for (std::size_t k = 0; k < count_; ++k) {
            at = at.plus(axes_[k].stride);
            if (++digits_[k] < axes_[k].extent) return true;
            at = at.plus(axes_[k].stride, 0 - digits_[k]);
            digits_[k] = 0;
        }
        return false;
    }

    Offsets at{};

private:
    const Axis* axes_;
    std::size_t count_;
    std::array<std::size_t, 64> digits_;
};

/// What a kernel sees of a tile.
struct TileView {
    const Offsets *rows, *terms;
    std::size_t num_rows, num_terms, run;
    bool scalar_y;  ///< Whether y lacks the run.
};

/// Where the entries of a packed tile are in its table: at `rows[r] + lanes[l]` for entry l of row r.
struct Packing {
    std::vector<std::size_t> rows, lanes;
    std::size_t size() const { return rows.size() * lanes.size(); }
};

class Tiling {
public:
    bool swapped = false;  ///< Whether x and y change places, so that only y may lack the run.
    std::vector<Offsets> rows, terms;
    std::size_t run = 1;
    bool scalar_y = false;
    std::array<Packing, 3> packings;  ///< Empty for a table that is used in place.
    /// For a packed `out`: its lanes (as `x`) that stay, with their offsets, and the steps to those folded into each.
    std::vector<Offsets> kept_lanes, folded_lanes;
    std::vector<Axis> outer;  ///< The summed ones first.
    std::size_t outer_terms = 1, outer_rows = 1, out_size = 1;

    TileView view() const { return {rows.data(), terms.data(), rows.size(), terms.size(), run, scalar_y}; }

    /// `out` must have no gaps. A job of at most `most_untiled` terms becomes one tile with no run, which is quick to
    /// plan.
    void plan(const Axes& given, std::size_t most_untiled) {
        swapped = scalar_y = false;
        run = outer_terms = outer_rows = 1;
        for (Packing& packing : packings) packing.rows.clear();
        outer.clear();
        const bool untiled = given.volume() <= most_untiled;
        rows.reserve(untiled ? given.volume_in(2) : 0);
        terms.reserve(untiled ? given.volume() / given.volume_in(2) : 0);
        rows.assign(1, {});
        terms.assign(1, {});
        if (untiled) {
            for (const Axis& axis : given) extend(axis.stride.out != 0 ? rows : terms, axis);
            return;
        }
        Axes axes = split(given), along, inner;
        out_size = axes.volume_in(2);
        const std::array<bool, 3> packed = take_run(axes, along);
        run = along.volume();
        scalar_y = along.volume_in(1) == 1;
        take_inner(axes, inner, along, packed);
        for (std::size_t t = 0; t < 3; ++t) {
            if (packed[t]) pack(t, along, inner);
        }
        for (const Axis& axis : inner) extend(axis.stride.out != 0 ? rows : terms, axis);
        // Axes that the smaller input lacks come first, so that it is seldom packed again.
        const std::size_t lesser = axes.volume_in(0) < axes.volume_in(1) ? 0 : 1;
        axes.sort_by([&](const Axis& axis) {
            const std::size_t group =
                (axis.stride.out != 0 ? 2 : 0) + (packed[lesser] && axis.stride[lesser] != 0 ? 1 : 0);
            return std::pair(group, std::max(axis.stride[1 - lesser], axis.stride.out));
        });
        outer.assign(axes.begin(), axes.end());
        for (const Axis& axis : outer) (axis.stride.out != 0 ? outer_rows : outer_terms) *= axis.extent;
    }

private:
    /// A tile's parts of the three tables, 48 kB, and its lists of rows and of terms stay in the nearest caches.
    static constexpr std::size_t longest_run = 256, tile_entries = 6144, longest_list = 512;
    static constexpr std::size_t widest_vector = max_lanes<double>;

    /// Factorises long axes, so that a tile can take a part of one.
    static Axes split(const Axes& given) {
        constexpr std::size_t longest_whole = longest_run / 2, longest_part = 32;  // so that a run has room for others
        Axes axes;
        for (Axis axis : given) {
            for (std::size_t part = longest_part; axis.extent > longest_whole && part > 1;) {
                if (axis.extent % part != 0) {
                    --part;
                    continue;
                }
                axes.push({part, axis.stride});
                axis = {axis.extent / part, Offsets{}.plus(axis.stride, part)};
            }
            axes.push(axis);
        }
        return axes;
    }

    static unsigned tables_of(const Axis& axis) {
        return (axis.stride.x != 0 ? 1U : 0U) | (axis.stride.y != 0 ? 2U : 0U) | (axis.stride.out != 0 ? 4U : 0U);
    }

    struct RunChoice {
        double cycles = infinity;
        std::array<std::uint8_t, 10> axes{};
        std::size_t count = 0;
        std::array<bool, 3> packed{};
    };

    /// Improves `best` by a run of the fastest axes of table `lead`, or of those that exactly the tables `only` have.
    static void try_runs(const Axes& axes, const std::array<double, 4>& sizes, std::size_t lead, unsigned only,
                         RunChoice& best) {
        // In cycles, as measured. A tile is packed again whenever an outer axis moves it, which the last allows for.
        constexpr double a_scalar_term = 2, starting_a_run = 2, starting_a_row = 8;
        constexpr double packing_an_entry = 1.3, packing_a_row = 6, repacking_a_term = 0.03;
        RunChoice choice;
        std::array<double, 3> present{1, 1, 1};
        std::array<bool, 3> contiguous{true, true, true};
        for (std::size_t length = 1, floor = 0;;) {
            const Axis* next = nullptr;
            for (const Axis& axis : axes) {
                if (axis.stride[lead] <= floor || (only != 0 && tables_of(axis) != only)) continue;
                if (next == nullptr || axis.stride[lead] < next->stride[lead]) next = &axis;
            }
            if (next == nullptr || (length >= widest_vector && length * next->extent > longest_run)) return;
            floor = next->stride[lead];
            choice.axes[choice.count++] = static_cast<std::uint8_t>(next - axes.begin());
            for (std::size_t t = 0; t < 3; ++t) {
                contiguous[t] = contiguous[t] && next->stride[t] == length;
                if (next->stride[t] != 0) present[t] *= static_cast<double>(next->extent);
            }
            length *= next->extent;
            const auto entries = static_cast<double>(length);
            const std::size_t vectors = whole_vectors(length) / widest_vector;
            const double pass =
                length < widest_vector ? a_scalar_term * entries : static_cast<double>(vectors) + starting_a_run;
            choice.cycles = sizes[3] / entries * pass + sizes[2] / present[2] * (pass + starting_a_row);
            for (std::size_t t = 0; t < 3; ++t) {
                choice.packed[t] = !contiguous[t] && (present[t] > 1 || t == 2 || (t == 0 && present[1] == 1));
                if (choice.packed[t])
                    choice.cycles += sizes[t] / present[t] * (packing_an_entry * entries + packing_a_row) +
                                     repacking_a_term * sizes[3];
            }
            if (choice.cycles < best.cycles) best = choice;
        }
    }

    /// Moves the axes of the run from `axes` to `along`, and returns which tables must be packed.
    std::array<bool, 3> take_run(Axes& axes, Axes& along) {
        std::array<double, 4> sizes{};
        for (std::size_t t = 0; t < 4; ++t) sizes[t] = static_cast<double>(t < 3 ? axes.volume_in(t) : axes.volume());
        RunChoice best;
        for (std::size_t lead = 0; lead < 3; ++lead) try_runs(axes, sizes, lead, 0, best);
        for (const auto& [low, high] : {std::pair(0U, 1U), std::pair(0U, 2U), std::pair(1U, 2U)})
            try_runs(axes, sizes, sizes[low] > sizes[high] ? low : high, 1U << low | 1U << high, best);
        for (std::size_t k = 0; k < best.count; ++k) along.push(axes[best.axes[k]]);
        for (std::size_t k = axes.size(); k-- > 0;) {
            if (std::count(best.axes.begin(), best.axes.begin() + best.count, k) > 0) axes.take(k);
        }
        swapped = along.volume_in(0) == 1 && along.volume_in(1) > 1;
        if (swapped) {
            for (Axis& axis : axes) std::swap(axis.stride.x, axis.stride.y);
            for (Axis& axis : along) std::swap(axis.stride.x, axis.stride.y);
            std::swap(best.packed[0], best.packed[1]);
        }
        return best.packed;
    }

    /// Grows the tile by the axis that most lowers the entries moved for each term, after those within a cache line.
    void take_inner(Axes& axes, Axes& inner, const Axes& along, const std::array<bool, 3>& packed) const {
        constexpr double packed_traffic = 3;      // a packed entry is read, written and read again
        constexpr std::size_t near_stride = 32;   // entries, or four cache lines, which are fetched together
        constexpr double near_favour = 16;        // for such an axis of a large table, so that no line is fetched twice
        constexpr std::size_t least_terms = 512;  // in a tile, or it would be all overhead
        constexpr double clearly_less = 0.9;      // so that a near tie goes to the faster axis of the greatest table
        std::array<std::size_t, 3> held{run, along.volume_in(1) > 1 ? run : 1, run};
        std::array<std::size_t, 2> listed{1, 1};
        const std::array<std::size_t, 3> sizes{axes.volume_in(0) * along.volume_in(0),
                                               axes.volume_in(1) * along.volume_in(1), out_size};
        const auto greatest = static_cast<std::size_t>(std::max_element(sizes.begin(), sizes.end()) - sizes.begin());
        axes.sort_by([&](const Axis& axis) { return axis.stride[greatest]; });
        for (;;) {
            std::size_t best = axes.size();
            double least = infinity;
            for (std::size_t k = 0; k < axes.size(); ++k) {
                const Axis& axis = axes[k];
                std::size_t entries = 0;
                double traffic = 0, weight = 1 / static_cast<double>(axis.extent);
                for (std::size_t t = 0; t < 3; ++t) {
                    const std::size_t grown = held[t] * (axis.stride[t] != 0 ? axis.extent : 1);
                    entries += grown;
                    traffic += static_cast<double>(grown) * (packed[t] ? packed_traffic : 1);
                    if (axis.stride[t] != 0 && axis.stride[t] < near_stride && sizes[t] > tile_entries)
                        weight /= near_favour;
                }
                const bool needed = listed[0] * listed[1] * run < least_terms;
                const bool fits = entries <= tile_entries && listed[axis.stride.out != 0] * axis.extent <= longest_list;
                if ((fits || needed) && traffic * weight < clearly_less * least) {
                    least = traffic * weight;
                    best = k;
                }
            }
            if (best == axes.size()) return;
            const Axis axis = axes.take(best);
            inner.push(axis);
            listed[axis.stride.out != 0] *= axis.extent;
            for (std::size_t t = 0; t < 3; ++t) held[t] *= axis.stride[t] != 0 ? axis.extent : 1;
        }
    }

    /// Lists where the tiles of table t come from, and gives the inner axes their strides in its buffer.
    void pack(std::size_t t, const Axes& along, Axes& inner) {
        const auto widen = [t](std::vector<std::size_t>& list, const Axis& axis) {
            const std::size_t before = list.size(), stride = axis.stride[t];
            list.resize(before * axis.extent);
            for (std::size_t k = before; k < list.size(); ++k) list[k] = list[k - before] + stride;
        };
        Packing& packing = packings[t];
        packing.rows.assign(1, 0);
        packing.lanes.assign(1, 0);
        kept_lanes.assign(1, {});
        folded_lanes.assign(1, {});
        for (const Axis& axis : along) {
            const Axis lane{axis.extent, {packing.lanes.size(), 0, axis.stride.out}};
            if (t == 2) extend(axis.stride.out != 0 ? kept_lanes : folded_lanes, lane);
            widen(packing.lanes, axis);
        }
        for (Axis& axis : inner) {
            if (axis.stride[t] == 0) continue;
            const std::size_t stride = packing.size();
            widen(packing.rows, axis);
            axis.stride[t] = stride;
        }
    }
};

}  // namespace factorix::detail
