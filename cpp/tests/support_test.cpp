#include <atomic>
#include <numeric>
#include <thread>

#include <factorix/support/lanes.hpp>
#include <factorix/support/random.hpp>
#include <factorix/support/threads.hpp>

#include "check.hpp"

#define FACTORIX_KERNELS "lanes_test.inl"
#include <factorix/support/each_isa.inl>

namespace fx = factorix;

TEST(vector_logarithms_and_exponentials_match_the_standard_library) {
    fx::detail::Random random(1);
    for (int trial = 0; trial < 2000; ++trial) {
        const double x = (random.uniform() - 0.5) * (trial % 2 == 0 ? 1400 : 2);
        CHECK(check::near(FACTORIX_DISPATCH(exp_of<double>)(x) / std::exp(x), 1, 1e-15));
        CHECK(check::near(FACTORIX_DISPATCH(log_of<double>)(std::exp(x)), x, 1e-15 * (1 + std::abs(x))));
        const auto small = static_cast<float>(x / 10);
        CHECK(check::near(FACTORIX_DISPATCH(exp_of<float>)(small) / std::exp(small), 1, 1e-6));
    }
    CHECK(FACTORIX_DISPATCH(exp_of<double>)(-fx::infinity) == 0);
    CHECK(FACTORIX_DISPATCH(log_of<double>)(0) == -fx::infinity);
    CHECK(check::near(FACTORIX_DISPATCH(log_of<double>)(5e-324), std::log(5e-324)));
}

TEST(threads_run_each_task_once_when_nested_and_when_called_side_by_side) {
    const auto count_visits = [](std::vector<int>& visits) {
        for (int round = 0; round < 50; ++round) {
            fx::detail::parallel_for(10, 0, [&](std::size_t outer, std::size_t) {
                fx::detail::parallel_for(10, 0, [&](std::size_t inner, std::size_t) { ++visits[outer * 10 + inner]; });
            });
        }
    };
    std::vector<int> mine(100), theirs(100);
    std::thread other([&] { count_visits(theirs); });
    count_visits(mine);
    other.join();
    CHECK(mine == std::vector<int>(100, 50) && theirs == mine);
}

TEST(threads_hand_an_exception_to_the_caller) {
    for (std::size_t failing = 0; failing < 40; ++failing) {
        CHECK(check::throws<fx::TooLarge>([&] {
            fx::detail::parallel_for(40, 0, [&](std::size_t task, std::size_t) {
                if (task == failing) throw fx::TooLarge("on purpose");
            });
        }));
    }
}

TEST(threads_all_stop_when_the_listener_throws) {
    const fx::Progress progress([](const fx::Progress::Status&) { throw std::range_error("stop"); });
    const auto endless = [&](std::size_t, std::size_t) {
        for (;;) progress.check();
    };
    CHECK(check::throws<std::range_error>([&] { fx::detail::parallel_for(4, 0, endless, progress); }));
}
