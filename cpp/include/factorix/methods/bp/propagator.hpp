// Runs a plan in the narrowest number type that holds its numbers. Layouts are made when first needed, and kept.
#pragma once
#include <cassert>
#include <memory>
#include <mutex>
#include <string>

#include <factorix/methods/bp/map_decoder.hpp>

namespace factorix::detail::bp {

using LayoutPtr = std::shared_ptr<const Layout>;

class Propagator {
public:
    Propagator(std::string name, std::shared_ptr<const MessagePlan> plan, const Progress& progress)
        : name_(std::move(name)), plan_(std::move(plan)) {
        first_layout(true, false, progress);
    }

    const std::string& name() const { return name_; }
    const MessagePlan& plan() const { return *plan_; }

    /// The record of a run before its first sweep.
    RunInfo fresh_info(bool maximise) const {
        return {name_, plan_->is_forest() && !(maximise && plan_->approximate_maxima)};
    }

    std::shared_ptr<MessageBeliefs> beliefs(const Request& request, bool maximise) const {
        for (LayoutPtr layout = first_layout(true, maximise, request.progress);;
             layout = wider_layout(*layout, request.progress)) {
            if (std::shared_ptr<MessageBeliefs> answer = try_run(layout, request, maximise)) return answer;
        }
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

    /// The narrowest layout that holds the tables. With `vectors`, it has a factor in each lane.
    LayoutPtr first_layout(bool vectors, bool maximise, const Progress& progress) const {
        return layout_from(asked_type(), {false, vectors, maximise && plan_->has_noisy_max}, progress);
    }

    /// The next to try, after a run that left the range of `narrow`. None leaves that of Wide numbers.
    LayoutPtr wider_layout(const Layout& narrow, const Progress& progress) const {
        return layout_from(wider(narrow.type), narrow.packing, progress);
    }

    static const Run* start_of(const Request& request) {
        const auto* earlier = dynamic_cast<const MessageBeliefs*>(request.start.get());
        return earlier != nullptr ? &earlier->run() : nullptr;
    }

private:
    NumberType asked_type() const {
        return plan_->options.dtype == Precision::float32 ? NumberType::float32 : NumberType::float64;
    }

    static NumberType wider(NumberType type) {
        assert(type != NumberType::wide);
        return type == NumberType::float32 ? NumberType::float64 : NumberType::wide;
    }

    LayoutPtr layout_from(NumberType type, MessagePacking packing, const Progress& progress) const {
        packing.vectors = packing.vectors && type != NumberType::wide;
        for (const bool ratios : {plan_->binary_pairwise && type != NumberType::wide, false}) {
            const std::lock_guard lock(mutex_);
            LayoutPtr& kept =
                layouts_[static_cast<std::size_t>(type)][ratios + 2 * packing.vectors + 4 * packing.maximise];
            packing.ratios = ratios;
            if (!kept) kept = std::make_shared<const Layout>(plan_, type, packing, progress);
            if (kept->in_range) return kept;
        }
        return layout_from(wider(type), packing, progress);
    }

    /// Null if the numbers left the range of the layout's type.
    std::shared_ptr<MessageBeliefs> try_run(const LayoutPtr& layout, const Request& request, bool maximise) const {
        const Model& model = plan_->model;
        Run run(layout, 1, maximise);
        for (const auto& [i, state] : request.findings.observed) run.observe(0, i, state);
        for (const auto& [i, weights] : request.findings.likelihoods) run.weigh(0, i, weights.data());
        RunInfo info = fresh_info(maximise);
        if (!run.solve(start_of(request), plan_->options.threads, request.progress, request.work, info)) return nullptr;
        if (run.refuted(0)) throw ImpossibleEvidence();
        if (layout->type != asked_type()) info.diagnostics.emplace_back("widened", 1);

        Buffer<double> marginals(model.total_states());
        const std::size_t row = 0;
        for (Index i = 0; i < model.num_vars(); ++i) run.marginal(i, {&row, 1}, &marginals[model.state_offset(i)], 1);
        Wide likelihood = 1;
        for (const auto& [i, weights] : request.findings.likelihoods) likelihood *= weights[run.likeliest(0, i).first];
        auto answer = std::make_shared<MessageBeliefs>(std::move(run), maximise, likelihood);
        answer->info = std::move(info);
        answer->marginals = std::move(marginals);
        return answer;
    }

    std::string name_;
    std::shared_ptr<const MessagePlan> plan_;
    mutable std::mutex mutex_;
    mutable LayoutPtr layouts_[3][8];  // by number type, and by the three choices of a packing
};

}  // namespace factorix::detail::bp
