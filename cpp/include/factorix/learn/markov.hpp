// Fits a Markov network in log-linear form: entry e of the tables is  base(e) exp(sum_j w_j feature_j(e)).
// The objective is  sum_rows ln Z(row) - N ln Z - l2 |w|^2 / 2,  whose gradient in w_j is feature j summed over the
// expected counts of the rows, less N times its mean under the model, less l2 w_j. Pseudo-likelihood replaces the first
// two terms (pseudo_likelihood.hpp).
// D. Koller and N. Friedman, "Probabilistic Graphical Models", 2009, sections 20.3 and 20.6.
#pragma once
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <factorix/learn/conditionals.hpp>
#include <factorix/learn/fitter.hpp>
#include <factorix/learn/symmetry.hpp>
#include <factorix/learn/training_set.hpp>
#include <factorix/support/lbfgs.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail::learn {

class MarkovFitter final : public Fitter {
public:
    /// `engine` must outlive this.
    MarkovFitter(Model model, MarkovOptions options, Expectation& engine)
        : given_(std::move(model)),
          options_(checked(std::move(options))),
          engine_(engine),
          log_base_(log_numbers(given_)),
          weights_(options_.features.size(), 0.0) {
        users_.assign(given_.num_tables(), 0);
        for (Index f = 0; f < given_.num_factors(); ++f) ++users_[given_.table_id(f)];
        for (const Feature& feature : options_.features) add_feature(feature);
        if (options_.features.empty()) weigh_each_entry();
        estimate_variances();
    }

    /// `rows` gives `pseudo_statistics` if that is the objective.
    void run(const StatisticsOf& rows, const Progress& progress) override {
        const Progress clock = Progress().within(options_.time_limit);
        const auto objective = [&](std::vector<double> weights) {
            return evaluate(std::move(weights), rows, progress);
        };
        LbfgsPoint start = objective(weights_);
        if (break_symmetry()) start = objective(weights_);
        last_.statistics.require_possible(last_.model);
        Lbfgs search(objective, std::move(start), inverse_curvatures(), options_.memory_limit);
        record(search.point());
        while (!best_->converged && best_->iterations < options_.max_iter && !clock.out_of_time() && search.step()) {
            if (best_->iterations == 0) {  // the start is in the trace only for as long as nothing else is
                best_->log_likelihood.clear();
                best_->objective.clear();
            }
            record(search.point());
            progress.report("iterations", static_cast<double>(++best_->iterations));
        }
    }

    std::optional<FitResult> best() const override { return best_; }

private:
    struct Point {
        Model model;
        Statistics statistics;
        double log_likelihood = 0;
    };

    /// The values of a feature that are not zero, by position among the numbers.
    using Terms = std::vector<std::pair<std::size_t, double>>;

    void add_feature(const Feature& feature) {
        Terms& terms = terms_.emplace_back();
        std::map<Index, std::pair<const std::vector<double>*, Index>> tables;  // its values, and the factors with them
        for (const auto& [f, values] : feature) {
            const Index t = given_.table_id(checked_factor(given_, f));
            const auto finite = [](double x) { return std::isfinite(x); };
            if (values.size() != given_.table_length(t) || !std::all_of(values.begin(), values.end(), finite)) {
                throw InvalidInput(
                    concat("a feature of factor ", f, " needs ", given_.table_length(t), " finite values"));
            }
            auto& [first, count] = tables.try_emplace(t, &values, 0).first->second;
            count += static_cast<Index>(values == *first);
        }
        for (const auto& term : feature) {
            const Index t = given_.table_id(term.first);
            if (tables[t].second == users_[t]) continue;
            throw InvalidInput(concat("a feature must list factor ", term.first,
                                      " once, and give the same values to every factor that shares its table"));
        }
        for (const auto& [t, entry] : tables) {
            for (std::size_t k = 0; k < entry.first->size(); ++k) {
                if ((*entry.first)[k] != 0) terms.emplace_back(given_.table_offset(t) + k, (*entry.first)[k]);
            }
        }
    }

