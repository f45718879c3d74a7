// Conversions that every binding needs. The bindings hold no logic: they convert, and manage lifetimes and the GIL.
#pragma once
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/typing.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/infer/engine.hpp>

namespace py = pybind11;

/// A variable crosses the boundary as a (label, states) tuple, which is what the Python class `Var` is.
template <>
struct py::detail::type_caster<factorix::Var> {
    PYBIND11_TYPE_CASTER(factorix::Var, const_name("tuple[int, int]"));

    bool load(handle source, bool convert) {
        make_caster<std::pair<factorix::Label, factorix::State>> pair;
        if (!pair.load(source, convert)) return false;
        std::tie(value.label, value.states) = cast_op<std::pair<factorix::Label, factorix::State>>(std::move(pair));
        return true;
    }

    static handle cast(factorix::Var var, return_value_policy /*policy*/, handle /*parent*/) {
        return py::make_tuple(var.label, var.states).release();
    }
};

namespace factorix {

namespace bindings {

using namespace py::literals;
using Observed = decltype(Findings::observed);
using Likelihoods = decltype(Findings::likelihoods);

/// An argument that is converted, if need be, to a C-ordered array of T.
template <class T>
using Input = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
Span<const T> span_of(const Input<T>& array) {
    return {array.data(), static_cast<std::size_t>(array.size())};
}

/// A base for an array, which keeps `owner` alive for as long as the array lives.
inline py::capsule keeping(std::shared_ptr<const void> owner) {
    using Owner = std::shared_ptr<const void>;
    return {new Owner(std::move(owner)), [](void* held) { delete static_cast<Owner*>(held); }};
}

/// A one-dimensional array that takes over a vector or a Buffer, without copying.
template <class Vector>
py::array_t<typename Vector::value_type> to_array(Vector values) {
    const auto owner = std::make_shared<const Vector>(std::move(values));
    return py::array_t<typename Vector::value_type>(static_cast<py::ssize_t>(owner->size()), owner->data(),
                                                    keeping(owner));
}

template <class T>
py::array_t<T> copy_to_array(Span<const T> values) {
    return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

/// A writable view of a dense table that is stored along `axes`, with its axes in the order of `vars`.
inline py::array_t<double> table_view(double* entries, Span<const Var> axes, Span<const Var> vars,
                                      std::shared_ptr<const void> owner) {
    std::vector<py::ssize_t> shape, strides;
    for (const Var var : vars) {
        shape.push_back(var.states);
        strides.push_back(static_cast<py::ssize_t>(detail::stride_in(axes, var) * sizeof(double)));
    }
    return {shape, strides, entries, keeping(std::move(owner))};
}

/// Ctrl-C stops a run with this handle, and `listener(stage, done, total)` hears how far it is, unless it is None.
[[gnu::noinline]] inline Progress heard_by(const py::object& listener) {
    return Progress([&listener](const Progress::Status& status) {
        const py::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        if (!listener.is_none()) listener(status.stage, status.done, status.total);
    });
}

/// Returns `work(progress)`, run without the GIL.
template <class Work>
auto released(const py::object& listener, const Work& work) {
    const Progress progress = heard_by(listener);
    const py::gil_scoped_release unlocked;
    return work(progress);
}

/// Cases, with the arrays that they borrow. Python knows it as `_core.Cases`.
struct HeldCases {
    Cases cases;
    std::vector<py::object> arrays;
};

}  // namespace bindings
}  // namespace factorix
