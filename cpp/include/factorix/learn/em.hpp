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
#include <factorix/learn/symmetry.hpp>
#include <factorix/learn/training_set.hpp>
#include <factorix/model/network.hpp>
#include <factorix/support/random.hpp>

namespace factorix {

struct EmOptions : CommonOptions {
    /// `automatic` is the given tables, disturbed only if they hide a variable's states or rule out a row.
    enum class Start : std::uint8_t { automatic, given, random };

    std::string method = "jtree";
    double pseudo_count = 0;
    double bdeu = 0;
    std::optional<std::size_t> max_iter;
    std::optional<double> tol;
    std::optional<std::size_t> restarts;
    bool accelerate = true;
    Start start = Start::automatic;
    bool libdai = false;

    /// The maximisation steps, each with an E-step of its own. Unless `libdai` is set, a network's other tables join
    /// the first step.
    std::vector<std::vector<TiedTable>> steps;
    /// Factors whose tables stay as they are.
    std::vector<Index> fixed;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("method", method, any_value(), "The engine of the E-step.");
        visit("pseudo_count", pseudo_count, half_open(0, infinity), "Added to the count of every entry.");
        visit("bdeu", bdeu, half_open(0, infinity), "An equivalent sample size, spread evenly over each table.");
        visit("max_iter", max_iter, at_least(1), "Most iterations of each start: 500, or 30 for libDAI's EM.");
        visit("tol", tol, at_least(0), "Stop at this relative change in the objective: 1e-8, or 0.01 for libDAI's EM.");
        visit("restarts", restarts, at_least(0),
              "Further, random starts: none, or 4 if the given tables are symmetric.");
        visit("accelerate", accelerate, any_value(), "Extrapolate, wherever that does not lower the objective.");
        visit("start", start, one_of({"auto", "given", "random"}), "The tables of the first start.");
        visit("libdai", libdai, any_value(), "Use libDAI's plain update, start, trace and stopping rule.");
    }
};

class Em {
public:
    /// `engine` gives ln Z where the model is not normalised, and must outlive this.
    Em(Model model, EmOptions options, Expectation& engine)
        : given_(std::move(model)), options_(checked(std::move(options))), engine_(engine) {
        plan_steps();
    }

    /// If this throws, as when it is cancelled, `best()` still has the best model so far.
    void run(const StatisticsOf& rows, const Progress& progress = {}) {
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
        for (std::size_t start = 1; start <= options_.restarts.value_or(unsure ? 4 : 0) && !clock_.out_of_time();
             ++start) {
            earlier_ = std::optional(best());
            current_.reset();
            climb(evaluate(options_.restarts ? drawn(start) : disturbed(start)));
        }
    }

    /// Empty until one iteration is done.
    const std::optional<FitResult>& best() const {
        if (!earlier_ || !current_) return earlier_ ? earlier_ : current_;
        return current_->objective.back() > earlier_->objective.back() ? current_ : earlier_;
    }

private:
    struct Point {
        Model model;
        Statistics statistics;
        double log_likelihood = 0, objective = 0;
    };
    using Step = std::vector<detail::learn::ConditionalTable>;

    using Rows = detail::learn::ConditionalTable::Rows;

