// Expectation maximisation. With L = sum_rows ln Z(row) - ln Z, each iteration takes the expected counts under the
// present tables and makes them the new tables (conditionals.hpp). On a Bayesian network with an exact E-step,
// L + log prior never falls; where no row has a gap, one iteration is the whole fit.
// A. Dempster, N. Laird and D. Rubin, "Maximum likelihood from incomplete data via the EM algorithm", JRSS B 39, 1977.
//
// Acceleration: from three successive iterates, with r = x1 - x0 and v = x2 - 2 x1 + x0, jump to x0 + 2 a r + a^2 v for
// a = |r| / |v|, and keep the jump only if it scores no less than x1. Here x is the square root of the tables, so that
// a jump cannot make an entry negative. R. Varadhan and C. Roland, "Simple and globally convergent methods for
// accelerating the convergence of any EM algorithm", Scandinavian Journal of Statistics 35(2), 2008.
#pragma once
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <factorix/learn/conditionals.hpp>
#include <factorix/learn/fitter.hpp>
#include <factorix/learn/symmetry.hpp>
#include <factorix/learn/training_set.hpp>
#include <factorix/model/network.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail::learn {

class Em final : public Fitter {
public:
    /// `engine` gives ln Z where the model is not normalised, and must outlive this.
    Em(Model model, EmOptions options, Expectation& engine)
        : given_(std::move(model)), start_(given_), options_(checked(std::move(options))), engine_(engine) {
        plan_steps();
    }

    void run(const StatisticsOf& rows, const Progress& progress) override {
        rows_ = &rows;
        progress_ = progress;
        clock_ = Progress().within(options_.time_limit);
        if (options_.libdai) return run_libdai();
        climb(first_point());
        if (current_->statistics.complete) return;
        if (options_.restarts > 0U && current_->objective.empty()) {
            throw Unsupported("restarts are compared by likelihood, which " + options_.method + " cannot give");
        }
        // One disturbance may well fall back to where it came from, as when it makes a hidden chain alternate.
        const bool unsure = !symmetric_.empty() && !current_->objective.empty() && options_.tol != 0.0;
        for (std::size_t start = 1;
             start <= options_.restarts.value_or(unsure ? restarts_if_symmetric : 0) && !clock_.out_of_time();
             ++start) {
            earlier_ = std::optional(best_climb());
            current_.reset();
            climb(evaluate(options_.restarts ? drawn(start) : disturbed(start)));
        }
    }

    std::optional<FitResult> best() const override {
        std::optional<FitResult> fit = best_climb();
        if (!fit) return fit;
        // No row of data needs a table's row that has no counts, so in a network the likelihood does not depend on it.
        const bool restore = normalised_ && !options_.libdai;
        Buffer<double> numbers = fit->model.numbers();
        for (const Step& step : steps_) {
            for (const ConditionalTable& table : step)
                table.finish(fit->statistics.counts.data(), given_.numbers().data(), numbers.data(), restore,
                             fit->coverage);
        }
        fit->model = Model(fit->model, std::move(numbers));
        return fit;
    }

private:
    /// The defaults of `EmOptions`, as its help gives them.
    static constexpr std::size_t default_max_iter = 500, libdai_max_iter = 30, restarts_if_symmetric = 4;
    static constexpr double default_tol = 1e-8, libdai_tol = 0.01;
    /// EM never leaves a zero, and is slow to leave what is near one. So no start or jump goes below this share.
    static constexpr double least_share = 1e-3;
    /// By how much the bound on a jump grows or shrinks, and where it starts. A bad jump costs only one E-step.
    static constexpr double jump_factor = 4;

    const std::optional<FitResult>& best_climb() const {
        if (!earlier_ || !current_) return earlier_ ? earlier_ : current_;
        return current_->objective.back() > earlier_->objective.back() ? current_ : earlier_;
    }

    struct Point {
        Model model;
        Statistics statistics;
        double log_likelihood = 0, objective = 0;
    };
    using Step = std::vector<ConditionalTable>;

    void plan_steps() {
        const std::vector<std::vector<TiedTable>>& steps = options_.steps;
        const std::vector<bool> is_fixed = tables_of(given_, options_.fixed);
        if (!given_.is_network() && steps.empty()) {
            throw InvalidInput("EM needs a Bayesian network, or the conditional tables to learn in `steps`");
        }
        if (given_.has_logs()) throw Unsupported("EM needs tables that fit in floats; fit these as a Markov network");
        normalised_ = given_.is_network();
        for (const Index f : options_.fixed) normalised_ = normalised_ && is_conditional(given_, f, f);
        children_.assign(given_.num_factors(), no_index);
        if (given_.is_network()) std::iota(children_.begin(), children_.end(), Index{0});
        std::vector<bool> taken = is_fixed;
        steps_.resize(std::max<std::size_t>(steps.size(), 1));
        for (std::size_t s = 0; s < steps.size(); ++s) {
            std::vector<bool> in_step = is_fixed;
            for (const TiedTable& table : steps[s]) {
                steps_[s].emplace_back(given_, table, options_.prior, options_.equivalent_sample_size);
                claim_tables(given_, table, in_step);
                for (const auto& [f, vars] : table.uses) {
                    taken[given_.table_id(f)] = true;
                    normalised_ = normalised_ && vars[0] == f;
                    children_[f] = vars[0];
                }
            }
        }
        for (Index i = 0; given_.is_network() && !(options_.libdai && !steps.empty()) && i < given_.num_vars(); ++i) {
            if (taken[given_.table_id(i)]) continue;
            taken[given_.table_id(i)] = true;
            steps_[0].emplace_back(given_, conditional_of(given_, i), options_.prior, options_.equivalent_sample_size);
        }
    }

