// Every exception that the core throws. The Python classes of the same names also derive from the fitting built-in.
#pragma once
#include <stdexcept>

#include <factorix/support/linkage.hpp>

namespace factorix {

struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A model, an option or evidence that makes no sense as given.
struct InvalidInput : Error {
    using Error::Error;
};

/// A variable, state, method or option that does not exist.
struct UnknownName : InvalidInput {
    using InvalidInput::InvalidInput;
};

/// A file whose content is broken. The message starts with its name and line.
struct FormatError : InvalidInput {
    using InvalidInput::InvalidInput;
};

/// A file that cannot be opened, read or written.
struct FileError : Error {
    using Error::Error;
};

/// No assignment that agrees with the evidence has a positive probability.
struct ImpossibleEvidence : Error {
    using Error::Error;
    ImpossibleEvidence()
        : Error("the evidence is impossible: every assignment that agrees with it has probability 0") {}
};

/// A job that is refused, before allocating, for the memory or the effort that it needs.
struct TooLarge : Error {
    using Error::Error;
};

/// A question that the chosen method cannot answer.
struct Unsupported : Error {
    using Error::Error;
};

/// The time or the effort allowed ran out before there was any answer worth returning.
struct OutOfTime : Error {
    using Error::Error;
};

/// The caller stopped the run.
struct Cancelled : Error {
    Cancelled() : Error("the run was cancelled") {}
};

}  // namespace factorix
