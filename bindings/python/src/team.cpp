// The native half of tenon.Team.
#include "call.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <string_view>
#include <utility>

namespace tenon::python {
namespace {

using detail::Reduction;
using Access = Buffer::Access;

// By the values of TENON_COLL_BROADCAST and the others.
constexpr std::array operation_names = {"broadcast", "reduce",    "allreduce",      "reduce_scatter",
                                        "gather",    "scatter",   "allgather",      "allgatherv",
                                        "alltoall",  "alltoallv", "inclusive_scan", "exclusive_scan"};

constexpr std::array<std::pair<std::string_view, Reduction>, 10> reductions = {{
    {"sum", Reduction::sum},
    {"product", Reduction::product},
    {"min", Reduction::min},
    {"max", Reduction::max},
    {"bit_and", Reduction::bit_and},
    {"bit_or", Reduction::bit_or},
    {"bit_xor", Reduction::bit_xor},
    {"logical_and", Reduction::logical_and},
    {"logical_or", Reduction::logical_or},
    {"logical_xor", Reduction::logical_xor},
}};

void set_reduction(detail::Request& request, nb::handle op) {
    std::string_view name;
    const auto* const found = nb::try_cast(op, name)
                                  ? std::ranges::find(reductions, name, [](const auto& one) { return one.first; })
                                  : reductions.end();
    if (found == reductions.end()) {
        std::string known;
        for (const auto& one : reductions) known += (known.empty() ? "'" : ", '") + std::string(one.first) + "'";
        throw UsageError(std::string("op is ") + nb::repr(op).c_str() + ", and must be one of " + known);
    }
    if (!Binding::set_reduction(request, found->second))
        throw DtypeError("there is no reduction '" + std::string(name) + "' of " + name_of(request.element));
}

/// The arguments of a collective, as the program has given them. Any of them may be wrong.
struct GivenArguments {
    std::uint32_t operation;
    nb::handle data;
    nb::handle out;  ///< `data` itself for a call in place
    nb::handle op;
    nb::handle root;
    nb::handle counts;
    nb::handle out_counts;
};

/// Checks them, and holds what the request points to.
class CheckedArguments {
public:
    CheckedArguments(const GivenArguments& given, int rank, BufferedOperation& buffers)
        : counts_(counts_in(given.counts)),
          out_counts_(counts_in(given.out_counts)),
          request(check(given, rank, buffers)) {
        request.counting(counts_, out_counts_);
    }

private:
    static std::vector<std::size_t> counts_in(nb::handle given) {
        std::vector<std::size_t> counts;
        if (!given.is_none() && !nb::try_cast(given, counts))
            throw UsageError("counts must be a sequence of integers, one for each rank, and none negative");
        return counts;
    }

    static detail::Request check(const GivenArguments& given, int rank, BufferedOperation& buffers) {
        const std::uint32_t operation = given.operation;
        int root = 0;
        if (!nb::try_cast(given.root, root))
            throw UsageError(std::string("root is ") + nb::repr(given.root).c_str() + ", and must be a rank");
        const bool is_in_place = given.data.is(given.out);
        const bool reads = operation != TENON_COLL_SCATTER || rank == root;
        const bool is_gathered = operation == TENON_COLL_REDUCE || operation == TENON_COLL_GATHER;
        const bool writes = operation == TENON_COLL_BROADCAST ? rank != root : !is_gathered || rank == root;
        if (writes) buffers.output.acquire(given.out, Access::write, is_in_place ? "data" : "out");
        if (reads && !(writes && is_in_place)) buffers.input.acquire(given.data, Access::read, "data");

        const Elements input = writes && is_in_place ? buffers.output.elements() : buffers.input.elements();
        const Elements output = operation == TENON_COLL_BROADCAST ? input : buffers.output.elements();
        if (reads && writes && !is_same_type(input.type, output.type))
            throw DtypeError("data has " + name_of(input.type) + ", and out has " + name_of(output.type));
        detail::Request request = request_for(operation, input, output, root);
        const bool reduces = (operation >= TENON_COLL_REDUCE && operation <= TENON_COLL_REDUCE_SCATTER) ||
                             operation >= TENON_COLL_INCLUSIVE_SCAN;
        if (reduces) set_reduction(request, given.op);
        return request;
    }

