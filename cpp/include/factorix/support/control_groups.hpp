// The limits that Linux control groups set, through which containers, Slurm and systemd ration a machine. A process is
// bound by its own group and by each one above it. Version 1 has a hierarchy for each resource, and version 2 has one
// for all; a machine may mount both. See the manual pages cgroups(7) and proc(5).
#pragma once
#include <algorithm>
#include <cstdio>
#include <limits>
#include <string>
#include <string_view>

#include <factorix/support/text.hpp>

namespace factorix::detail {

struct GroupLimits {
    double bytes = std::numeric_limits<double>::infinity();
    double processors = std::numeric_limits<double>::infinity();  ///< Seconds of processor time in each second.
};

/// The content of a file that the kernel provides, or nothing if it has no such file.
FACTORIX_COLD inline std::string kernel_file(std::string_view folder, std::string_view name) {
    std::string text;
    if (std::FILE* file = std::fopen(concat(folder, name).c_str(), "r")) {
        char block[4096];
        while (std::feof(file) == 0 && std::ferror(file) == 0)
            text.append(block, std::fread(block, 1, sizeof block, file));
        std::fclose(file);
    }
    return text;
}

/// Removes from `text` all up to the first `separator` and that too, and returns what stood before it.
FACTORIX_COLD inline std::string_view take_field(std::string_view& text, std::string_view separator) {
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), field.size() + separator.size()));
    return field;
}

/// Tightens `limits` by those of one group. "No limit" is written "max" or -1, or the file is absent.
FACTORIX_COLD inline void apply_group(std::string_view folder, GroupLimits& limits) {
    const auto tighten = [](double& limit, std::string_view amount, std::string_view per) {
        const double value =
            to_number<double>(trimmed(amount)).value_or(0) / to_number<double>(trimmed(per)).value_or(1);
        if (value > 0) limit = std::min(limit, value);
    };
    tighten(limits.bytes, kernel_file(folder, "/memory.max"), "1");
    tighten(limits.bytes, kernel_file(folder, "/memory.limit_in_bytes"), "1");
    tighten(limits.processors, kernel_file(folder, "/cpu.cfs_quota_us"), kernel_file(folder, "/cpu.cfs_period_us"));
    const std::string both = kernel_file(folder, "/cpu.max");
    std::string_view period = both;
    const std::string_view quota = take_field(period, " ");
    tighten(limits.processors, quota, period);
}

/// `groups` and `mounts` are the content of /proc/self/cgroup and /proc/self/mountinfo.
FACTORIX_COLD inline GroupLimits group_limits(std::string_view groups, std::string_view mounts) {
    GroupLimits limits;
    while (!mounts.empty()) {
        // "id parent device root mount-point options... - type source resources"
        std::string_view line = take_field(mounts, "\n");
        for (int skipped = 0; skipped < 3; ++skipped) take_field(line, " ");
        std::string_view root = take_field(line, " ");
        const std::string_view mount_point = take_field(line, " ");
        take_field(line, " - ");
        const std::string_view type = take_field(line, " ");
        take_field(line, " ");
        if (type != "cgroup" && type != "cgroup2") continue;
        if (root == "/") root = {};
        for (std::string_view rest = groups; !rest.empty();) {
            // "id:resources:path", with no resources in version 2
            std::string_view path = take_field(rest, "\n");
            take_field(path, ":");
            const std::string_view resources = take_field(path, ":");
            const bool listed = concat(line, ",").find(concat(",", resources, ",")) != std::string::npos;
            if (type == "cgroup2" ? !resources.empty() : !listed) continue;
            // A container may have only its own part of the hierarchy mounted.
            path = path.substr(0, root.size()) == root ? path.substr(root.size()) : std::string_view();
            for (; path.size() > 1 && path[0] == '/'; path = path.substr(0, path.rfind('/')))
                apply_group(concat(mount_point, path), limits);
            apply_group(mount_point, limits);
        }
    }
    return limits;
}

/// Those of this process, read once.
inline const GroupLimits& own_group_limits() {
#ifdef __linux__
    static const GroupLimits limits =
        group_limits(kernel_file("/proc/self", "/cgroup"), kernel_file("/proc/self", "/mountinfo"));
#else
    static const GroupLimits limits;
#endif
    return limits;
}

}  // namespace factorix::detail
