#include "framework/component.hpp"

#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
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

}  // namespace

Component::Component(const Framework& framework, std::string name, std::filesystem::path file,
                     params::Registry& registry)
    : framework_(framework),
      name_(std::move(name)),
      file_(std::move(file)),
      module_(file_),
      host_(fmt::format("{}_{}", framework.name, name_), registry),
      descriptor_(read_descriptor()),
      table_(framework, *descriptor_.table) {
    declare_parameters(registry);
}

std::string Component::version() const { return or_empty(descriptor_.version); }
std::string Component::description() const { return or_empty(descriptor_.description); }
std::vector<std::string> Component::variables() const { return utils::split(or_empty(descriptor_.variables), ','); }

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
