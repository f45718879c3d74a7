// Decoding a binary linear code: for each shot, the bits e with H e = s that sum-product belief propagation finds, or
// failing that, ordered-statistics decoding (OSD) of its beliefs.
// R. Gallager, "Low-density parity-check codes", IRE Trans. IT 8, 1962.
// P. Panteleev and G. Kalachev, "Degenerate quantum LDPC codes with good finite length performance", Quantum 5, 2021.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <factorix/support/linkage.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>
#include <factorix/support/span.hpp>

namespace factorix {

namespace detail::decoding {
struct Code;
}

/// A matrix over GF(2), as the distinct columns of each row's ones.
struct BinaryMatrix {
    std::size_t columns = 0;
    std::vector<std::uint32_t> starts{0};  ///< Where each row starts in `ones`, and then their number.
    std::vector<std::uint32_t> ones{};

    std::size_t rows() const { return starts.size() - 1; }
    Span<const std::uint32_t> operator[](std::size_t r) const {
        return {ones.data() + starts[r], starts[r + 1] - starts[r]};
    }
};

struct DecoderOptions {
    std::size_t max_iter = 30;  ///< Most sweeps over the checks for one shot.
    /// Empty for no OSD. Above 0, each bit outside the basis is tried too, and each pair of the first so many.
    /// The pairs cost little beside the single bits, and more than ten seldom help.
    std::optional<std::size_t> osd_order = 10;
    std::size_t threads = 0;
};

/// It borrows its arrays, which have a row for each shot.
struct Shots {
    std::size_t count = 0;
    Span<const std::uint8_t> syndromes{};  ///< Empty if all are zero, as for received words.
    Span<const double> llr{};              ///< ln P(0) / P(1) for each bit; empty for the decoder's priors.
    bool want_bits = true, want_llr = false;
};

/// Each array has a row for each shot, or is empty if it was not wanted.
struct Decoded {
    Buffer<std::uint8_t> bits, observables;
    Buffer<std::uint8_t> converged;  ///< Whether belief propagation met every check. If not, OSD did, unless it is off.
    Buffer<std::uint32_t> iterations;
    Buffer<float> llr;  ///< The beliefs after the last sweep.
};

class Decoder {
public:
    /// `priors` has ln P(0) / P(1) for each bit, which is infinite for one that is known. `observables` has a row for
    /// each parity of the bits that is to be reported.
    FACTORIX_API Decoder(BinaryMatrix checks, Span<const double> priors, BinaryMatrix observables = {},
                         const DecoderOptions& options = {});

    /// Throws `ImpossibleEvidence`, naming the row, if OSD finds that no bits have a shot's syndrome.
    FACTORIX_API Decoded decode(const Shots& shots, const Progress& progress = {}) const;

private:
    std::shared_ptr<const detail::decoding::Code> code_;
};

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/methods/decoding/decoder.ipp>
#endif
