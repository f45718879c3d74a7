// What differs between operating systems and standard libraries.
#include <filesystem>
#include <fstream>

#include <factorix/support/control_groups.hpp>
#include <factorix/support/random.hpp>
#include <factorix/support/threads.hpp>

#include "check.hpp"

namespace fx = factorix;

namespace {

/// A folder that stands in for /sys/fs/cgroup.
struct FakeGroups {
    std::string root = fx::detail::concat("groups", fx::Progress::now());

    FakeGroups() = default;
    FakeGroups(const FakeGroups&) = delete;
    FakeGroups& operator=(const FakeGroups&) = delete;
    ~FakeGroups() {
        std::error_code ignored;
        std::filesystem::remove_all(root, ignored);
    }

    void write(const std::string& file, const char* text) const {
        const std::filesystem::path path = root + file;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << text << '\n';
    }

    std::string mount(const char* part, const char* at, const char* type, const char* resources) const {
        return fx::detail::concat("36 27 0:32 ", part, " ", root, at, " rw shared:9 - ", type, " none ", resources,
                                  "\n");
    }
};

}  // namespace

TEST(the_tightest_control_group_above_a_process_binds_it) {
    const FakeGroups groups;
    groups.write("/slurm/memory.max", "8000");
    groups.write("/slurm/job/memory.max", "2000");
    groups.write("/slurm/job/step/memory.max", "max");
    groups.write("/slurm/cpu.max", "150000 100000");
    groups.write("/slurm/job/step/cpu.max", "max 100000");
    groups.write("/other/memory.max", "1");
    const std::string mounts = groups.mount("/", "", "ext4", "rw") + groups.mount("/", "", "cgroup2", "rw,nsdelegate");
    const auto limits = fx::detail::group_limits("0::/slurm/job/step\n", mounts);
    CHECK(limits.bytes == 2000 && limits.processors == 1.5);
    CHECK(fx::detail::group_limits("0::/\n", mounts).bytes == fx::infinity);
    CHECK(fx::detail::group_limits("", "").processors == fx::infinity);
}

TEST(control_groups_of_version_one_have_a_hierarchy_for_each_resource) {
    const FakeGroups groups;
    groups.write("/memory/memory.limit_in_bytes", "9223372036854771712");
    groups.write("/memory/user/memory.limit_in_bytes", "4096");
    groups.write("/memory/elsewhere/memory.limit_in_bytes", "1");
    groups.write("/cpu/cpu.cfs_quota_us", "200000");  // a container's own part, mounted alone
    groups.write("/cpu/cpu.cfs_period_us", "100000");
    groups.write("/cpu/task/cpu.cfs_quota_us", "-1");
    groups.write("/cpu/task/cpu.cfs_period_us", "100000");
    const auto limits = fx::detail::group_limits(
        "5:cpuset:/elsewhere\n4:memory:/user/session\n3:cpu,cpuacct:/docker/abc/task\n0::/elsewhere\n",
        groups.mount("/", "/memory", "cgroup", "rw,memory") +
            groups.mount("/docker/abc", "/cpu", "cgroup", "rw,cpu,cpuacct"));
    CHECK(limits.bytes == 4096 && limits.processors == 2);
}

TEST(the_system_reports_memory_and_processors) {
    CHECK(fx::detail::usable_memory() > 1e8 && fx::detail::usable_memory() < 1e15);
    CHECK(fx::thread_count() >= 1 && fx::thread_count() <= std::thread::hardware_concurrency());
}

TEST(numbers_read_back_exactly_with_or_without_from_chars) {
    fx::detail::Random random(2);
    for (int trial = 0; trial < 5000; ++trial) {
        const double x = std::ldexp(random.uniform() - 0.5, static_cast<int>(random.below(2090)) - 1066);
        const std::string text = fx::detail::concat(x);
        CHECK(fx::detail::read_decimal(text) == x && fx::detail::to_number<double>(text) == x);
    }
    const std::pair<const char*, double> spellings[] = {
        {"1.", 1},  {".5", 0.5},        {"-1.25E+2", -125},         {"0e999999999999999999999", 0},
        {"007", 7}, {"5e-324", 5e-324}, {"Infinity", fx::infinity}, {"9007199254740993", 9007199254740992.0}};
    for (const auto& [text, x] : spellings) CHECK(fx::detail::read_decimal(text) == x);
    for (const char* text : {"", "-", ".", "e5", "1e", "1e+", "1,5", "1.2.3", " 1", "0x10", "--1", "1e999", "1e-999"})
        CHECK(!fx::detail::read_decimal(text) && !fx::detail::to_number<double>(text));
}
