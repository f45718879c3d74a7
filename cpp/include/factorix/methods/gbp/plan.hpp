// A region graph laid out for sweeps. Inner regions of one colour share no outer region. Those of one colour, size and
// number of links form a tile, in which state k of region r is entry k * regions + r, so that lanes run across regions.
#pragma once
#include <algorithm>
#include <tuple>
#include <vector>

#include <factorix/graph/region_graph.hpp>
#include <factorix/methods/gbp/projection.hpp>
#include <factorix/model/log_terms.hpp>

namespace factorix::detail {

struct RegionTile {
    std::size_t regions, states, links;
    std::size_t slab;           ///< regions * states, padded to whole vectors.
    std::size_t first_region;   ///< In `RegionPlan::order`.
    std::size_t first_entry;    ///< In arrays with one slab a tile.
    std::size_t first_link;     ///< Link j of region r is this + j * regions + r.
    std::size_t first_message;  ///< In arrays with one slab for each j.
};

struct RegionLink {
    std::size_t table;  ///< Where the outer region's table starts.
    Index projection;
};

/// How much of a negative counting number stays in the inner loop; the rest is replaced by a tangent.
enum class EntropySplit : std::uint8_t { all, just_convex, none };

/// For each entry: ln Q_b = weight * (the sum of the messages into b) + keep * ln (the tangent point).
struct RegionWeights {
    Buffer<double> weight, keep;
};

class RegionPlan {
public:
    /// The inner regions are visited in the fewest colours, or else as listed and backwards in every other sweep.
    RegionPlan(const Model& model, RegionGraph region_graph, bool there_and_back, const MemoryLimit& limit,
               const Progress& progress)
        : graph(std::move(region_graph)), containers(graph.outer, model.num_vars()) {
        size_tables(model, limit);
        Effort effort("laying out the regions", progress, infinity, limit);
        const std::vector<Index> listed = leaves_first();
        alternates = is_forest || there_and_back;
        lay_out(model, listed, effort);
    }
    RegionPlan(const RegionPlan&) = delete;
    RegionPlan& operator=(const RegionPlan&) = delete;

    std::size_t entries(Index outer) const { return table_begin[outer + 1] - table_begin[outer]; }

    /// The logarithm of the product of the factors in each outer region.
    Buffer<double> log_potentials(const Model& model, const Buffer<double>& logs, const Progress& progress) const {
        Effort effort("filling the tables of the regions", progress);
        Buffer<double> potentials(table_begin.back()), spread(largest_table);
        for (Index a = 0; a < graph.outer.size(); ++a) {
            std::fill_n(&potentials[table_begin[a]], entries(a), 0.0);
            effort.spend(entries(a));
        }
        for (Index f = 0; f < model.num_factors(); ++f) {
            const Index home = graph.home[f];
            if (home == no_index) continue;
            effort.spend(Effort::item + entries(home));
            rearrange(&logs[model.table_offset(model.table_id(f))], model.vars_at(model.scope(f)), spread.data(),
                      model.vars_at(graph.outer[home]));
            double* table = &potentials[table_begin[home]];
            for (std::size_t k = 0, count = entries(home); k < count; ++k) table[k] += spread[k];
        }
        return potentials;
    }

    RegionWeights weights(EntropySplit split) const {
        const std::vector<double> inside = split == EntropySplit::just_convex ? convex_counting() : graph.counting;
        RegionWeights out{Buffer<double>(inner_entries, 0.0), Buffer<double>(inner_entries, 0.0)};
        for (const RegionTile& tile : tiles) {
            const auto degree = static_cast<double>(tile.links);
            for (std::size_t r = 0; r < tile.regions; ++r) {
                const Index b = order[tile.first_region + r];
                // The update divides by degree + counting, which therefore stays at 1 or more.
                const double counting = std::max(inside[b], split == EntropySplit::none ? 0 : 1 - degree);
                for (std::size_t e = tile.first_entry + r, k = 0; k < tile.states; ++k, e += tile.regions) {
                    out.weight[e] = 1 / (degree + counting);
                    out.keep[e] = (counting - graph.counting[b]) * out.weight[e];
                }
            }
        }
        return out;
    }

