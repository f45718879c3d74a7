// Methods by name. An algorithm is a Solver `S` with
//
//     using Options = ...;                         // derived from CommonOptions
//     static MethodInfo info();
//     S(Model, Options, const Setup&);             // plans; the options are already checked
//
// in a header methods/NAME/solver.hpp that ends with `inline void detail::register_NAME(Registry&)`. A method that only
// sets up another solver is a plain struct, with `static SolverPtr plan` in place of the constructor.
#pragma once
#include <functional>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

#include <factorix/infer/solver.hpp>

namespace factorix {

/// What a method can do, as bits.
enum Ability : std::uint8_t {
    gives_marginals = 1,
    gives_log_z = 2,
    gives_map = 4,
    /// Without this, structured factors are lowered to dense ones before planning.
    takes_structured = 8,
    /// Without this, tables that are held as logarithms are brought within the range of floats, or refused.
    takes_logs = 16,
};

/// How one of libDAI's options is spelt here.
struct Respelling {
    std::string libdai;
    /// Empty for an option that is accepted but has no bearing, such as `logdomain`.
    std::string ours{};
    /// libDAI's values, in lower case, with ours; any other value is passed on as it is.
    std::vector<std::pair<std::string, std::string>> values{};
};

struct MethodInfo {
    std::string name;  ///< In lower case.
    std::string summary;
    unsigned abilities = 0;
    std::string libdai_name{};  ///< Only where it differs from `name` by more than case.
    /// `maxiter`, `maxtime`, `verbose` and `inference` are handled for every method.
    std::vector<Respelling> respellings{};
    /// For what renaming cannot express. It runs first, on libDAI's keys.
    void (*translate)(Settings&) = nullptr;
};

class Registry;

/// The circumstances of planning.
struct Setup {
    /// For methods that run other methods. It outlives every solver. Null only for a solver that was made directly.
    const Registry* registry = nullptr;
    Progress progress{};
    /// The solver will probably answer one request, so planning may wait for its evidence.
    bool once = false;
};

struct Method : MethodInfo {
    /// Reads the settings and plans.
    SolverPtr (*plan)(const Model&, Settings, const Setup&, const std::vector<std::string>& spellings) = nullptr;
    std::vector<OptionInfo> (*options)() = nullptr;
    /// For a typed engine that links to factorix::compiled: the type of the options, and a planner that takes it.
    const std::type_info* options_type = nullptr;
    SolverPtr (*plan_typed)(const Model&, const CommonOptions&, const Setup&) = nullptr;
};

namespace detail {

using Planner = std::function<SolverPtr(const Model&, const Setup&)>;

template <class S>
[[gnu::noinline]] SolverPtr make_solver(const Model& model, const typename S::Options& options, const Setup& setup) {
    if constexpr (std::is_base_of_v<Solver, S>) {
        return std::make_shared<const S>(model, options, setup);
    } else {
        return S::plan(model, options, setup);
    }
}

}  // namespace detail

/// The interface through which one method reaches another; catalogue.hpp implements it.
class Registry {
public:
    Registry() = default;
    Registry(const Registry&) = default;
    Registry& operator=(const Registry&) = default;
    virtual ~Registry() = default;

    template <class S>
    void add() {
        using Options = typename S::Options;
        const auto planner = [](const Model& model, Settings settings, const Setup& setup,
                                const std::vector<std::string>& spellings) {
            static const std::string name = S::info().name;
            return detail::make_solver<S>(model, detail::read_options<Options>(std::move(settings), name, spellings),
                                          setup);
        };
        const auto typed = [](const Model& model, const CommonOptions& options, const Setup& setup) {
            return detail::make_solver<S>(model, detail::checked(static_cast<const Options&>(options)), setup);
        };
        methods_.push_back({S::info(), planner, detail::describe_options<Options>, &typeid(Options), typed});
    }

    const std::vector<Method>& methods() const { return methods_; }

    /// The method of this name, ours or libDAI's, in any case. Throws `UnknownName`.
    virtual const Method& find(std::string_view name) const = 0;

    /// Plans the method that `spec` names, in our spelling or libDAI's. Where `spec` is silent, the threads, memory
    /// limit and seed are those of `outer`.
    virtual SolverPtr plan(const Model& model, MethodSpec spec, Setup setup, const CommonOptions& outer = {}) const = 0;

private:
    std::vector<Method> methods_;
};

}  // namespace factorix
