// The extension module, its errors and facts about the machine.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <factorix/support/isa.hpp>
#include <factorix/support/threads.hpp>

#include "parts.hpp"  // written by the build: FACTORIX_PARTS and FACTORIX_VERSION

namespace py = pybind11;

namespace factorix::bindings {

// These run once, so they and the registration that they inline are compiled for size.
#define PART(name) FACTORIX_COLD void bind_##name(py::module_& module);
FACTORIX_PARTS
#undef PART

namespace {

template <class E>
py::object add_error(py::module_& module, const char* name, const py::tuple& bases, const char* doc) {
    const py::object error = py::register_local_exception<E>(module, name, bases);
    error.attr("__doc__") = doc;
    return error;
}

// A later registration is tried first, so bases come before what derives from them.
void bind_errors(py::module_& module) {
    const auto with = [](const py::object& ours, PyObject* built_in) {
        return py::make_tuple(ours, py::handle(built_in));
    };
    const py::object base = add_error<Error>(module, "FactorixError", py::make_tuple(py::handle(PyExc_Exception)),
                                             "The base of every error that Factorix raises.");
    const py::object invalid = add_error<InvalidInput>(module, "InvalidInput", with(base, PyExc_ValueError),
                                                       "A model, an option or evidence that makes no sense as given.");
    const py::object unknown = add_error<UnknownName>(module, "UnknownName", with(invalid, PyExc_KeyError),
                                                      "A variable, state, method or option that does not exist.");
    unknown.attr("__str__") = py::handle(PyExc_Exception).attr("__str__");  // KeyError's would quote the message
    add_error<FormatError>(module, "FormatError", py::make_tuple(invalid), "A file whose content is broken.");
    add_error<FileError>(module, "FileError", with(base, PyExc_OSError), "A file that cannot be read or written.");
    add_error<ImpossibleEvidence>(module, "ImpossibleEvidence", with(base, PyExc_ValueError),
                                  "No assignment that agrees with the evidence has a positive probability.");
    add_error<TooLarge>(module, "TooLarge", with(base, PyExc_MemoryError),
                        "A job that is refused, before allocating, for the memory or the effort that it needs.");
    add_error<Unsupported>(module, "Unsupported", with(base, PyExc_NotImplementedError),
                           "A question that the chosen method cannot answer.");
    add_error<OutOfTime>(module, "OutOfTime", with(base, PyExc_TimeoutError),
                         "The time or the effort allowed ran out before there was any answer worth returning.");
}

}  // namespace
}  // namespace factorix::bindings

// The module keeps no state of its own, and engines and results may be shared, so it needs no global lock.
PYBIND11_MODULE(_core, module, py::mod_gil_not_used()) {
    using namespace factorix;
    module.attr("__version__") = FACTORIX_VERSION;
    bindings::bind_errors(module);
    module.def("instruction_set", active_isa_name, "Return the instruction set that the kernels run on.");
    module.def("available_instruction_sets", available_isas, "Return the values that FACTORIX_ISA may take here.");
    module.def("thread_count", thread_count, py::arg("threads") = 0);
    module.def("suggestion", detail::suggestion, py::arg("word"), py::arg("known"));
#define PART(name) bindings::bind_##name(module);
    FACTORIX_PARTS
#undef PART
}
