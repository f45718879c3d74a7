// A plan laid out in memory for one number type, with the tables copied in the order that a sweep reads them.
#pragma once
#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <factorix/methods/bp/wiring.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::bp {

class Layout : public Wiring {
public:
    Layout(std::shared_ptr<const MessagePlan> source, NumberType number_type, MessagePacking how,
           const Progress& progress)
        : Wiring(std::move(source), how, lane_count(number_type), progress), type(number_type) {
        const std::size_t values = num_numbers + num_messages + 3 * belief_offset(plan->model.num_vars());
        const std::size_t bytes = values * bytes_of(type) + num_ends * sizeof(Index) + largest_table * sizeof(Wide);
        plan->options.memory_limit.require(static_cast<double>(bytes), "message passing");
        in_range = store_priors(progress) && store_factors(progress);
        if (in_range) return;
        ends = Buffer<Index>();
        tables = priors = Numbers(type);
    }

    /// State s of variable i, up to scale, in one lane of `beliefs`, which holds so many cases.
    Wide read_belief(const Numbers& beliefs, std::size_t lane, std::size_t cases, Index i, State s) const {
        if (!packing.ratios) return beliefs.wide((belief_offset(i) + s) * cases + lane);
        const double odds = beliefs.real(i * cases + lane);
        return std::isinf(odds) ? s : s == 0 ? 1 : odds;
    }

    /// What the odds that are stored for the messages of factor f must be multiplied by, to give the true ones.
    std::array<Wide, 2> fields(Index f) const {
        if (!splits()) return {1, 1};
        const FieldSplit split(plan->model, f);
        return {Wide(split.fields[0]).pow(1 / plan->weight(f)), Wide(split.fields[1]).pow(1 / plan->weight(f))};
    }

    Wide prior(Index i, State s) const { return read_belief(priors, 0, 1, i, s); }

    /// Sets the belief of variable i from `values`, which are not all zero. Returns false if the type cannot hold it.
    bool write_belief(Numbers& beliefs, std::size_t lane, std::size_t cases, Index i, const Wide* values) const {
        const std::size_t first = belief_offset(i) * cases + lane;
        if (packing.ratios) {
            beliefs.set(first, infinity);
            return values[0].is_zero() || beliefs.narrow(first, values[1] / values[0]);
        }
        const State count = plan->model.states(i);
        const Wide total = std::accumulate(values, values + count, Wide());
        bool fits = true;
        for (State s = 0; s < count; ++s) fits = beliefs.narrow(first + s * cases, values[s] / total) && fits;
        return fits;
    }