    /// `model` with `change` applied to the tables that are learnt, or only to those among `tables`.
    template <class Change>
    Model transformed(const Model& model, const Change& change, const std::vector<bool>& tables = {}) const {
        Buffer<double> numbers = model.numbers();
        const auto chosen = [&](Index t) { return tables.empty() || tables[t]; };
        for (const Step& step : steps_) {
            for (const ConditionalTable& table : step) {
                if (std::any_of(table.tables.begin(), table.tables.end(), chosen))
                    table.transform(numbers.data(), change);
            }
        }
        return {model, std::move(numbers)};
    }

    /// Exponential weights make a row uniform on the simplex. The floor keeps it off the edges, where EM is slow.
    static double random_weight(Random& random) {
        constexpr double floor = 0.05;
        return floor - std::log(1 - random.uniform());
    }

    /// Random tables. They keep the given zeros, unless the given tables are to be ignored.
    Model drawn(std::size_t start) const {
        Random random(options_.seed, start);
        const bool afresh = options_.start == EmOptions::Start::random;
        return transformed(start_, [&](double x, std::size_t) { return x > 0 || afresh ? random_weight(random) : 0; });
    }

    /// The given tables with the symmetric ones disturbed. In every other start, hidden states tend to persist.
    Model disturbed(std::size_t start) const {
        Random random(options_.seed, start);
        constexpr double persistence = 4;  // so that one of two states stays five times in six
        const auto change = [&](double x, std::size_t at) {
            return x * (random_weight(random) + (start % 2 == 0 && persistent_[at] ? persistence : 0));
        };
        return transformed(start_, change, symmetric_);
    }

    Point first_point() {
        if (options_.start == EmOptions::Start::random) return evaluate(drawn(0));
        Point point = evaluate(given_);
        if (options_.start == EmOptions::Start::given || point.statistics.complete) return point;
        if (point.statistics.impossible_row)
            start_ = transformed(given_, [](double x, std::size_t) { return x + least_share; });
        std::vector<bool> stuck = symmetric_tables(start_, point.statistics.observed, children_);
        if (std::find(stuck.begin(), stuck.end(), true) == stuck.end()) {
            return point.statistics.impossible_row ? evaluate(start_) : point;
        }
        symmetric_ = std::move(stuck);
        persistent_ = persistent_entries(given_, point.statistics.observed, children_);
        return evaluate(disturbed(0));
    }

    Point evaluate(const Model& model) {
        Point point{model, counted_ ? *counted_ : (*rows_)(model, progress_)};
        Statistics& statistics = point.statistics;
        statistics.require_rows();
        if (counted_) statistics.score_counts(model);
        if (statistics.complete && !counted_) counted_ = statistics;
        point.log_likelihood =
            normalised_ ? statistics.log_mass : statistics.normalised_by(engine_.of_model(model, progress_));
        point.objective = point.log_likelihood;
        for (const Step& step : steps_) {
            for (const ConditionalTable& table : step) point.objective += table.log_prior(model.numbers().data());
        }
        return point;
    }

    /// Rows with no counts stay as they are: their zeros are much of a junction tree's speed.
    Model maximised(const Step& step, const Point& point) const {
        const auto unseen = options_.libdai ? ConditionalTable::Unseen::uniform : ConditionalTable::Unseen::stays;
        const bool iterating = !options_.libdai && !point.statistics.complete;
        if (point.statistics.impossible_row) point.statistics.require_possible(point.model);
        Buffer<double> numbers = point.model.numbers();
        for (const ConditionalTable& table : step)
            table.maximise(point.statistics.counts.data(), numbers.data(), unseen, iterating);
        return {point.model, std::move(numbers)};
    }

    /// One plain iteration. `last`, if given, gets the point from which its last step was taken.
    Model updated(const Point& from, Point* last = nullptr) {
        Model model = maximised(steps_[0], from);
        if (last != nullptr) *last = from;
        for (std::size_t s = 1; s < steps_.size(); ++s) {
            Point between = evaluate(model);
            model = maximised(steps_[s], between);
            if (last != nullptr) *last = std::move(between);
        }
        return model;
    }

