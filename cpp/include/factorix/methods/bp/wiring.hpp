// Where each factor of a plan is stored: factors are grouped by shape within each stage, and packed into lanes.
#pragma once
#include <cstring>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include <factorix/graph/set_table.hpp>
#include <factorix/methods/bp/kernels.hpp>
#include <factorix/methods/bp/plan.hpp>

namespace factorix::detail::bp {

struct MessagePacking {
    bool ratios = false;    ///< One number for a binary belief or message.
    bool vectors = false;   ///< One factor in each lane.
    bool maximise = false;  ///< It matters only to noisy-MAX factors.
};

/// Consecutive groups. Threads may share them if they are independent.
struct Phase {
    std::size_t begin = 0, end = 0;
    bool independent = false;
};

/// Where a factor is stored.
struct FactorPlace {
    Index group = no_index, slot = 0;
};

/// Everything in a layout but the numbers.
class Wiring {
public:
    Wiring(std::shared_ptr<const MessagePlan> source, MessagePacking how, Index lanes, const Progress& progress)
        : plan(std::move(source)), packing(how) {
        const Classes& stages = plan->stages;
        factors = stages.items;
        std::vector<Index> family_of = find_families(progress);
        std::vector<std::pair<Index, Index>> sorted;
        groups.reserve(usual_count);
        for (std::size_t stage = 0; stage < stages.size(); ++stage) {
            require_time(progress, stage);
            const bool in_tree = stage < plan->tree_stages;
            const bool vectors = packing.vectors && (in_tree || !plan->picks_factors());
            const std::size_t begin = stages.starts[stage], end = stages.starts[stage + 1];
            sort_by_family(begin, end, family_of, sorted);
            add_stage(begin, end, family_of, vectors ? lanes : 1, in_tree ? tree : core);
            if (in_tree) tree_messages = num_messages;
        }
        if (plan->picks_factors() && !core.empty()) list_picks(progress);
    }

    /// Whether the fields of each 2x2 table go into the priors, which leaves one number to store and to read. Uniform
    /// messages then stand for those fields, so it is not for schedules whose every sweep others may want to reproduce.
    bool splits() const { return packing.ratios && plan->options.schedule == Schedule::coloured; }

    /// Where variable i starts among the beliefs; i may be the number of variables.
    std::size_t belief_offset(Index i) const { return packing.ratios ? i : plan->model.state_offset(i); }

    FactorPlace place(Index f) const {
        std::call_once(placed_, [&] {
            places_.resize(plan->model.num_factors());
            for (Index g = 0; g < groups.size(); ++g) {
                for (Index slot = 0; slot < groups[g].count; ++slot) places_[factor({g, slot})] = {g, slot};
            }
        });
        return places_[f];
    }

    Index factor(FactorPlace at) const { return factors[groups[at.group].first_factor + at.slot]; }

    const Shape& shape(FactorPlace at) const { return *groups[at.group].shape; }

    /// In how many lanes a factor is stored: the last of a group fills the spare ones.
    std::size_t copies(FactorPlace at) const {
        const Group& group = groups[at.group];
        return at.slot + 1 == group.count ? group.packs * group.lanes - at.slot : 1;
    }

    /// Where value k of a factor's messages is, from the start of the array.
    std::size_t message_offset(FactorPlace at, std::size_t k) const {
        const Group& group = groups[at.group];
        return group.first_message + (std::size_t{at.slot / group.lanes} * group.shape->states + k) * group.lanes +
               at.slot % group.lanes;
    }

    std::shared_ptr<const MessagePlan> plan;
    MessagePacking packing;
    std::vector<Group> groups;
    std::vector<Phase> tree, core;
    Span<const Index> factors;  ///< Group after group.
    std::size_t num_ends = 0, num_numbers = 0, num_messages = 0, num_weights = 0;
    std::size_t tree_messages = 0;  ///< The messages of the tree-shaped parts come first.
    std::size_t scratch = 0;        ///< The values of workspace for each lane.
    std::size_t largest_table = 0;
    double sweep_cost = 0;  ///< As in `Shape::cost`, over the core.
    bool has_large_stage = false;
    /// For schedules that pick factors one by one: those of the core, and the positions among them for each variable.
    std::vector<FactorPlace> picks;
    Classes picks_of;

protected:
    static constexpr std::size_t unstored = ~std::size_t{0};

    /// Factors that can be in one group. If they share a table, `first_number` tells where it is once it has a place.
    struct Family {
        Shape shape;
        Index table = no_index;
        double weight = 1;  ///< Of the shared table; otherwise 1 if all are, and else 0.
        Index example = 0;
        std::size_t first_number = unstored;
    };
    std::vector<Family> families_;

private:
    static constexpr Index least_sharers = 16;       // fewer are faster with copies, beside other factors
    static constexpr std::size_t group_cost = 6000;  // a few microseconds: the unit of work for a thread
    static constexpr std::size_t usual_count = 32;   // room that spares the lists of a small model their growth