    NumberType type;
    Buffer<Index> ends;
    Numbers tables{type}, priors{type}, weights{std::min(type, NumberType::float64)};
    /// What the priors and the tables were divided by, in all. Either is zero if nothing is possible.
    Wide prior_scale = 1, table_scale = 1;
    bool in_range = false;  ///< If not, the layout is empty, and a wider one is needed.

private:
    bool store_priors(const Progress& progress) {
        constexpr std::size_t grain = 8192;  // variables in a task: about 100 microseconds
        const Model& model = plan->model;
        Buffer<Wide> folded = folded_priors(model, progress);
        for (std::size_t k = 0; splits() && k < factors.size(); ++k) {
            require_time(progress, k);
            const FieldSplit split(model, factors[k]);
            if (split.coupling == 0) return false;
            for (std::size_t j = 0; j < 2; ++j) {
                if (split.fields[j] != 1) folded[model.state_offset(model.scope(factors[k])[j]) + 1] *= split.fields[j];
            }
        }
        priors.resize(belief_offset(model.num_vars()));
        std::vector<Wide> scales(model.num_vars() / grain + 1, Wide(1));
        std::atomic<bool> fits{true};
        const auto store = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
            require_time(progress);
            Wide product = 1;
            for (auto i = static_cast<Index>(begin); i < end; ++i) {
                Wide* prior = &folded[model.state_offset(i)];
                const State states = model.states(i);
                if (!packing.ratios && std::count(prior, prior + states, Wide(1)) == states) {  // as most in a network
                    priors.set(belief_offset(i), 1.0 / states);
                    priors.repeat(belief_offset(i), states);
                    product *= states;
                    continue;
                }
                const Wide total = std::accumulate(prior, prior + states, Wide());
                product *= packing.ratios ? prior[prior[0].is_zero() ? 1 : 0] : total;
                if (total.is_zero()) prior[0] = 1;  // the scale of zero is what tells
                if (!write_belief(priors, 0, 1, i, prior)) fits = false;
            }
            scales[begin / grain] = product;
        };
        parallel_ranges(model.num_vars(), grain, plan->options.threads, store, progress);
        prior_scale = std::accumulate(scales.begin(), scales.end(), folded.back(), std::multiplies<>());
        return fits;
    }

    bool store_factors(const Progress& progress) {
        ends.resize(num_ends);
        tables.resize(num_numbers);
        weights.resize(num_weights);
        std::vector<Wide> scratch_numbers, scales(groups.size(), Wide(1));
        std::map<const Shape*, Wide> shared_scales;
        for (const Family& family : families_) {
            if (family.table == no_index) continue;
            Wide& own = shared_scales[&family.shape] = 1;
            if (!store_table(family.example, family.shape, family.first_number, 1, own, scratch_numbers)) return false;
        }
        std::atomic<bool> fits{true};
        const auto store = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
            require_time(progress);
            for (std::size_t g = begin; g < end; ++g) {
                if (fits && !store_group(groups[g], scales[g])) fits = false;
                groups[g].bounded_below = fits && is_bounded_below(groups[g]);
                if (groups[g].shared) scales[g] = shared_scales.at(groups[g].shape).pow(groups[g].count);
            }
        };
        // A task has about as many values as are worth sharing, however small its groups are.
        const std::size_t tasks = (num_numbers + num_ends) / least_shared_work + 1;
        parallel_ranges(groups.size(), groups.size() / tasks + 1, plan->options.threads, store, progress);
        for (const Wide part : scales) table_scale *= part;
        return fits;
    }

    bool is_bounded_below(const Group& group) const {
        const Form form = group.shape->form;
        if (type != NumberType::float64 || form == Form::ratio || form == Form::sparse || form == Form::noisy_max)
            return false;
        const auto* first = static_cast<const double*>(tables.at(group.first_number));
        const std::size_t count = group.shape->entries * (group.shared ? 1 : group.packs * group.lanes);
        return std::all_of(first, first + count, [](double entry) { return entry >= least_bounded; });
    }

    bool store_group(const Group& group, Wide& product) {
        const Shape& shape = *group.shape;
        const std::size_t lanes = group.lanes;
        std::vector<Wide> numbers;
        Wide live = 1, spare = 1;
        for (std::size_t pack = 0, slot = 0; pack < group.packs; ++pack) {
            for (std::size_t lane = 0; lane < lanes; ++lane, ++slot) {
                const Index f = factors[group.first_factor + std::min<std::size_t>(slot, group.count - 1)];
                Index* end = &ends[group.first_end + pack * shape.arity() * lanes + lane];
                const Span<const Index> scope = plan->model.scope(f);
                for (std::size_t j = 0; j < scope.size(); ++j)
                    end[j * lanes] = static_cast<Index>(belief_offset(scope[j]));
                if (group.weighted) weights.set(group.first_weight + slot, plan->weight(f));
                if (group.shared) continue;
                const std::size_t first = group.first_number + pack * shape.entries * lanes + lane;
                if (!store_table(f, shape, first, lanes, slot < group.count ? live : spare, numbers)) return false;
            }
        }
        product = live;
        return true;
    }

    /// Writes factor f's numbers `stride` apart from `first`, and multiplies `product` by their scale.
    bool store_table(Index f, const Shape& shape, std::size_t first, std::size_t stride, Wide& product,
                     std::vector<Wide>& numbers) {
        const Model& model = plan->model;
        const double weight = plan->weight(f), most = most_table_ratio(type);
        if (splits()) {
            const FieldSplit split(model, f);
            const double coupling = weight == 1 ? split.coupling : std::pow(split.coupling, 1 / weight);
            if (coupling * most < 1 || coupling > most) return false;
            tables.set(first, coupling);
            product *= split.scale;
            return true;
        }
        if (model.kind(f) == TableKind::dense && weight == 1 && store_plainly(f, shape, first, stride, product))
            return true;
        const Wide own = scaled_numbers(model, f, shape, weight, numbers);
        product *= own;
        for (std::size_t k = 0; k < shape.entries; ++k) {
            if (!tables.narrow(first + k * stride, numbers[k])) return false;
            if (packing.ratios && (own.is_zero() || numbers[k] > most || numbers[k] * most < 1)) return false;
        }
        return true;
    }

    /// The same for the usual table, which needs no Wide arithmetic. Returns false if this one does.
    bool store_plainly(Index f, const Shape& shape, std::size_t first, std::size_t stride, Wide& product) {
        const Span<const double> table = plan->model.table(f);
        const double top = packing.ratios ? table[0] : *std::max_element(table.begin(), table.end()), scale = 1 / top;
        const double high = most_table_ratio(type), low = packing.ratios ? 1 / high : tables.least();
        const double* entries = table.end() - shape.entries;
        const auto store = [&, count = shape.entries, zeros = !packing.ratios](auto* out) {
            for (std::size_t k = 0; k < count; ++k) {
                const double value = entries[k] * scale;
                if (!((value >= low && value <= high) || (entries[k] == 0 && zeros))) return false;
                out[k * stride] = static_cast<std::remove_pointer_t<decltype(out)>>(value);
            }
            return true;
        };
        if (!std::isnormal(scale) || !tables.from(first, store)) return false;
        product *= top;
        return true;
    }
};

}  // namespace factorix::detail::bp
