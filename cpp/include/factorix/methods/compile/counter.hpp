// Weighted model counting by search. A part of the formula is counted as the sum over the two states of one variable;
// under each, what propagation leaves falls into smaller parts, whose counts multiply and are cached.
// A learnt clause can undercount a part when another part has no solution, so whatever was cached under a branch that
// comes to 0 is forgotten. T. Sang, F. Bacchus, P. Beame, H. Kautz and T. Pitassi, "Combining component caching and
// clause learning for effective model counting", SAT 2004.
#pragma once
#include <optional>
#include <vector>

#include <factorix/methods/compile/cache.hpp>
#include <factorix/methods/compile/components.hpp>
#include <factorix/methods/compile/satisfier.hpp>
#include <factorix/methods/compile/trace.hpp>

namespace factorix::detail {

class ModelCounter {
public:
    /// `priorities` are added to each variable's occurrences and recent conflicts, and the highest sum is branched on
    /// (T. Sang, P. Beame and H. Kautz, SAT 2005). `trace` may be null. `state` is at level 0, and not refuted.
    ModelCounter(const WeightedFormula& formula, UnitPropagator& state, std::vector<float> priorities,
                 SearchTrace* trace, MemoryLimit limit)
        : weights_(formula.weights),
          state_(state),
          splitter_(formula, state),
          priorities_(std::move(priorities)),
          trace_(trace),
          budget_(limit.budget() / growth) {
        state_.units.clear();
        frames_.emplace_back();
        expand(frames_.back(), true);
    }

    /// Returns whether it finished. It stops when told to, or when the trace outgrows the memory.
    bool run(const SearchLimit& must_stop) {
        while (true) {
            Frame& frame = frames_.back();
            if (!frame.product.is_zero() && frame.next < splitter_.parts.size()) {
                if (must_stop(steps()) || !make_room()) return false;
                enter(frame.next++);
            } else if (frames_.size() > 1) {
                end_branch(frame);
            } else {
                if (trace_ != nullptr) record(frame);
                return true;
            }
        }
    }

    double steps() const { return state_.steps + splitter_.steps; }
    bool out_of_memory() const { return out_of_memory_; }
    std::size_t decisions() const { return decisions_; }

    /// A lower and an upper bound on the count, which are equal once the run has finished.
    std::pair<Wide, Wide> bounds() const {
        Wide lower = 1, upper = 1;
        std::size_t end = splitter_.parts.size();
        for (auto frame = frames_.rbegin(); frame != frames_.rend(); end = frame++->first_part) {
            lower = frame->total + (frame->next == end ? frame->product * lower : Wide());
            upper *= frame->product;
            for (std::size_t k = frame->next; k < end; ++k) upper *= unconstrained(k, no_index);
            upper += frame->total;
            if (frame->is_first)
                upper += weights_[negated(frame->decision)] * unconstrained(frame->part, variable_of(frame->decision));
        }
        return {lower, upper};
    }

private:
    static constexpr double growth = 3;  // an array that doubles is briefly held three times over
    static constexpr double steps_a_decision = 150;

    /// A part that is being counted, and its current branch.
    struct Frame {
        std::size_t part = 0;
        Literal decision = 0;
        bool is_first = false, has_learnt = false;
        Wide total, product;                          ///< Of the branches before, and of this one's factors so far.
        std::size_t first_part = 1, next = 1;         ///< The branch's own parts are on the splitter's stack.
        std::size_t first_item = 0, branch_item = 0;  ///< Where the factors of the first and the current branch start.
        std::size_t cached = 0;                       ///< The size of the cache and of the trace when the branch began.
        Index nodes = 0;
    };

    Wide either(Index v) const { return weights_[literal_of(v, 0)] + weights_[literal_of(v, 1)]; }

    Wide unconstrained(std::size_t part, Index besides) const {
        Wide product = 1;
        for (const Index v : splitter_.variables(splitter_.parts[part])) product *= v == besides ? Wide(1) : either(v);
        return product;
    }

    void set_key(std::size_t part) {
        cache_.set_key(splitter_.variables(splitter_.parts[part]), splitter_.clauses(splitter_.parts[part]));
    }

    void multiply(Frame& frame, Wide count, Index item) {
        frame.product *= count;
        if (trace_ != nullptr) items_.push_back(item);
    }

