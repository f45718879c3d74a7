// Prints the marginals of a model. It needs only the headers:
//
//     g++ -std=c++17 -O2 -pthread -I cpp/include cpp/examples/marginals.cpp -o marginals
//     ./marginals examples/garden.bif
#include <cstdio>

#include <factorix/factorix.hpp>

namespace fx = factorix;

int main(int argc, char** argv) try {
    if (argc != 2) throw fx::InvalidInput("usage: marginals MODEL");
    const fx::FactorGraph model = fx::load(argv[1]);
    const fx::Result result = fx::JunctionTree{model}.infer();
    std::printf("log Z %.12g\n", result.log_z());
    for (fx::Index i = 0; i < model.num_vars(); ++i) {
        std::printf("%s", model.name(i).c_str());
        for (const double p : result.marginal_at(i)) std::printf(" %.12g", p);
        std::printf("\n");
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