    RegionGraph graph;
    Containers containers;
    std::vector<std::size_t> table_begin{0};
    std::size_t largest_table = 0, inner_entries = 0, message_entries = 0, scratch_entries = 0;
    double sweep_steps = 0, marginal_steps = 0;  ///< In a pass over all links, and over those of the variables.
    bool is_forest = false, alternates = false;

    std::vector<Index> order;  ///< The inner regions, tile by tile.
    std::vector<RegionTile> tiles;
    std::vector<std::size_t> colour_begin;  ///< In `tiles`, with the end last.
    std::vector<double> colour_work;
    std::vector<RegionLink> links;
    std::vector<Projection> projections;
    /// For each variable, from the first outer region that holds it.
    std::vector<RegionLink> variable_links;

private:
    /// A pass over one table cannot be interrupted, and this many entries take some tens of milliseconds.
    static constexpr std::size_t most_region_entries = std::size_t{1} << 25;
    /// The messages of a tile, which stay in the first cache with their scratch.
    static constexpr std::size_t tile_entries = 512;
    /// A link's logarithms and exponentials cost about as much as visiting this many entries.
    static constexpr std::size_t steps_a_link = 16;

    static double size_of(const Model& model, Span<const Index> vars) {
        double size = 1;
        for (const Index i : vars) size *= model.states(i);
        return size;
    }

    void size_tables(const Model& model, const MemoryLimit& limit) {
        double total = 0;  // copies of the tables, beliefs and messages: the run's, its momentum's and a warm start's
        for (Index a = 0; a < graph.outer.size(); ++a) total += 4 * size_of(model, graph.outer[a]);
        for (Index b = 0; b < graph.inner.size(); ++b) {
            total += size_of(model, graph.inner[b]) * static_cast<double>(6 + 3 * graph.parents[b].size());
        }
        limit.require(8 * total, "generalized BP with these regions");
        for (Index a = 0; a < graph.outer.size(); ++a) {
            const auto size = static_cast<std::size_t>(size_of(model, graph.outer[a]));
            if (size > most_region_entries) {
                throw TooLarge(concat("one of these regions has ", size, " joint states, and the limit is 2^25"));
            }
            table_begin.push_back(table_begin.back() + size);
            largest_table = std::max(largest_table, size);
        }
    }

    /// The inner regions as listed; or from the leaves in, if the links form a forest, so that two sweeps solve it.
    std::vector<Index> leaves_first() {
        const Index count = graph.inner.size();
        std::vector<Index> listed(count);
        std::iota(listed.begin(), listed.end(), 0);
        DisjointSets parts(count + graph.outer.size());
        std::vector<NodePair> edges;
        for (Index b = 0; b < count; ++b) {
            for (const Index a : graph.parents[b]) {
                if (!parts.unite(b, count + a)) return listed;
                edges.emplace_back(b, count + a);
            }
        }
        is_forest = true;
        const std::vector<Index> down = root_forest(count + graph.outer.size(), edges).order;
        std::copy_if(down.rbegin(), down.rend(), listed.begin(), [&](Index node) { return node < count; });
        return listed;
    }

