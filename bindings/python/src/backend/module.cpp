// The module tenon.torch._backend. It uses pybind11, since that is how PyTorch knows a backend's type.
#include "backend/backend.hpp"

#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

namespace tenon::python {
namespace {

namespace py = pybind11;

/// A backend that keeps the tenon.Team that it was made from.
class BackendOfTeam final : public Backend {
public:
    BackendOfTeam(std::shared_ptr<Group> its_group, py::object its_team)
        : Backend(std::move(its_group)), team(std::move(its_team)) {}
    BackendOfTeam(const BackendOfTeam&) = delete;
    BackendOfTeam& operator=(const BackendOfTeam&) = delete;

    // PyTorch destroys a backend with or without the GIL, and even after Python has ended.
    ~BackendOfTeam() override {
        PyObject* const object = team.release().ptr();
        if (Py_IsInitialized() == 0) return;
        const py::gil_scoped_acquire held;
        Py_DECREF(object);
    }

    py::object team;
};

// The groups that PyTorch may not have shut down. The GIL guards it. It is never destroyed, since that would drop
// tensors after Python has ended.
std::vector<std::shared_ptr<Group>>& open_groups() {
    static auto* const groups = new std::vector<std::shared_ptr<Group>>;
    return *groups;
}

c10::intrusive_ptr<c10d::Backend> create(const py::capsule& capsule, py::object team,
                                         std::chrono::milliseconds timeout) {
    const auto* const handle = static_cast<const TeamHandle*>(PyCapsule_GetPointer(capsule.ptr(), team_capsule_name));
    if (handle == nullptr) throw py::error_already_set();
    auto group = std::make_shared<Group>(*handle, timeout);
    std::erase_if(open_groups(), [](const auto& open) { return open->is_shut_down(); });
    open_groups().push_back(group);
    return c10::make_intrusive<BackendOfTeam>(std::move(group), std::move(team));
}

void shut_down_all() {
    const std::vector<std::shared_ptr<Group>> groups = open_groups();
    const py::gil_scoped_release released;
    begin_exit();
    try {
        for (const auto& group : groups) group->shut_down(Group::Manner::for_exit);
    } catch (const std::exception&) {
        rethrow_for_torch();
    }
}

}  // namespace
}  // namespace tenon::python

PYBIND11_MODULE(_backend, module) {
    using tenon::python::BackendOfTeam;
    module.def("create", &tenon::python::create);
    module.def("shut_down_all", &tenon::python::shut_down_all);
    module.def("is_tenon", [](c10d::Backend& backend) { return dynamic_cast<BackendOfTeam*>(&backend) != nullptr; });
    module.def("team_of", [](c10d::Backend& backend) { return dynamic_cast<BackendOfTeam&>(backend).team; });
    module.def("timeout_of",
               [](c10d::Backend& backend) { return dynamic_cast<BackendOfTeam&>(backend).group->timeout.load(); });
}
