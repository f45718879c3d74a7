// The path that every question takes. An exact method gets the whole model if that is cheap to try. Otherwise the model
// is pruned and split, each part gets an exact method if one fits, and only the parts that are left are approximated.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/auto/joined.hpp>

namespace factorix::detail {

/// In place of a part's number.
inline constexpr Index whole_model = no_index;

template <class Answer>
struct Answers {
    Answer whole{};  ///< Empty if the model was split.
    std::vector<Answer> parts{};

    Answer& of(Index part) {
        if (part != whole_model && part >= parts.size()) parts.resize(part + std::size_t{1});
        return part == whole_model ? whole : parts[part];
    }
};

/// Each kind of question derives from this, and keeps its own answers.
class Question {
public:
    /// It refers to all three.
    Question(const ExactRouter& solver, const Request& request, const Limits& limits)
        : router_(solver), whole_(request), limits_(limits) {}
    virtual ~Question() = default;

protected:
    /// Answers the whole, or else each of `parts_`.
    void solve() {
        const bool whole_first = router_.always_exact() || router_.plans_quickly() || router_.forest(whole_);
        if (whole_first && answer_exactly(router_, whole_, whole_model)) return;
        std::optional<std::vector<Index>> needed = whole_.query;
        for (const Index i : needed ? mentioned() : std::vector<Index>()) needed->push_back(i);
        if (!partition_.emplace(router_.model(), cuts(), needed).parts.empty()) {
            split();
            solve_parts();
        } else if (whole_first || !answer_exactly(router_, whole_, whole_model)) {
            approximate(router_, whole_, whole_model, limits_.approximation);
        }
    }

    /// Returns false if no exact method fits.
    virtual bool answer_exactly(const ExactRouter& solver, const Request& request, Index part) = 0;
    virtual void approximate(const ExactRouter& solver, const Request& request, Index part, const Budget& budget) = 0;
    /// Whether the whole can be answered without this part.
    virtual bool may_skip(const PartQuestion& /*part*/) const { return false; }

    /// The variables that are observed throughout.
    virtual std::vector<Index> cuts() const {
        std::vector<Index> observed;
        observed.reserve(whole_.findings.observed.size());
        for (const auto& seen : whole_.findings.observed) observed.push_back(seen.first);
        return observed;
    }
    /// Those that have findings of any kind.
    virtual std::vector<Index> mentioned() const {
        std::vector<Index> all = cuts();
        for (const auto& soft : whole_.findings.likelihoods) all.push_back(soft.first);
        return all;
    }

    const ExactRouter& router_;
    const Request& whole_;
    const Limits& limits_;
    std::optional<Partition> partition_;
    std::vector<PartQuestion> parts_;

private:
    void split() {
        const Assignment seen = whole_.findings.states(router_.model());
        const auto asked = static_cast<double>(whole_.query ? whole_.query->size() : router_.model().num_vars());
        parts_.resize(partition_->parts.size());
        for (Index p = 0; p < parts_.size(); ++p) {
            const Part& part = partition_->parts[p];
            if (part.vars.empty() && part.factors.empty()) continue;
            parts_[p] = {router_.for_part(part.model), partition_->narrowed(whole_, seen, p)};
            const std::size_t own = whole_.query ? parts_[p].request.query->size() : part.vars.size();
            parts_[p].share = std::min(1.0, static_cast<double>(own) / std::max(asked, 1.0));
        }
    }

    /// The hard parts share the budget for approximations in proportion to their sizes.
    void solve_parts() {
        std::vector<std::pair<Index, double>> hard;
        double size_left = 0;
        bool needed = false;
        for (Index p = 0; p < parts_.size(); ++p) {
            const PartQuestion& own = parts_[p];
            if (!own.solver || answer_exactly(*own.solver, own.request, p)) continue;
            size_left += hard.emplace_back(p, policy::size(own.solver->model())).second;
            needed = needed || !may_skip(own);
        }
        if (!needed) return;
        for (const auto& [p, size] : hard) {
            const Budget share = limits_.approximation.share(std::min(1.0, size / size_left));
            approximate(*parts_[p].solver, parts_[p].request, p, share);
            size_left -= size;
        }
    }
};

}  // namespace factorix::detail
