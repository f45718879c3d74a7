// One thread's decoding: a shot in each vector lane, and a lane refilled as soon as its shot is done. Lanes never mix,
// so a shot's answer does not depend on the others, or on the number of threads.
#pragma once
#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include <factorix/methods/decoding/ordered_statistics.hpp>

namespace factorix::detail::decoding {

struct ShotQueue {
    static constexpr std::size_t none = ~std::size_t{0};
    std::atomic<std::size_t> next{0}, first_impossible{none};
};

class ShotLanes {
public:
    ShotLanes(const Code& code, const Shots& shots, ShotQueue& queue, Decoded& out, const Progress& progress)
        : code_(code),
          shots_(shots),
          queue_(queue),
          out_(out),
          progress_(progress),
          lanes_(width_),
          syndrome_(checks_) {
        const std::size_t edges = code.checks.ones.size(), history = code.options.osd_order ? bits_ : 0;
        memory_.assign((bits_ + history + edges + checks_ + 2 + 5 * code.widest_check) * width_, 1.0F);
        float* next = memory_.data();
        const auto take = [&](std::size_t vectors) { return std::exchange(next, next + vectors * width_); };
        arrays_.starts = code.checks.starts.data();
        arrays_.members = code.checks.ones.data();
        arrays_.checks = checks_;
        arrays_.bits = bits_;
        arrays_.beliefs = take(bits_);
        arrays_.history = history > 0 ? take(history) : nullptr;
        arrays_.messages = take(edges);
        arrays_.syndromes = take(checks_);
        arrays_.fresh = take(1);
        arrays_.failing = take(1);
        arrays_.scratch = next;
    }

    void run() {
        std::size_t busy = 0;
        for (std::size_t lane = 0; lane < width_; ++lane) busy += refill(lane) ? 1 : 0;
        while (busy > 0) {
            progress_.report("shots", static_cast<double>(claimed_), static_cast<double>(shots_.count));
            FACTORIX_DISPATCH(decoding_kernels::sweep)(arrays_);
            for (std::size_t lane = 0; lane < width_; ++lane) {
                if (lanes_[lane].shot == ShotQueue::none) continue;
                arrays_.fresh[lane] = 0;
                if (++lanes_[lane].sweeps < code_.options.max_iter && arrays_.failing[lane] > 0) continue;
                finish(lane);
                busy -= refill(lane) ? 0 : 1;
            }
        }
    }

private:
    struct Lane {
        std::size_t shot = ShotQueue::none;
        std::uint32_t sweeps = 0;
        Channel own;
    };

    const Channel& channel(std::size_t lane) const { return shots_.llr.empty() ? code_.priors : lanes_[lane].own; }

    /// Shots are claimed in order, so all those before an impossible one are decoded, and it is the first.
    std::size_t next_shot() {
        constexpr std::size_t claim = 16;  // enough that threads seldom meet, at the counter or in a cache line
        if (claimed_ % claim == 0) claimed_ = queue_.next.fetch_add(claim);
        return claimed_ < std::min(shots_.count, queue_.first_impossible.load()) ? claimed_++ : ShotQueue::none;
    }

    /// Returns false if no shot is left.
    bool refill(std::size_t lane) {
        Lane& held = lanes_[lane];
        for (held.sweeps = 0; (held.shot = next_shot()) != ShotQueue::none;) {
            if (!shots_.llr.empty()) held.own.assign({&shots_.llr[held.shot * bits_], bits_});
            if (read_syndrome(lane) || shots_.want_llr) break;
            flips_.clear();  // nothing is likelier than no flip at all
            write(lane, true);
        }
        arrays_.fresh[lane] = 1;
        if (held.shot == ShotQueue::none) return false;
        const float* odds = channel(lane).odds.data();
        for (std::size_t i = 0; i < bits_; ++i) arrays_.beliefs[i * width_ + lane] = odds[i];
        for (std::size_t c = 0; c < checks_; ++c) arrays_.syndromes[c * width_ + lane] = syndrome_[c];
        return true;
    }

    /// Sets `syndrome_` to the checks that the likelier values fail, and returns whether there are any.
    bool read_syndrome(std::size_t lane) {
        const Channel& known = channel(lane);
        const std::uint8_t* given = shots_.syndromes.empty() ? nullptr : &shots_.syndromes[lanes_[lane].shot * checks_];
        unsigned any = 0;
        for (std::size_t c = 0; c < checks_; ++c) {
            unsigned odd = given != nullptr ? given[c] : 0;
            if (!known.all_zero) {
                for (const Index i : code_.checks[c]) odd ^= known.likelier[i];
            }
            syndrome_[c] = static_cast<std::uint8_t>(odd);
            any |= odd;
        }
        return any != 0;
    }

    void finish(std::size_t lane) {
        const std::size_t shot = lanes_[lane].shot;
        const bool converged = arrays_.failing[lane] == 0;
        const float* beliefs = arrays_.beliefs + lane;
        for (std::size_t i = 0; shots_.want_llr && i < bits_; ++i) {
            const float odds = std::log(beliefs[i * width_]);
            out_.llr[shot * bits_ + i] = channel(lane).likelier[i] != 0 ? odds : -odds;
        }
        if (converged || !code_.options.osd_order) {
            flips_.resize(bits_);
            std::size_t count = 0;
            for (Index i = 0; i < bits_; ++i) {  // with no branch to mispredict
                flips_[count] = i;
                count += beliefs[i * width_] > 1 ? 1 : 0;
            }
            flips_.resize(count);
        } else {
            if (!osd_) osd_.emplace(code_, progress_);
            read_syndrome(lane);
            if (!osd_->solve(syndrome_.data(), channel(lane), arrays_.history + lane, width_, flips_)) {
                std::size_t first = queue_.first_impossible;
                while (shot < first && !queue_.first_impossible.compare_exchange_weak(first, shot)) continue;
                return;
            }
        }
        write(lane, converged);
    }

    void write(std::size_t lane, bool converged) {
        const std::size_t shot = lanes_[lane].shot;
        const Channel& known = channel(lane);
        out_.converged[shot] = converged ? 1 : 0;
        out_.iterations[shot] = lanes_[lane].sweeps;
        if (shots_.want_bits) {
            std::uint8_t* bits = std::copy_n(known.likelier.data(), bits_, out_.bits.data() + shot * bits_) - bits_;
            for (const Index i : flips_) bits[i] ^= 1;
        }
        if (code_.observable_count == 0) return;
        std::uint8_t* observables = &out_.observables[shot * code_.observable_count];
        std::fill_n(observables, code_.observable_count, 0);
        for (Index i = 0; !known.all_zero && i < bits_; ++i) {
            if (known.likelier[i] != 0) flips_.push_back(i);
        }
        for (const Index i : flips_) {
            for (const Index k : code_.observables_of[i]) observables[k] ^= 1;
        }
    }

    const Code& code_;
    const Shots& shots_;
    ShotQueue& queue_;
    Decoded& out_;
    const Progress& progress_;
    const std::size_t width_ = FACTORIX_DISPATCH(lanes<float>), checks_ = code_.checks.rows(),
                      bits_ = code_.checks.columns;
    std::size_t claimed_ = 0;
    std::vector<Lane> lanes_;
    std::vector<std::uint8_t> syndrome_;
    Buffer<Index> flips_;
    Buffer<float> memory_;
    LaneArrays arrays_;
    std::optional<OrderedStatistics> osd_;
};

}  // namespace factorix::detail::decoding
