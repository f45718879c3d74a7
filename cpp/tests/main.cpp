// Runs every test whose name contains the first argument. With --instruction-sets, lists what FACTORIX_ISA may be.
#include <cstdio>
#include <cstring>

#include <factorix/support/isa.hpp>

#include "check.hpp"

int main(int argc, char** argv) {
    const char* const wanted = argc > 1 ? argv[1] : "";
    if (std::strcmp(wanted, "--instruction-sets") == 0) {
        for (const std::string& name : factorix::available_isas()) std::puts(name.c_str());
        return 0;
    }
    int passed = 0, failed = 0;
    for (const check::Test& test : check::tests()) {
        if (std::strstr(test.name, wanted) == nullptr) continue;
        try {
            test.run();
            ++passed;
        } catch (const std::exception& error) {
            std::printf("%s: %s\n", test.name, error.what());
            ++failed;
        }
    }
    std::printf("%d passed, %d failed\n", passed, failed);
    return failed == 0 && passed > 0 ? 0 : 1;
}