    /// Gives the entries one weight, starting from the first of them, but no further out than any data could tell.
    void weigh_together(const std::vector<std::size_t>& entries) {
        const double start = log_base_.at(entries.at(0));
        for (const std::size_t at : entries) log_base_.at(at) = start == -infinity ? start : 0;
        if (start == -infinity) return;
        constexpr double furthest = 30;  // one row in 10^13
        weights_.push_back(std::clamp(start, -furthest, furthest));
        Terms& terms = terms_.emplace_back();
        for (const std::size_t at : entries) terms.emplace_back(at, 1);
    }

    void weigh_each_entry() {
        std::vector<bool> taken = tables_of(given_, options_.fixed), grouped(log_base_.size());
        for (const TiedTable& table : options_.tied) {
            const Ties ties(given_, table);
            claim_tables(given_, table, taken);
            std::vector<std::size_t> entries(ties.copies.size());
            for (std::size_t k = 0; k < ties.copies[0].size(); ++k) {
                for (std::size_t c = 0; c < entries.size(); ++c) entries[c] = ties.copies[c][k];
                weigh_together(entries);
            }
        }
        for (const std::vector<std::size_t>& entries : options_.equal_entries) {
            weigh_together(entries);
            for (const std::size_t at : entries) grouped[at] = true;
        }
        for (Index t = 0; t < given_.num_tables(); ++t) {
            for (std::size_t k = given_.table_offset(t); !taken[t] && k < given_.table_offset(t + 1); ++k) {
                if (!grouped[k]) weigh_together({k});
            }
        }
    }

    bool break_symmetry() {
        const std::vector<bool> tables =
            symmetric_tables(given_, last_.statistics.observed, std::vector<Index>(given_.num_factors(), no_index));
        std::vector<bool> entries;
        for (Index t = 0; t < given_.num_tables(); ++t) entries.resize(given_.table_offset(t + 1), tables[t]);
        Random random(options_.seed);
        bool changed = false;
        for (std::size_t j = 0; j < weights_.size(); ++j) {
            const Terms& feature = terms_[j];
            if (std::none_of(feature.begin(), feature.end(), [&](const auto& term) { return entries[term.first]; }))
                continue;
            weights_[j] += (random.uniform() - 0.5) / reach(feature);
            changed = true;
        }
        return changed;
    }

    static double reach(const Terms& feature) {
        double most = 0;
        for (const auto& term : feature) most = std::max(most, std::abs(term.second));
        return most > 0 ? most : 1;
    }

    /// Finds each feature's variance in one row, if the factors were independent and their entries equally likely.
    void estimate_variances() {
        std::vector<double> shares;
        for (Index t = 0; t < given_.num_tables(); ++t) {
            shares.resize(given_.table_offset(t + 1), users_[t] / static_cast<double>(given_.table_length(t)));
        }
        for (const Terms& feature : terms_) {
            double& variance = variances_.emplace_back(0);
            for (const auto& [at, value] : feature) variance += shares[at] * value * value;
            if (variance == 0) variance = 1;
        }
    }

    /// At the greatest likelihood the model's moments are the rows', so their counts tell the curvature there.
    std::vector<double> inverse_curvatures() const {
        const bool counts_tell = options_.objective == MarkovOptions::Objective::likelihood;
        std::vector<double> scales;
        for (std::size_t j = 0; j < terms_.size(); ++j) {
            constexpr double unseen_share = 1e-3;  // keeps the steps finite for an entry that no row uses
            double curvature = options_.l2 + (counts_tell ? unseen_share : 1) * last_.statistics.weight * variances_[j];
            for (const auto& [at, value] : terms_[j])
                curvature += counts_tell ? last_.statistics.counts[at] * value * value : 0;
            scales.push_back(1 / curvature);
        }
        return scales;
    }

