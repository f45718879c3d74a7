// What `fit` and `learn_structure` take and report. Variables and factors go by their indices in the model.
#pragma once
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <factorix/infer/solver.hpp>

namespace factorix {

/// One conditional table, and the factors that all become it.
struct TiedTable {
    struct Use {
        Index factor;
        /// All the factor's variables, in the order of the table's axes: the child first, and fastest.
        std::vector<Index> vars;
    };
    std::vector<Use> uses;
    /// One for every entry, or one for all; if empty, the fit's own prior applies.
    std::vector<double> pseudo_counts{};
    /// The prior leaves alone the entries that are zero at the start.
    bool keeps_zeros = false;
};

struct EmOptions : CommonOptions {
    /// `automatic` is the given tables, disturbed only if they hide a variable's states or rule out a row.
    enum class Start : std::uint8_t { automatic, given, random };

    std::string method = "auto";
    double prior = 0;
    double equivalent_sample_size = 0;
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
        visit("method", method, detail::any_value(), "The engine of the E-step.");
        visit("prior", prior, detail::half_open(0, infinity), "A pseudo-count, added to the count of every entry.");
        visit("equivalent_sample_size", equivalent_sample_size, detail::half_open(0, infinity),
              "The weight of BDeu's prior, spread evenly over each table.");
        visit("max_iter", max_iter, detail::at_least(1), "Most iterations of each start: 500, or 30 for libDAI's EM.");
        visit("tol", tol, detail::at_least(0),
              "Stop at this relative change in the objective: 1e-8, or 0.01 for libDAI's EM.");
        visit("restarts", restarts, detail::at_least(0),
              "Further, random starts: none, or 4 if the given tables are symmetric.");
        visit("accelerate", accelerate, detail::any_value(),
              "Extrapolate, wherever that does not lower the objective.");
        visit("start", start, detail::one_of({"auto", "given", "random"}), "The tables of the first start.");
        visit("libdai", libdai, detail::any_value(), "Use libDAI's plain update, start, trace and stopping rule.");
    }
};

/// Some factors, each with a value for every entry along its `scope`. The feature is the sum of those values.
using Feature = std::vector<std::pair<Index, std::vector<double>>>;

struct MarkovOptions : CommonOptions {
    enum class Objective : std::uint8_t { likelihood, pseudo };

    std::string method = "auto";
    Objective objective = Objective::likelihood;
    double l2 = 0;
    std::size_t max_iter = 2000;
    double tol = 1e-6;

    /// Each gets one weight, which starts at 0, and the given tables are the base. If there are none, each entry that
    /// is not zero has its logarithm as a weight.
    std::vector<Feature> features;
    /// Factors whose entries get no weights of their own.
    std::vector<Index> fixed;
    /// Factors whose entries share their weights, axis by axis.
    std::vector<TiedTable> tied;
    /// Further entries, by position among `Model::numbers()`, that share one weight.
    std::vector<std::vector<std::size_t>> equal_entries;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("method", method, detail::any_value(), "The engine that gives the gradient of the likelihood.");
        visit("objective", objective, detail::one_of({"likelihood", "pseudo"}), "Likelihood or pseudo-likelihood.");
        visit("l2", l2, detail::half_open(0, infinity),
              "Half of this times the sum of the squared weights is the penalty.");
        visit("max_iter", max_iter, detail::at_least(1), "Most iterations.");
        visit("tol", tol, detail::at_least(0),
              "Stop at this gradient a row, or a tenth of this relative gain in 20 iterations.");
    }
};

/// How much of a network's tables the data reached.
struct Coverage {
    /// The rows of the tables that were fitted, and those of them that had no data.
    std::size_t table_rows = 0, unseen_rows = 0;
    /// The entries that were positive, and are now zero. A case that needs one is impossible.
    std::size_t new_zeros = 0;
};

/// From a parent to a child.
using Arc = std::pair<Index, Index>;

/// For each variable, the rows in which an experiment set it, in order. It may be empty.
using Interventions = std::vector<std::vector<std::size_t>>;

enum class Score : std::uint8_t { bic, aic, bdeu, k2, likelihood };

struct StructureOptions : CommonOptions {
    /// `tabu` is hill climbing with tabu and restarts; `hill_climbing` has fewer restarts, and no tabu unless asked.
    enum class Method : std::uint8_t { tabu, hill_climbing, chow_liu, tan, pc };
    enum class Test : std::uint8_t { g2, chi2 };

    Method method = Method::tabu;
    Score score = Score::bic;
    double equivalent_sample_size = 1;
    std::optional<std::size_t> max_parents, tabu, restarts, max_condition;
    Test test = Test::g2;
    double alpha = 0.01;
    std::size_t rounds = 10;

    std::vector<Arc> required, forbidden;
    /// The arcs that a search starts from, beside the required ones. It may drop or reverse them.
    std::vector<Arc> start;
    /// A row in which a variable was set is left out of the score of that variable's family.
    Interventions interventions;
    /// The class, for `tan`.
    std::optional<Index> target;
    /// Where a tree starts, if the constraints allow.
    std::optional<Index> root;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("method", method, detail::one_of({"tabu", "hill-climbing", "chow-liu", "tan", "pc"}), "How to search.");
        visit("score", score, detail::one_of({"bic", "aic", "bdeu", "k2", "likelihood"}), "What a search maximises.");
        visit("equivalent_sample_size", equivalent_sample_size, detail::between(1e-12, 1e12),
              "The weight of BDeu's prior.");
        visit("max_parents", max_parents, detail::at_least(0), "Most parents of any variable.");
        visit("tabu", tabu, detail::at_least(0), "Moves without a gain that a search makes before it gives up.");
        visit("restarts", restarts, detail::at_least(0), "How often to disturb the best graph and climb again.");
        visit("test", test, detail::one_of({"g2", "chi2"}), "PC's test of independence.");
        visit("alpha", alpha, detail::Rule{0, 1, true, true}, "PC keeps an edge if every p-value is below this.");
        visit("max_condition", max_condition, detail::at_least(0), "Most variables that a test of PC conditions on.");
        visit("rounds", rounds, detail::at_least(1), "Most rounds of structural EM, where cells are missing.");
    }
};

namespace detail::learn {
/// The parents of each variable.
using Parents = std::vector<std::vector<Index>>;
}  // namespace detail::learn

}  // namespace factorix