    /// A clause that is cut to two literals forces one as soon as the other fails. The product favours a variable that
    /// propagates on both sides (J. Freeman, "Improvements to propositional satisfiability search algorithms", 1995).
    float score_of(Index v) const {
        constexpr float a_forcing = 3;  // occurrences; from 1 to 3 serve about equally
        const auto low = static_cast<float>(splitter_.cut_to_two[literal_of(v, 0)]);
        const auto high = static_cast<float>(splitter_.cut_to_two[literal_of(v, 1)]);
        return priorities_[v] + static_cast<float>(splitter_.occurrences[v]) + state_.activity[v] +
               a_forcing * (low + high) + low * high;
    }

    void enter(std::size_t part) {
        set_key(part);
        if (const ComponentCache::Entry* known = cache_.find())
            return multiply(frames_.back(), known->count, known->node);
        Index best = 0;
        float most = -1;
        for (const Index v : splitter_.variables(splitter_.parts[part])) {
            const float score = score_of(v);
            if (score > most) best = v;
            most = std::max(most, score);
        }
        Frame& frame = frames_.emplace_back();
        frame.part = part;
        frame.decision = literal_of(best, 1);
        frame.is_first = true;
        frame.first_part = splitter_.parts.size();
        frame.first_item = items_.size();
        begin_branch(frame);
    }

    void begin_branch(Frame& frame) {
        ++decisions_;
        state_.steps += steps_a_decision;
        state_.decide(frame.decision);
        bool possible = !frame.has_learnt || state_.assert_learnt();
        for (const Literal unit : state_.units) possible = possible && state_.assume(unit);
        const bool conflict = possible && !state_.propagate();
        frame.has_learnt = conflict && state_.learn().has_value();
        expand(frame, possible && !conflict);
    }

    /// Multiplies in what the branch has set or freed, and lists its parts.
    void expand(Frame& frame, bool possible) {
        frame.next = frame.first_part;
        frame.branch_item = items_.size();
        frame.cached = cache_.size();
        frame.nodes = trace_ != nullptr ? trace_->size() : 0;
        frame.product = possible ? 1 : 0;
        if (!possible) return;
        const FormulaPart whole = splitter_.parts[frame.part];
        const Span<const Index> vars = splitter_.variables(whole);
        for (const Literal literal : state_.newest()) {  // a learnt clause may reach into another part
            if (std::binary_search(vars.begin(), vars.end(), variable_of(literal)))
                multiply(frame, weights_[literal], literal);
        }
        lone_.clear();
        splitter_.split(whole, lone_);
        for (const Index v : lone_) multiply(frame, either(v), trace_ != nullptr ? trace_->free_variable(v) : 0);
    }

    void end_branch(Frame& frame) {
        state_.backtrack(state_.level() - 1);
        splitter_.truncate(frame.first_part);
        if (frame.product.is_zero()) {
            cache_.truncate(frame.cached);
            if (trace_ != nullptr) trace_->truncate(frame.nodes);
            items_.resize(frame.branch_item);
        }
        frame.total += frame.product;
        if (std::exchange(frame.is_first, false)) {
            frame.decision = negated(frame.decision);
            return begin_branch(frame);
        }
        const Wide count = frame.total;
        const Index node = trace_ != nullptr ? record(frame) : 0;
        if (!count.is_zero()) {
            set_key(frame.part);
            cache_.add(count, node);
        }
        frames_.pop_back();
        multiply(frames_.back(), count, node);
    }

    /// Moves the frame's branches into the trace. One that came to 0 has no items, and neither has an empty formula.
    Index record(const Frame& frame) {
        const Index* items = items_.data();
        if (frame.branch_item > frame.first_item)
            trace_->add_branch({items + frame.first_item, frame.branch_item - frame.first_item});
        if (!frame.product.is_zero())
            trace_->add_branch({items + frame.branch_item, items_.size() - frame.branch_item});
        items_.resize(frame.first_item);
        return trace_->close_node();
    }

    /// Empties the cache if it is full. Returns false if what cannot be forgotten leaves it too little.
    bool make_room() {
        const double kept = splitter_.bytes() + (trace_ != nullptr ? trace_->bytes() : 0);
        if (kept + cache_.bytes() <= budget_) return true;
        cache_.truncate(0);
        for (Frame& frame : frames_) frame.cached = 0;
        out_of_memory_ = kept > budget_ / 2;
        return !out_of_memory_;
    }

    const std::vector<Wide>& weights_;
    UnitPropagator& state_;
    ComponentSplitter splitter_;
    ComponentCache cache_;
    std::vector<float> priorities_;
    SearchTrace* trace_;
    double budget_;
    std::vector<Frame> frames_;
    std::vector<Index> items_, lone_;
    std::size_t decisions_ = 0;
    bool out_of_memory_ = false;
};

}  // namespace factorix::detail