    std::vector<std::size_t> counts_;
    std::vector<std::size_t> out_counts_;

public:
    detail::Request request;
};

std::shared_ptr<BufferedOperation> new_operation(const TeamHandle& team) {
    team.session->reap();
    auto operation = std::make_shared<BufferedOperation>();
    operation->began_after_failure = Binding::has_halted(team.team);
    return operation;
}

// `begin()` returns the call, unless that has completed. Returns nothing if `waits`.
template <class Begin>
std::optional<Call> begin_collective(const TeamHandle& team, CallScope& scope,
                                     const std::shared_ptr<BufferedOperation>& operation, bool waits, Begin begin) {
    try {
        run_released(scope, [&] {
            if (std::optional<PendingCall> pending = begin(waits ? blocking_patience : Binding::Duration()))
                operation->calls.push_back(std::move(*pending));
        });
    } catch (const std::exception&) {
        if (!team.session->may_free(*operation)) team.session->keep(operation);
        throw;
    }
    if (operation->calls.empty()) return std::nullopt;
    Call call(team, operation);
    if (!waits) return call;
    call.wait(std::nullopt);
    return std::nullopt;
}

// Makes the call fail on the other ranks too. They would otherwise match theirs with this rank's next one. Call it in a
// catch block.
std::optional<Call> refuse_collective(const TeamHandle& team, CallScope& scope, const char* name, const char* why,
                                      bool waits) {
    const auto begin = [&](Binding::Duration /*patience*/) { return Binding::refuse(team.team, name, why); };
    std::optional<Call> call = begin_collective(team, scope, new_operation(team), false, begin);
    call->fail_with(std::current_exception());
    if (waits) call->wait(std::nullopt);
    return call;
}

std::optional<Call> collective(const TeamHandle& team, std::uint32_t which, nb::handle data, nb::handle out,
                               nb::handle op, nb::handle root, nb::handle counts, nb::handle out_counts, bool waits) {
    CallScope scope(*team.session);
    const auto operation = new_operation(team);
    std::optional<CheckedArguments> checked;
    try {
        checked.emplace(GivenArguments{which, data, out, op, root, counts, out_counts}, team.team.rank(), *operation);
    } catch (const UsageError& error) {
        return refuse_collective(team, scope, operation_names.at(which), error.what(), waits);
    }
    const bool is_unequal =
        (which == TENON_COLL_GATHER && !out_counts.is_none()) || (which == TENON_COLL_SCATTER && !counts.is_none());
    return begin_collective(team, scope, operation, waits,
                            [&, &request = checked->request](Binding::Duration patience) {
                                return is_unequal ? Binding::call(team.team, as_unequal(request), patience)
                                                  : Binding::call(team.team, request, patience);
                            });
}

std::optional<Call> barrier(const TeamHandle& team, bool waits) {
    CallScope scope(*team.session);
    return begin_collective(team, scope, new_operation(team), waits,
                            [&](Binding::Duration patience) { return Binding::barrier(team.team, patience); });
}

std::optional<Call> submit_named(const TeamHandle& team, std::uint32_t which, nb::handle data, nb::handle op,
                                 nb::handle root, std::string name, int priority) {
    CallScope scope(*team.session);
    const auto operation = new_operation(team);
    const CheckedArguments checked({which, data, data, op, root, nb::none(), nb::none()}, team.team.rank(), *operation);
    const Named named{std::move(name), priority};
    return begin_collective(team, scope, operation, false, [&](Binding::Duration /*patience*/) {
        return Binding::submit(team.team, checked.request, named);
    });
}

template <Access access>
Call start_message(const TeamHandle& team, int rank, nb::handle data, int tag) {
    CallScope scope(*team.session);
    const auto operation = new_operation(team);
    operation->is_collective = false;
    operation->output.acquire(data, access, access == Access::write ? "out" : "data");
    const detail::MessageBuffer message = message_for(rank, operation->output.elements(), tag);
    run_released(scope, [&] {
        operation->calls.push_back(access == Access::write ? Binding::receive(team.team, message)
                                                           : Binding::send(team.team, message));
    });
    return {team, operation};
}

std::optional<Status> probe(const TeamHandle& team, int rank, int tag, bool waits) {
    std::optional<Status> found;
    run_released(*team.session, [&] { found = waits ? team.team.probe(rank, tag) : team.team.try_probe(rank, tag); });
    return found;
}

// Binds a method of Team that makes another.
template <class... Arguments>
auto making(Team (Team::*method)(Arguments...) const) {
    return [method](const TeamHandle& team, Arguments... arguments) -> std::optional<TeamHandle> {
        Team made;
        run_released(*team.session, [&] { made = (team.team.*method)(arguments...); });
        if (!made) return std::nullopt;
        return TeamHandle{team.session, std::move(made)};
    };
}

// `builder` returns why it has failed, or nothing.
std::filesystem::path build(const TeamHandle& team, std::filesystem::path directory, const nb::bytes& key, int build_on,
                            const std::function<std::optional<std::string>(std::filesystem::path)>& builder) {
    const BuildOptions options{std::move(directory), {key.c_str(), key.size()}, static_cast<BuildOn>(build_on)};
    std::filesystem::path built;
    run_released(*team.session, [&] {
        built = build_once(team.team, options, [&](const std::filesystem::path& output) {
            if (const std::optional<std::string> why = builder(output)) throw Error(*why);
            errno = 0;  // Python has checked the builder's writes
        });
    });
    return built;
}

std::string key_for(const TeamHandle& team, std::string source, std::string compiler, std::vector<std::string> flags,
                    std::optional<std::string> target) {
    const BuildInputs inputs{std::move(source), std::move(compiler), std::move(flags),
                             target ? std::move(*target) : cpu_target()};
    std::string key;
    run_released(*team.session, [&] { key = build_key(team.team, inputs); });
    return key;
}

}  // namespace

void bind_team(nb::module_& module) {
    const auto any = nb::arg().none();
    nb::class_<TeamHandle>(module, "Team")
        .def_prop_ro("rank", [](const TeamHandle& team) { return team.team.rank(); })
        .def_prop_ro("size", [](const TeamHandle& team) { return team.team.size(); })
        .def("capsule", [](TeamHandle& team) { return nb::capsule(&team, team_capsule_name); })
        .def("selected", [](const TeamHandle& team, std::string_view name) { return team.team.selected(name); })
        .def("translate", [](const TeamHandle& team, int rank,
                             const TeamHandle& other) { return team.team.translate(rank, other.team); })
        .def("split", making(&Team::split))
        .def("subset", making(&Team::subset))
        .def("split_by_node", making(&Team::split_by_node))
        .def("node_leaders", making(&Team::node_leaders))
        .def("barrier", &barrier)
        .def("collective", &collective, any, any, any, any, any, any, any, any)
        .def("submit", &submit_named, any, any, any, any, any, any)
        .def("send", &start_message<Access::read>, any, any, any)
        .def("receive", &start_message<Access::write>, any, any, any)
        .def("probe", &probe)
        .def("build_once", &build)
        .def("build_key", &key_for, any, any, any, any);
}

}  // namespace tenon::python
