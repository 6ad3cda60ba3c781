// The module tenon._core: its exceptions, and the native half of tenon.Runtime.
#include "call.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <pthread.h>

#include <cstring>

namespace tenon::python {
namespace {

unsigned forks = 0;

// A message may quote a file's name, which can be any bytes.
template <class... Arguments>
void set_error(const char* type, const std::exception& error, Arguments... arguments) {
    const nb::object text = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    const nb::object exception = nb::module_::import_("tenon.errors").attr(type)(text, arguments...);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const SignalRaised&) {  // NOLINT(bugprone-empty-catch): Python has the error already
    } catch (const Closed& error) {
        // SystemExit ends a daemon thread without a traceback.
        error.is_for_exit && !is_main_thread() ? PyErr_SetNone(PyExc_SystemExit) : set_error("UsageError", error);
    } catch (const DtypeError& error) {
        set_error("DtypeError", error);
    } catch (const UsageError& error) {
        set_error("UsageError", error);
    } catch (const SettingError& error) {
        set_error("SettingError", error);
    } catch (const OutOfMemory& error) {
        set_error("OutOfMemory", error);
    } catch (const Cancelled& error) {
        set_error("Cancelled", error);
    } catch (const StagingFailed& error) {
        set_error("StagingFailed", error);
    } catch (const Stalled& error) {
        set_error("Stalled", error);
    } catch (const PeerFailed& error) {
        set_error("PeerFailed", error, error.rank());
    } catch (const Timeout& error) {
        set_error("Timeout", error);
    } catch (const Error& error) {
        set_error("Error", error);
    }
}

// Calls `use` without the GIL, with a Gathering over `group`. If the group's allgather raises, so does this.
template <class Use>
void with_gathering(CallScope& scope, nb::handle group, Use use) {
    std::optional<nb::python_error> raised;
    const auto allgather = [&](std::span<const std::byte> own, std::span<std::byte> all) {
        const nb::gil_scoped_acquire held;
        try {
            if (!raised) {
                const auto joined = nb::cast<nb::bytes>(
                    nb::bytes("").attr("join")(group.attr("allgather")(nb::bytes(own.data(), own.size()))));
                if (joined.size() != all.size())
                    throw UsageError("the allgather has not returned one part for each rank");
                std::memcpy(all.data(), joined.data(), all.size());
                return;
            }
        } catch (nb::python_error& error) {
            raised.emplace(std::move(error));
        }
        throw Error("the allgather has failed");
    };
    const Gathering gathering{nb::cast<int>(group.attr("rank")), nb::cast<int>(group.attr("size")), allgather};
    try {
        run_released(scope, [&] { use(gathering); });
    } catch (const Error&) {
        if (!raised) throw;
    }
    if (raised) throw std::move(*raised);
}

std::shared_ptr<Session> start(const Settings& settings, nb::handle group) {
    std::unique_ptr<Runtime> runtime;
    CallScope scope;
    if (group.is_none()) {
        run_released(scope, [&] { runtime = std::make_unique<Runtime>(settings); });
    } else {
        with_gathering(scope, group, [&](const Gathering& all) { runtime = std::make_unique<Runtime>(all, settings); });
    }
    return std::make_shared<Session>(std::move(runtime), forks);
}

// Python's object for a Session. A shared_ptr to such an object would need the GIL to be destroyed.
struct SessionHandle {
    template <class Function>
    void use(Function function) const {
        run_released(*session, [&] { function(session->runtime()); });
    }

    [[nodiscard]] TeamHandle team_of(nb::handle group) const {
        CallScope scope(*session);
        Team team;
        with_gathering(scope, group, [&](const Gathering& members) { team = session->runtime().team_of(members); });
        return {session, std::move(team)};
    }

    void close(Session::Ending ending) const {
        const int own_uses = CallScope::uses_of(*session);
        CallScope scope;
        run_released(scope, [&] { session->close(ending, own_uses); });
    }

    void fail(std::string_view why) const {
        if (!session->is_closed() && !session->is_forked())
            use([&](Runtime& runtime) { Binding::fail(runtime.world(), why); });
    }

    template <auto query>
    [[nodiscard]] std::string ask(std::string_view name) const {
        const CallScope scope(*session);
        return (session->runtime().*query)(name);
    }

    std::shared_ptr<Session> session;
};

void bind_session(nb::module_& module) {
    using Handle = const SessionHandle&;
    nb::class_<SessionHandle>(module, "Session")
        .def_static(
            "start", [](const Settings& settings, nb::handle group) { return SessionHandle{start(settings, group)}; },
            nb::arg(), nb::arg().none())
        .def("world", [](Handle self) { return TeamHandle{self.session, self.session->world()}; })
        .def("team_of", &SessionHandle::team_of)
        .def("parameter", &SessionHandle::ask<&Runtime::parameter>)
        .def("selected", &SessionHandle::ask<&Runtime::selected>)
        .def("flush", [](Handle self) { self.use([](Runtime& runtime) { runtime.flush(); }); })
        .def("flush", [](Handle self, int rank) { self.use([&](Runtime& runtime) { runtime.flush(rank); }); })
        .def("fence", [](Handle self) { self.use([](Runtime& runtime) { runtime.fence(); }); })
        .def("abort",
             [](Handle self, int status, std::string_view message) {
                 self.use([&](Runtime& runtime) { runtime.abort(status, message); });
             })
        .def("fail", &SessionHandle::fail)
        .def("close", [](Handle self) { self.close(Session::Ending::together); })
        .def("close_for_exit", [](Handle self) { self.close(Session::Ending::for_exit); })
        .def("pin", [](Handle self) { self.session->is_pinned = true; })
        .def("is_closed", [](Handle self) { return self.session->is_closed(); })
        .def("is_usable", [](Handle self) { return self.session->is_usable(); })
        .def("free_all", [](Handle self) { return self.session->free_all(); });
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_core, module) {
    namespace python = tenon::python;
    nanobind::set_leak_warnings(false);  // daemon threads and unfinished calls hold objects at exit
    nanobind::register_exception_translator(python::translate);
    ::pthread_atfork(nullptr, nullptr, [] { ++python::forks; });
    python::bind_call(module);
    python::bind_team(module);
    python::bind_symmetric(module);
    python::bind_session(module);
    module.def("finish_leaving", &python::Binding::finish_leaving,
               nanobind::call_guard<nanobind::gil_scoped_release>());
}
