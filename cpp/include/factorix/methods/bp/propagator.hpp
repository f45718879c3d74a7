// Runs a plan in the narrowest number type that holds its numbers. Layouts are made when first needed, and kept.
#pragma once
#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include <factorix/methods/bp/map_decoder.hpp>

namespace factorix::detail::bp {

class Propagator {
public:
    Propagator(std::string name, std::shared_ptr<const MessagePlan> plan, const Progress& progress)
        : name_(std::move(name)), plan_(std::move(plan)) {
        first_that_works(true, false, progress, [](const auto& /*layout*/) { return true; });
    }

    const std::string& name() const { return name_; }
    const MessagePlan& plan() const { return *plan_; }

    /// The record of a run before its first sweep.
    RunInfo fresh_info(bool maximise) const {
        return {name_, plan_->is_forest() && !(maximise && plan_->approximate_maxima)};
    }

    std::shared_ptr<MessageBeliefs> beliefs(const Request& request, bool maximise) const {
        std::shared_ptr<MessageBeliefs> answer;
        first_that_works(true, maximise, request.progress, [&](const auto& layout) {
            answer = try_run(layout, request, maximise);
            return answer != nullptr;
        });
        return answer;
    }

    /// A most probable assignment; see map_decoder.hpp.
    Optimum optimum(const Request& request) const {
        const auto maxima = beliefs(leaving_time(request), true);
        MapDecoder decoder(maxima->run(), 0, request);
        Optimum best = decoder.from_maxima();
        if (decoder.in_doubt()) {
            const auto sums = request.progress.out_of_time() ? maxima : beliefs(leaving_time(request), false);
            MapDecoder(sums->run(), 0, request).improve(best);
        }
        best.info = maxima->info;
        best.info.exact = best.optimal;
        best.info.converged = best.info.converged && !decoder.cut_short();
        if (best.optimal) best.upper_bound = best.log_score;
        best.beliefs = maxima;
        return best;
    }

    /// `request` for sweeps that other work must follow. On loops they could use any amount, and get most of it.
    Request leaving_time(Request request) const {
        constexpr double sweeps_share = 0.75;
        if (plan_->is_forest()) return request;
        request.progress = request.progress.within(request.progress.seconds_left() * sweeps_share);
        request.work *= sweeps_share;
        return request;
    }

    /// Calls `attempt(layout)` with ever wider layouts until it returns true. Wide ones cannot fail.
    template <class Attempt>
    void first_that_works(bool vectors, bool maximise, const Progress& progress, const Attempt& attempt) const {
        const MessagePacking packing{plan_->binary_pairwise, vectors, maximise && plan_->has_noisy_max};
        const auto works_in = [&](auto zero) {
            using T = decltype(zero);
            auto chosen = layout<T>(packing, progress);
            if (!chosen->in_range && packing.ratios) chosen = layout<T>({false, vectors, packing.maximise}, progress);
            return chosen->in_range && attempt(chosen);
        };
        if ((plan_->options.dtype == Precision::float32 && works_in(0.0F)) || works_in(0.0)) return;
        attempt(layout<Wide>({false, false, packing.maximise}, progress));
    }

    static const AnyRun* start_of(const Request& request) {
        const auto* earlier = dynamic_cast<const MessageBeliefs*>(request.start.get());
        return earlier != nullptr ? &earlier->run() : nullptr;
    }

private:
    template <class T>
    using Layouts = std::array<std::shared_ptr<const Layout<T>>, 8>;

    template <class T>
    std::shared_ptr<const Layout<T>> layout(MessagePacking packing, const Progress& progress) const {
        auto& kept = std::get<Layouts<T>>(layouts_)[packing.ratios + 2 * packing.vectors + 4 * packing.maximise];
        const std::lock_guard lock(mutex_);
        if (!kept) kept = std::make_shared<const Layout<T>>(plan_, packing, progress);
        return kept;
    }

    /// Null if the numbers left the range of T.
    template <class T>
    std::shared_ptr<MessageBeliefs> try_run(const std::shared_ptr<const Layout<T>>& layout, const Request& request,
                                            bool maximise) const {
        const Model& model = plan_->model;
        auto run = std::make_unique<Run<T>>(layout, 1, maximise);
        for (const auto& [i, state] : request.findings.observed) run->observe(0, i, state);
        for (const auto& [i, weights] : request.findings.likelihoods) run->weigh(0, i, weights.data());
        RunInfo info = fresh_info(maximise);
        if (!run->solve(start_of(request), plan_->options.threads, request.progress, request.work, info))
            return nullptr;
        if (run->refuted(0)) throw ImpossibleEvidence();
        const std::size_t asked = plan_->options.dtype == Precision::float32 ? sizeof(float) : sizeof(double);
        if (sizeof(T) > asked) info.diagnostics.emplace_back("widened", 1);

        Buffer<double> marginals(model.total_states());
        const std::size_t row = 0;
        for (Index i = 0; i < model.num_vars(); ++i) run->marginal(i, {&row, 1}, &marginals[model.state_offset(i)], 1);
        Wide likelihood = 1;
        for (const auto& [i, weights] : request.findings.likelihoods) likelihood *= weights[run->likeliest(0, i).first];
        auto answer = std::make_shared<MessageBeliefs>(std::move(run), maximise, likelihood);
        answer->info = std::move(info);
        answer->marginals = std::move(marginals);
        return answer;
    }

    std::string name_;
    std::shared_ptr<const MessagePlan> plan_;
    mutable std::mutex mutex_;
    mutable std::tuple<Layouts<float>, Layouts<double>, Layouts<Wide>> layouts_;
};

}  // namespace factorix::detail::bp