    LbfgsPoint evaluate(std::vector<double> weights, const StatisticsOf& rows, const Progress& progress) {
        Buffer<double> numbers(log_base_.begin(), log_base_.end());
        for (std::size_t j = 0; j < weights.size(); ++j) {
            for (const auto& [at, value] : terms_[j]) numbers[at] += weights[j] * value;
        }
        for (std::size_t k = 0; !given_.has_logs() && k < numbers.size(); ++k) {  // all tables hold logs, or none
            const bool same = numbers[k] == std::log(given_.numbers()[k]);        // a fixed table keeps every digit
            numbers[k] = same                      ? given_.numbers()[k]
                         : numbers[k] == -infinity ? 0
                                                   : std::exp(std::clamp(numbers[k], -log_reach, log_reach));
        }
        double largest_log = 0;
        for (std::size_t k = 0; given_.has_logs() && k < numbers.size(); ++k) {
            if (numbers[k] > -infinity) largest_log = std::max(largest_log, std::abs(numbers[k]));
        }
        last_.model = Model(given_, std::move(numbers));
        Statistics& statistics = last_.statistics;
        if (counted_) {
            statistics.score_counts(last_.model);
        } else {
            statistics = rows(last_.model, progress);
            statistics.require_rows();
            counted_ = statistics.complete;
        }
        Buffer<double> slopes = statistics.counts;
        last_.log_likelihood = statistics.log_mass;
        if (options_.objective == MarkovOptions::Objective::likelihood) {
            const Statistics whole = engine_.of_model(last_.model, progress);
            for (std::size_t k = 0; k < slopes.size(); ++k) slopes[k] -= statistics.weight * whole.counts[k];
            last_.log_likelihood = statistics.normalised_by(whole);
        }
        if (statistics.impossible_row) last_.log_likelihood = -infinity;
        LbfgsPoint found{std::move(weights), {}, last_.log_likelihood};
        // In a steep model the likelihood is the small difference of two large sums, each of which loses a few digits.
        constexpr double relative_rounding = 1e-14;
        found.rounding = relative_rounding * statistics.weight * largest_log;
        for (std::size_t j = 0; j < found.x.size(); ++j) {
            double slope = -options_.l2 * found.x[j];
            for (const auto& [at, value] : terms_[j]) slope += value * slopes[at];
            found.gradient.push_back(slope);
            *found.value -= options_.l2 * found.x[j] * found.x[j] / 2;
        }
        if (!statistics.has_log_z) found.value.reset();
        return found;
    }

    /// `point` is the last that was evaluated.
    void record(const LbfgsPoint& point) {
        FitResult& fit = best_ ? *best_ : best_.emplace();
        fit.model = last_.model;
        fit.statistics = last_.statistics;
        if (!options_.features.empty()) fit.weights = point.x;
        if (point.value) {
            fit.log_likelihood.push_back(last_.log_likelihood);
            fit.objective.push_back(*point.value);
        }
        fit.converged = true;
        for (std::size_t j = 0; j < weights_.size(); ++j) {
            const double allowed = options_.tol * last_.statistics.weight * std::sqrt(variances_[j]);
            if (std::abs(point.gradient[j]) > allowed) fit.converged = false;
        }
        // Many tables give one distribution, and along those directions the gradient dies away very slowly.
        constexpr std::size_t window = 20;  // the memory of L-BFGS
        const std::vector<double>& trace = fit.objective;
        if (trace.size() > window &&
            trace.back() - trace[trace.size() - 1 - window] < 0.1 * options_.tol * std::abs(trace.back())) {
            fit.converged = true;
        }
    }

    Model given_;
    MarkovOptions options_;
    Expectation& engine_;
    Buffer<double> log_base_;
    /// Where the weights start, and their features' variances.
    std::vector<double> weights_, variances_;
    std::vector<Terms> terms_;
    /// How many factors use each table.
    std::vector<Index> users_;
    Point last_;
    /// The rows have no gaps, so `last_` has their counts for good.
    bool counted_ = false;
    std::optional<FitResult> best_;
};

}  // namespace factorix::detail::learn