    /// Notes an iteration that led to `model`, and says whether the run is over.
    bool record(const Model& model, const Point& scored, bool converged, std::size_t max_iter) {
        if (!current_) current_.emplace();
        FitResult& fit = *current_;
        fit.model = model;
        fit.statistics = scored.statistics;
        fit.converged = converged;
        if (scored.statistics.has_log_z) {
            fit.log_likelihood.push_back(scored.log_likelihood);
            fit.objective.push_back(scored.objective);
        }
        progress_.report("EM iterations", static_cast<double>(++fit.iterations));
        return converged || fit.iterations >= max_iter || clock_.out_of_time();
    }

    bool settled(const Point& before, const Point& after) const {
        const double tol = options_.tol.value_or(default_tol);
        if (tol == 0) return false;
        if (after.statistics.has_log_z)
            return std::abs(after.objective - before.objective) <= tol * std::abs(after.objective);
        const auto close = [&](double a, double b) { return (a - b) * (a - b) <= tol; };
        const Buffer<double>& old = before.model.numbers();
        return std::equal(old.begin(), old.end(), after.model.numbers().begin(), close);
    }

    /// Moves on from `point` until the run is over.
    void climb(Point point) {
        const std::size_t max_iter = options_.max_iter.value_or(default_max_iter);
        double longest = jump_factor;
        std::optional<Model> before;  // the point that one plain iteration took to `point`
        for (bool first = true;; first = false) {
            const Model next = updated(point);
            if (before) {
                std::optional<Point> jump = jumped(*std::exchange(before, std::nullopt), point, next, longest);
                if (jump) {
                    point = std::move(*jump);
                    if (record(point.model, point, false, max_iter)) return;
                    continue;
                }
            }
            Point after = evaluate(next);
            after.statistics.require_possible(next);
            // The start need not respect the ties, so it is compared with nothing.
            const bool converged = after.statistics.complete || (!first && settled(point, after));
            if (!first && options_.accelerate && after.statistics.has_log_z) before = point.model;
            point = std::move(after);
            if (record(point.model, point, converged, max_iter)) return;
        }
    }

    /// The extrapolated point, unless it scores below `middle`. `longest` bounds the step, and adapts.
    std::optional<Point> jumped(const Model& first, const Point& middle, const Model& last, double& longest) {
        const auto differences = [&](std::size_t k) {
            const double x0 = std::sqrt(first.numbers()[k]), x1 = std::sqrt(middle.model.numbers()[k]);
            return std::pair(x1 - x0, std::sqrt(last.numbers()[k]) - 2 * x1 + x0);
        };
        double rr = 0, vv = 0;
        for (std::size_t k = 0; k < last.numbers().size(); ++k) {
            if (first.numbers()[k] == last.numbers()[k] && first.numbers()[k] == middle.model.numbers()[k]) continue;
            const auto [r, v] = differences(k);
            rr += r * r;
            vv += v * v;
        }
        // A ladder of lengths keeps rounding errors in v from growing into a different path.
        const double a = vv > 0 ? std::min(std::exp2(std::round(2 * std::log2(rr / vv)) / 4), longest) : 1;
        if (a <= 1) return std::nullopt;
        Point jump = evaluate(transformed(last, [&](double plain, std::size_t k) {
            if (plain == 0) return 0.0;  // EM never leaves a zero
            const auto [r, v] = differences(k);
            const double root = std::sqrt(first.numbers()[k]) + 2 * a * r + a * a * v;
            return std::max(root > 0 ? root * root : 0, least_share * plain);
        }));
        if (jump.statistics.impossible_row || !(jump.objective >= middle.objective)) {
            longest = std::max(2.0, a / jump_factor);
            return std::nullopt;
        }
        if (a == longest) longest *= jump_factor;
        return jump;
    }

    /// The trace holds the likelihood before each iteration's last step, so the final tables are never scored.
    void run_libdai() {
        Model model = given_;
        for (std::size_t iteration = 1;; ++iteration) {
            Point scored;
            model = updated(evaluate(model), &scored);
            scored.statistics.require_possible(scored.model);
            const double previous = iteration >= 3 && scored.statistics.has_log_z ? current_->log_likelihood.back() : 0;
            const bool converged = previous != 0 && (scored.log_likelihood - previous) / std::abs(previous) <=
                                                        options_.tol.value_or(libdai_tol);
            if (record(model, scored, converged, options_.max_iter.value_or(libdai_max_iter))) return;
        }
    }

    /// As given, and with its zeros lifted if they rule out a row.
    Model given_, start_;
    EmOptions options_;
    Expectation& engine_;
    std::vector<Step> steps_;
    std::vector<Index> children_;
    /// The tables that had to be disturbed, empty if none, and their `persistent_entries`.
    std::vector<bool> symmetric_, persistent_;
    /// Z is 1 whatever the fit does.
    bool normalised_ = false;

    const StatisticsOf* rows_ = nullptr;
    Progress progress_, clock_;
    /// The statistics of rows without gaps, which need reading only once.
    std::optional<Statistics> counted_;
    std::optional<FitResult> earlier_, current_;
};

}  // namespace factorix::detail::learn
