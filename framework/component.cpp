#include "framework/component.hpp"

#include "framework/blame.hpp"
#include "utils/log.hpp"
#include "utils/system_limits.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <vector>

namespace tenon::framework {
namespace {

std::string or_empty(const char* text) { return text == nullptr ? "" : text; }

/// Copies a component's structure, which may be shorter or longer than the host's. Missing members are zero.
template <class T>
T copy_of(const void* theirs, std::size_t their_size) {
    T ours{};
    std::memcpy(&ours, theirs, std::min(their_size, sizeof ours));
    return ours;
}

bool is_an_error(tenon_status status) { return status <= TENON_ERROR && status >= TENON_MISUSE; }

std::string name_of_status(tenon_status status) {
    constexpr std::array names = {"TENON_MISUSE",  "TENON_NO_MEMORY", "TENON_ERROR",   "TENON_OK",
                                  "TENON_PENDING", "TENON_RETRY",     "TENON_DECLINED"};
    if (status < TENON_MISUSE || status > TENON_DECLINED) return fmt::format("the unknown status {}", status);
    return names.at(static_cast<std::size_t>(status - TENON_MISUSE));
}

/// The clause that says what an entry returns. `entry` is null if the call is not known.
std::string clause_on_statuses(const Framework& framework, const Entry* entry) {
    if (entry == nullptr) return fmt::format("{}.h: an entry returns only the statuses that it lists", framework.name);
    std::vector<std::string> names(entry->statuses.size());
    std::ranges::transform(entry->statuses, names.begin(), name_of_status);
    return fmt::format("{}.h, {}: returns {} or an error", framework.name, entry->name, utils::join(names, ", "));
}

std::string describe_return(tenon_status status, const char* entry) {
    return fmt::format("has returned {} from {}{}", name_of_status(status), entry,
                       status == TENON_DECLINED && has_reason() ? " (" + take_reason() + ")" : "");
}

}  // namespace

Component::Component(const Framework& framework, std::string name, ModuleLocation location, params::Registry& registry)
    : framework_(framework),
      name_(std::move(name)),
      location_(std::move(location)),
      module_(location_),
      host_(fmt::format("{}_{}", framework.name, name_), registry),
      descriptor_(read_descriptor()),
      table_(framework, *descriptor_.table, wraps() && !framework.serves_teams) {
    declare_parameters(registry);
}

std::string Component::version() const { return or_empty(descriptor_.version); }
std::string Component::description() const { return or_empty(descriptor_.description); }
std::vector<std::string> Component::variables() const { return utils::split(or_empty(descriptor_.variables), ','); }

std::string Component::identity() const {
    return fmt::format("{} {} {} ({})", framework_.name, name_, utils::printable(version()), location_.describe());
}

std::string Component::blame(std::string_view deed, std::string_view clause) const {
    return fmt::format("{}{} {}. Contract: {}", blame_prefix, identity(), deed, clause);
}

void Component::halt_for(std::string_view deed, std::string_view clause) const noexcept {
    const tenon_job* const job = host_.table()->job;
    utils::report(fmt::format("mca_validate{}: {}", job == nullptr ? "" : fmt::format(" on rank {}", job->rank),
                              blame(deed, clause)));
    std::_Exit(EXIT_FAILURE);
}

tenon_status Component::vet(tenon_status status, std::size_t offset) const noexcept {
    const Entry& entry = *std::ranges::find(framework_.entries, offset, &Entry::offset);
    if (is_an_error(status) || std::ranges::count(entry.statuses, status) != 0) return status;
    const std::string deed = describe_return(status, entry.name);
    if (host_.validates()) halt_for(deed, clause_on_statuses(framework_, &entry));
    return host_.table()->fail(host_.table(), TENON_ERROR, blame(deed, clause_on_statuses(framework_, &entry)).c_str());
}

void Component::throw_failure(tenon_status status, const char* entry) const {
    if (!is_an_error(status)) {
        const auto found = std::ranges::find(framework_.entries, std::string_view(entry), &Entry::name);
        throw Error(blame(describe_return(status, entry),
                          clause_on_statuses(framework_, found == framework_.entries.end() ? nullptr : &*found)));
    }
    if (status == TENON_MISUSE && !has_reason())
        throw Error(blame(describe_return(status, entry) + " with no reason", "table.h: an error comes with a reason"));
    const std::string reason = take_reason();
    if (status == TENON_MISUSE) throw UsageError(reason);
    if (reason.starts_with(blame_prefix)) throw Error(reason);
    const std::string message = fmt::format("{} failed in {}: {}", host_.owner(), entry, reason);
    if (status == TENON_NO_MEMORY && reason == "out of memory")  // the reason for a plain failure of malloc
        throw OutOfMemory(utils::with_limits(message, utils::memory_limits()));
    if (status == TENON_NO_MEMORY) throw OutOfMemory(message);
    throw Error(message);
}

tenon_component Component::read_descriptor() const {
    const tenon_component* theirs = module_.entry()(host_.table());
    if (theirs == nullptr) throw std::invalid_argument("it refused to load: " + take_reason());
    check_major("component", theirs->header, TENON_COMPONENT_HEADER);

    const auto descriptor = copy_of<tenon_component>(theirs, theirs->header.size);
    const std::string their_framework = or_empty(descriptor.framework);
    const std::string their_name = or_empty(descriptor.name);
    if (their_framework != framework_.name || their_name != name_) {
        throw std::invalid_argument(
            fmt::format("it calls itself {} of the framework {}, which is not what its file's name says",
                        utils::quote(their_name), utils::quote(their_framework)));
    }
    if (descriptor.table == nullptr) throw std::invalid_argument("its descriptor has no table");
    return descriptor;
}

void Component::declare_parameters(params::Registry& registry) const {
    if (descriptor_.parameter_count != 0 && (descriptor_.parameters == nullptr || descriptor_.parameter_size == 0)) {
        throw std::invalid_argument("its descriptor counts parameters, but lacks 'parameters' or 'parameter_size'");
    }
    std::vector<tenon_parameter> parameters(descriptor_.parameter_count);
    const auto* next = reinterpret_cast<const std::byte*>(descriptor_.parameters);
    for (tenon_parameter& parameter : parameters) {
        parameter = copy_of<tenon_parameter>(next, descriptor_.parameter_size);
        next += descriptor_.parameter_size;
    }
    parameters.insert(parameters.end(), framework_.parameters.begin(), framework_.parameters.end());
    registry.declare(parameters, host_.owner());
}

}  // namespace tenon::framework