    void plan_steps() {
        const std::vector<std::vector<TiedTable>>& steps = options_.steps;
        const std::vector<bool> is_fixed = detail::learn::tables_of(given_, options_.fixed);
        if (!given_.is_network() && steps.empty()) {
            throw InvalidInput("EM needs a Bayesian network, or the conditional tables to learn in `steps`");
        }
        normalised_ = given_.is_network();
        for (const Index f : options_.fixed) normalised_ = normalised_ && detail::is_conditional(given_, f, f);
        children_.assign(given_.num_factors(), no_index);
        if (given_.is_network()) std::iota(children_.begin(), children_.end(), Index{0});
        std::vector<bool> taken = is_fixed;
        steps_.resize(std::max<std::size_t>(steps.size(), 1));
        for (std::size_t s = 0; s < steps.size(); ++s) {
            std::vector<bool> in_step = is_fixed;
            for (const TiedTable& table : steps[s]) {
                steps_[s].emplace_back(given_, table, options_.pseudo_count, options_.bdeu);
                detail::learn::claim_tables(given_, table, in_step);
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
            steps_[0].emplace_back(given_, conditional_of(given_, i), options_.pseudo_count, options_.bdeu);
        }
    }

    /// `model` with `change` applied to the tables that are learnt, or only to those among `tables`.
    template <class Change>
    Model transformed(const Model& model, const Change& change, const std::vector<bool>& tables = {}) const {
        Buffer<double> numbers = model.numbers();
        const auto chosen = [&](Index t) { return tables.empty() || tables[t]; };
        for (const Step& step : steps_) {
            for (const detail::learn::ConditionalTable& table : step) {
                if (std::any_of(table.tables.begin(), table.tables.end(), chosen))
                    table.transform(numbers.data(), change);
            }
        }
        return {model, std::move(numbers)};
    }

    static double random_weight(Random& random) { return 0.05 - std::log(1 - random.uniform()); }

    /// Random tables. They keep the given zeros, unless the given tables are to be ignored.
    Model drawn(std::size_t start) const {
        Random random(options_.seed, start);
        const bool afresh = options_.start == EmOptions::Start::random;
        return transformed(given_, [&](double x, std::size_t) { return x > 0 || afresh ? random_weight(random) : 0; });
    }

    /// The given tables with the symmetric ones disturbed. In every other start, hidden states tend to persist.
    Model disturbed(std::size_t start) const {
        Random random(options_.seed, start);
        const auto change = [&](double x, std::size_t at) {
            return x * (random_weight(random) + (start % 2 == 0 && persistent_[at] ? 4 : 0));
        };
        return transformed(given_, change, symmetric_);
    }

    Point first_point() {
        if (options_.start == EmOptions::Start::random) return evaluate(drawn(0));
        Point point = evaluate(given_);
        if (options_.start == EmOptions::Start::given || point.statistics.complete) return point;
        if (point.statistics.impossible_row)
            given_ = transformed(given_, [](double x, std::size_t) { return x + 1e-3; });
        std::vector<bool> stuck = detail::learn::symmetric_tables(given_, point.statistics.observed, children_);
        if (std::find(stuck.begin(), stuck.end(), true) == stuck.end()) {
            return point.statistics.impossible_row ? evaluate(given_) : point;
        }
        symmetric_ = std::move(stuck);
        persistent_ = detail::learn::persistent_entries(given_, point.statistics.observed, children_);
        return evaluate(disturbed(0));
    }

    Point evaluate(const Model& model) {
        Point point{model, counted_ ? *counted_ : (*rows_)(model, progress_)};
        Statistics& statistics = point.statistics;
        if (statistics.weight == 0) throw InvalidInput("there are no rows to fit, or none with a weight above 0");
        if (counted_) statistics.score_counts(model);
        if (statistics.complete && !counted_) counted_ = statistics;
        point.log_likelihood = statistics.log_mass;
        if (!normalised_) {
            const Statistics whole = engine_.of_model(model, progress_);
            point.log_likelihood -= statistics.weight * whole.log_mass;
            statistics.exact = statistics.exact && whole.exact;
            statistics.has_log_z = statistics.has_log_z && whole.has_log_z;
        }
        point.objective = point.log_likelihood;
        for (const Step& step : steps_) {
            for (const detail::learn::ConditionalTable& table : step)
                point.objective += table.log_prior(model.numbers().data());
        }
        return point;
    }

    /// Until a climb ends, rows with no counts stay as they are: their zeros are much of a junction tree's speed.
    Model maximised(const Step& step, const Point& point) const {
        const Rows rows = options_.libdai || point.statistics.complete ? Rows::all : Rows::seen;
        if (point.statistics.impossible_row) point.statistics.require_possible(point.model);
        Buffer<double> numbers = point.model.numbers();
        for (const detail::learn::ConditionalTable& table : step)
            table.maximise(point.statistics.counts.data(), numbers.data(), rows);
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
        const double tol = options_.tol.value_or(1e-8);
        if (tol == 0) return false;
        if (after.statistics.has_log_z)
            return std::abs(after.objective - before.objective) <= tol * std::abs(after.objective);
        const auto close = [&](double a, double b) { return (a - b) * (a - b) <= tol; };
        const Buffer<double>&old = before.model.numbers(), &now = after.model.numbers();
        return std::equal(old.begin(), old.end(), now.begin(), close);
    }

    void climb(Point point) {
        const std::size_t max_iter = options_.max_iter.value_or(500);
        for (bool again = true; again;) {
            iterate(point, max_iter);
            if (point.statistics.complete) return;
            Point filled = with_unseen_rows_uniform(point);
            again = current_->converged && filled.statistics.has_log_z &&
                    !settled(point, filled);  // without its zeros, a row may explain more
            point = std::move(filled);
            FitResult& fit = *current_;
            fit.model = point.model;
            fit.statistics = point.statistics;
            fit.converged = fit.converged && !again;
            if (fit.objective.empty()) return;
            fit.log_likelihood.back() = point.log_likelihood;
            fit.objective.back() = point.objective;
            again = again && fit.iterations < max_iter && !clock_.out_of_time();
        }
    }

    Point with_unseen_rows_uniform(Point point) {
        Buffer<double> numbers = point.model.numbers();
        for (const Step& step : steps_) {
            for (const auto& table : step) table.maximise(point.statistics.counts.data(), numbers.data(), Rows::unseen);
        }
        const auto same_support = [](double a, double b) { return (a == 0) == (b == 0); };
        const bool same_mass =
            normalised_ && std::equal(numbers.begin(), numbers.end(), point.model.numbers().begin(), same_support);
        point.model = Model(point.model, std::move(numbers));
        return same_mass ? point : evaluate(point.model);
    }

    /// Moves `point` on until the run is over.
    void iterate(Point& point, std::size_t max_iter) {
        double longest = 4;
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
            return std::max(root > 0 ? root * root : 0, 1e-3 * plain);
        }));
        if (jump.statistics.impossible_row || !(jump.objective >= middle.objective)) {
            longest = std::max(2.0, a / 4);
            return std::nullopt;
        }
        if (a == longest) longest *= 4;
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
            const bool converged =
                previous != 0 && (scored.log_likelihood - previous) / std::abs(previous) <= options_.tol.value_or(0.01);
            if (record(model, scored, converged, options_.max_iter.value_or(30))) return;
        }
    }

    Model given_;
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

}  // namespace factorix