    void lay_out(const Model& model, const std::vector<Index>& listed, Effort& effort) {
        const auto uses = [&](Index k) { return graph.parents[listed[k]]; };
        const std::vector<Index> colours = alternates
                                               ? order_preserving_colouring(listed.size(), graph.outer.size(), uses)
                                               : greedy_colouring(listed.size(), graph.outer.size(), uses);
        std::vector<std::pair<std::size_t, std::size_t>> shapes;  // states and links
        shapes.reserve(listed.size());
        for (const Index b : listed) shapes.emplace_back(size_of(model, graph.inner[b]), graph.parents[b].size());
        Classes classes = group_by(colours);
        for (std::size_t c = 0; c < classes.size(); ++c) {
            const auto first = classes.items.begin() + classes.starts[c];
            std::sort(first, classes.items.begin() + classes.starts[c + 1],
                      [&](Index a, Index b) { return std::tie(shapes[a], a) < std::tie(shapes[b], b); });
            colour_begin.push_back(tiles.size());
            for (Index at = classes.starts[c], end = at; at < classes.starts[c + 1]; at = end) {
                const auto shape = shapes[classes.items[at]];
                const std::size_t most = std::max<std::size_t>(1, tile_entries / (shape.first * shape.second));
                for (; end < classes.starts[c + 1] && end - at < most && shapes[classes.items[end]] == shape; ++end) {
                    order.push_back(listed[classes.items[end]]);
                }
                add_tile(end - at, shape.first, shape.second);
                effort.spend(Effort::item * (end - at));
            }
        }
        colour_begin.push_back(tiles.size());
        link(model, effort);
    }

    void add_tile(std::size_t regions, std::size_t states, std::size_t degree) {
        constexpr std::size_t width = max_lanes<double>;
        const std::size_t slab = (regions * states + width - 1) / width * width;
        tiles.push_back(
            {regions, states, degree, slab, order.size() - regions, inner_entries, links.size(), message_entries});
        links.resize(links.size() + regions * degree);
        inner_entries += slab;
        message_entries += slab * degree;
        scratch_entries = std::max(scratch_entries, slab * (degree + 3) + degree);
    }

    void link(const Model& model, Effort& effort) {
        SetTable known;
        double offset_bytes = 0;
        std::vector<Index> axes;
        const auto make_link = [&](Index outer, Span<const Index> onto) {
            projection_axes(model, graph.outer[outer], onto, axes);
            effort.spend(Effort::item);
            const Index id = known.add(axes);
            if (id == projections.size()) {
                const std::size_t offsets = projections.emplace_back(axes).offsets();
                effort.spend(offsets, offset_bytes += static_cast<double>(offsets * sizeof(std::size_t)));
            }
            return RegionLink{table_begin[outer], id};
        };
        colour_work.assign(colour_begin.size() - 1, 0);
        for (std::size_t t = 0, c = 0; t < tiles.size(); ++t) {
            const RegionTile& tile = tiles[t];
            c += t == colour_begin[c + 1] ? 1 : 0;
            for (std::size_t r = 0; r < tile.regions; ++r) {
                const Index b = order[tile.first_region + r];
                for (std::size_t j = 0; j < tile.links; ++j) {
                    links[tile.first_link + j * tile.regions + r] = make_link(graph.parents[b][j], graph.inner[b]);
                    colour_work[c] += static_cast<double>(steps_a_link + entries(graph.parents[b][j]));
                }
            }
        }
        sweep_steps = std::accumulate(colour_work.begin(), colour_work.end(), 0.0);
        for (Index i = 0; i < model.num_vars(); ++i) {
            variable_links.push_back(make_link(containers.of(i)[0], {&i, 1}));
            marginal_steps += static_cast<double>(steps_a_link + entries(containers.of(i)[0]));
        }
    }

    /// H(outer) - H(inner) is concave, so each outer region can offset negative counting numbers that total 1. What
    /// is offset stays in the inner loop, which leaves it convex; only the rest is replaced by its tangent.
    /// T. Heskes, "Convexity arguments for efficient minimization of the Bethe and Kikuchi free energies", JAIR 26,
    /// 2006.
    std::vector<double> convex_counting() const {
        std::vector<double> demand(graph.outer.size(), 0.0), convex = graph.counting;
        const auto share = [&](Index b) { return -graph.counting[b] / static_cast<double>(graph.parents[b].size()); };
        for (Index b = 0; b < convex.size(); ++b) {
            for (const Index a : graph.parents[b]) demand[a] += std::max(share(b), 0.0);
        }
        for (Index b = 0; b < convex.size(); ++b) {
            if (convex[b] >= 0) continue;
            convex[b] = 0;
            for (const Index a : graph.parents[b]) convex[b] -= share(b) / std::max(demand[a], 1.0);
        }
        return convex;
    }
};

}  // namespace factorix::detail