    std::vector<Index> find_families(const Progress& progress) {
        const Model& model = plan->model;
        std::vector<Index> users;
        if (!packing.ratios && model.num_tables() < model.num_factors()) {
            users.resize(model.num_tables());
            for (const Index f : factors) ++users[model.table_id(f)];
        }
        std::vector<Index> family_of(factors.size());
        std::vector<Index> key;
        key.reserve(usual_count);
        families_.reserve(usual_count);
        for (Index k = 0, last = 0; k < factors.size(); family_of[k++] = last) {
            if (k > 0 && packing.ratios && plan->weights.empty()) break;  // there is only one
            require_time(progress, k);
            const Index f = factors[k];
            const double weight = plan->weight(f);
            const bool shared = !users.empty() && users[model.table_id(f)] >= least_sharers;
            Family next{{model, f, packing.ratios ? Form::ratio : form_of(model, f, weight, packing.maximise), key},
                        shared ? model.table_id(f) : no_index,
                        shared || weight == 1 ? weight : 0,
                        f};
            if (splits()) next.shape.entries = 1;
            Index halves[2];
            std::memcpy(halves, &next.weight, sizeof halves);
            for (const Index item : {next.table, halves[0], halves[1]}) key.push_back(item);
            if (k > 0 && std::equal(key.begin(), key.end(), keys_[last].begin(), keys_[last].end())) continue;
            last = keys_.add(key);
            if (last == families_.size()) families_.push_back(next);
        }
        for (Index k = 0; k < families_.size(); ++k) families_[k].shape.point_into(keys_[k]);
        return family_of;
    }

    void sort_by_family(std::size_t begin, std::size_t end, std::vector<Index>& family_of,
                        std::vector<std::pair<Index, Index>>& sorted) {
        if (std::is_sorted(&family_of[begin], &family_of[begin] + (end - begin))) return;
        if (regrouped_.empty()) factors = regrouped_ = factors.to_vector();
        sorted.resize(end - begin);
        for (std::size_t k = begin; k < end; ++k) sorted[k - begin] = {family_of[k], factors[k]};
        std::sort(sorted.begin(), sorted.end());
        for (std::size_t k = begin; k < end; ++k) std::tie(family_of[k], regrouped_[k]) = sorted[k - begin];
    }

    void add_stage(std::size_t begin, std::size_t end, const std::vector<Index>& family_of, Index lanes,
                   std::vector<Phase>& phases) {
        std::size_t cost = 0;
        for (std::size_t k = begin; k < end; ++k) cost += families_[family_of[k]].shape.cost();
        if (&phases == &core) sweep_cost += static_cast<double>(cost);
        const bool independent = cost >= 4 * group_cost;
        has_large_stage = has_large_stage || independent;
        if (independent || phases.empty() || phases.back().independent) {
            phases.push_back({groups.size(), groups.size(), independent});
        }
        for (std::size_t k = begin; k < end;) {
            Family& family = families_[family_of[k]];
            const std::size_t most = (group_cost / family.shape.cost() / lanes + 1) * lanes;
            std::size_t count = 1;
            while (count < most && k + count < end && family_of[k + count] == family_of[k]) ++count;
            // A pack that is mostly spare lanes is slower than its factors one by one, and larger.
            constexpr std::size_t large_table = 256;  // spare copies of more entries crowd the cache
            constexpr std::size_t tiny_table = 16;    // two such, as a chain has in each stage, are not worth a group
            const bool fills_enough = count * (family.shape.entries > large_table ? 2 : 3) > lanes &&
                                      count > (family.shape.entries > tiny_table ? 1 : 2);
            add_factors(family, k, static_cast<Index>(count), fills_enough ? lanes : 1, phases.back());
            k += count;
        }
    }

    /// Appends a group, or lengthens the last one where both take their factors one by one.
    void add_factors(Family& family, std::size_t first, Index count, Index lanes, Phase& phase) {
        const Shape& shape = family.shape;
        const bool extends = lanes == 1 && !phase.independent && phase.end > phase.begin && groups.back().lanes == 1 &&
                             groups.back().shape == &shape && groups.back().count * shape.cost() < group_cost;
        const bool shared = family.table != no_index, weighted = family.weight != 1;
        if (!extends) {
            for (std::size_t* size : {&num_numbers, &num_messages}) *size = (*size + lanes - 1) / lanes * lanes;
            if (shared && family.first_number == unstored) {
                family.first_number = std::exchange(num_numbers, num_numbers + shape.entries);
            }
            groups.push_back({&shape, lanes, 0, 0, shared, weighted, false, first, num_ends,
                              shared ? family.first_number : num_numbers, num_messages, num_weights});
            phase.end = groups.size();
        }
        const Index packs = (count + lanes - 1) / lanes;
        const std::size_t slots = std::size_t{packs} * lanes;
        groups.back().count += count;
        groups.back().packs += packs;
        num_ends += slots * shape.arity();
        num_messages += slots * shape.states;
        num_numbers += shared ? 0 : slots * shape.entries;
        num_weights += weighted ? slots : 0;
        largest_table = std::max(largest_table, shape.entries);
        scratch = std::max(scratch, 3 * std::size_t{shape.states} + shape.workspace());
    }

    void list_picks(const Progress& progress) {
        const Classes& stages = plan->stages;
        std::vector<Index> variable_of_end, pick_of_end;
        for (std::size_t k = stages.starts[plan->tree_stages]; k < stages.items.size(); ++k) {
            for (const Index i : plan->model.scope(stages.items[k])) {
                variable_of_end.push_back(i);
                pick_of_end.push_back(static_cast<Index>(picks.size()));
            }
            require_time(progress, k);
            picks.push_back(place(stages.items[k]));
        }
        require_time(progress);
        picks_of = group_by(variable_of_end);
        for (Index& item : picks_of.items) item = pick_of_end[item];
    }

    SetTable keys_;                 // of the families
    std::vector<Index> regrouped_;  // `factors`, where their order is not the plan's
    mutable std::once_flag placed_;
    mutable std::vector<FactorPlace> places_;
};

}  // namespace factorix::detail::bp
