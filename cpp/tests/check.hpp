// Just enough of a test framework that the C++ tests, like the core, need nothing installed.
#pragma once
#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

namespace check {

struct Test {
    const char* name;
    void (*run)();
};

inline std::vector<Test>& tests() {
    static std::vector<Test> all;
    return all;
}

inline bool add(Test test) noexcept {
    tests().push_back(test);
    return true;
}

inline void that(bool holds, const char* claim, const char* file, int line) {
    if (!holds) throw std::logic_error(std::string(file) + ":" + std::to_string(line) + ": " + claim);
}

inline bool near(double a, double b, double tolerance = 1e-10) { return a == b || std::abs(a - b) <= tolerance; }

template <class Error, class Work>
bool throws(const Work& work) {
    try {
        work();
    } catch (const Error&) {
        return true;
    }
    return false;
}

}  // namespace check

#define TEST(name)                                              \
    static void name();                                         \
    static const bool name##_added = check::add({#name, name}); \
    static void name()

#define CHECK(...) check::that((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
