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

/// Converts, and returns whether the value kept its digits.
template <class T>
bool narrow(Wide value, T& out) {
    if constexpr (std::is_same_v<T, Wide>) {
        out = value;
        return true;
    } else {
        const auto nearest = static_cast<double>(value);
        const bool fits = nearest >= std::numeric_limits<T>::min() && nearest <= std::numeric_limits<T>::max();
        out = fits ? static_cast<T>(nearest) : 0;
        return fits || value.is_zero();
    }
}

template <class T>
class Layout : public Wiring {
public:
    using Number = T;

    Layout(std::shared_ptr<const MessagePlan> source, MessagePacking how, const Progress& progress)
        : Wiring(std::move(source), how, lane_count<T>(), progress) {
        const std::size_t values = num_numbers + num_messages + 3 * belief_offset(plan->model.num_vars());
        const std::size_t bytes = values * sizeof(T) + num_ends * sizeof(Index) + largest_table * sizeof(Wide);
        plan->options.memory_limit.require(static_cast<double>(bytes), "message passing");
        in_range = store_priors(progress) && store_factors(progress);
        if (in_range) return;
        ends = Buffer<Index>();
        tables = Buffer<T>();
        priors = Buffer<T>();
    }

    /// Writes the belief of variable i, up to scale. `beliefs` has `stride` values from one state to the next.
    void read_belief(const T* beliefs, std::size_t stride, Index i, Wide* out) const {
        const T* belief = beliefs + belief_offset(i) * stride;
        if constexpr (!std::is_same_v<T, Wide>) {
            if (packing.ratios) {
                out[0] = std::isinf(*belief) ? 0 : 1;
                out[1] = std::isinf(*belief) ? 1 : *belief;
                return;
            }
        }
        for (State s = 0; s < plan->model.states(i); ++s) out[s] = belief[s * stride];
    }

    /// What the odds that are stored for the messages of factor f must be multiplied by, to give the true ones.
    std::array<Wide, 2> fields(Index f) const {
        if (!splits()) return {1, 1};
        const FieldSplit split(plan->model, f);
        return {Wide(split.fields[0]).pow(1 / plan->weight(f)), Wide(split.fields[1]).pow(1 / plan->weight(f))};
    }

    /// The prior of a state, as `read_belief` would give it.
    Wide prior(Index i, State s) const {
        if (!packing.ratios) return priors[belief_offset(i) + s];
        if (std::isinf(static_cast<double>(priors[i]))) return s;
        return s == 0 ? Wide(1) : priors[i];
    }

    /// Sets the belief of variable i from `values`, which are not all zero. Returns false if T cannot hold it.
    bool write_belief(T* beliefs, std::size_t stride, Index i, const Wide* values) const {
        T* belief = beliefs + belief_offset(i) * stride;
        if constexpr (!std::is_same_v<T, Wide>) {
            if (packing.ratios) {
                *belief = std::numeric_limits<T>::infinity();
                return values[0].is_zero() || narrow(values[1] / values[0], *belief);
            }
        }
        const State count = plan->model.states(i);
        const Wide total = std::accumulate(values, values + count, Wide());
        bool fits = true;
        for (State s = 0; s < count; ++s) fits = narrow(values[s] / total, belief[s * stride]) && fits;
        return fits;
    }

    Buffer<Index> ends;
    Buffer<T> tables, priors;
    Buffer<Real<T>> weights;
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
                const Wide total = std::accumulate(prior, prior + model.states(i), Wide());
                product *= packing.ratios ? prior[prior[0].is_zero() ? 1 : 0] : total;
                if (total.is_zero()) prior[0] = 1;  // the scale of zero is what tells
                if (!write_belief(priors.data(), 1, i, prior)) fits = false;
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
            if (!store_table(family.example, family.shape, &tables[family.first_number], 1, own, scratch_numbers)) {
                return false;
            }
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
        if (!std::is_same_v<T, double> || form == Form::ratio || form == Form::sparse || form == Form::noisy_max)
            return false;
        const T* first = &tables[group.first_number];
        const std::size_t count = group.shape->entries * (group.shared ? 1 : group.packs * group.lanes);
        return std::all_of(first, first + count, [](T entry) { return static_cast<double>(entry) >= least_bounded; });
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
                if (group.weighted) weights[group.first_weight + slot] = static_cast<Real<T>>(plan->weight(f));
                if (group.shared) continue;
                T* table = tables.data() + group.first_number + pack * shape.entries * lanes + lane;
                if (!store_table(f, shape, table, lanes, slot < group.count ? live : spare, numbers)) return false;
            }
        }
        product = live;
        return true;
    }

    /// Writes factor f's numbers `stride` apart, and multiplies `product` by their scale.
    bool store_table(Index f, const Shape& shape, T* out, std::size_t stride, Wide& product,
                     std::vector<Wide>& numbers) const {
        const Model& model = plan->model;
        if constexpr (!std::is_same_v<T, Wide>) {
            const double low = packing.ratios ? 1 / most_table_ratio<T> : std::numeric_limits<T>::min();
            const double high = packing.ratios ? most_table_ratio<T> : 2;
            if (splits()) {
                const FieldSplit split(model, f);
                const double weight = plan->weight(f);
                const double coupling = weight == 1 ? split.coupling : std::pow(split.coupling, 1 / weight);
                if (coupling < low || coupling > high) return false;
                *out = static_cast<T>(coupling);
                product *= split.scale;
                return true;
            }
            if (model.kind(f) == TableKind::dense && plan->weight(f) == 1) {  // the usual case, without Wide
                const Span<const double> table = model.table(f);
                const double top = packing.ratios ? table[0] : *std::max_element(table.begin(), table.end());
                const double* entry = table.end() - shape.entries;
                const double reciprocal = 1 / top;
                bool fits = std::isnormal(reciprocal);
                for (std::size_t k = 0; fits && k < shape.entries; ++k) {
                    const double value = entry[k] * reciprocal;
                    fits = (value >= low && value <= high) || (entry[k] == 0 && !packing.ratios);
                    out[k * stride] = static_cast<T>(fits ? value : 0);
                }
                if (fits) {
                    product *= top;
                    return true;
                }
            }
        }
        const Wide own = scaled_numbers(model, f, shape, plan->weight(f), numbers);
        product *= own;
        for (std::size_t k = 0; k < shape.entries; ++k) {
            if (!narrow(numbers[k], out[k * stride])) return false;
            const Wide most = most_table_ratio<Real<T>>;
            if (packing.ratios && (own.is_zero() || numbers[k] > most || numbers[k] * most < 1)) return false;
        }
        return true;
    }
};

}  // namespace factorix::detail::bp
