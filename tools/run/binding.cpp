#include "tools/run/binding.hpp"

namespace tenon::tools {
namespace {

using Part = base::Machine::Part;

std::vector<base::CpuSet> bind_in_order(int ranks, Binding binding, const base::Machine& machine) {
    switch (binding) {
        case Binding::share: return machine.divide(ranks);
        case Binding::core: return machine.deal(Part::core, ranks);
        case Binding::hwthread: return machine.deal_threads(ranks);
        case Binding::package: return machine.deal(Part::package, ranks);
        case Binding::numa: return machine.deal(Part::numa, ranks);
        case Binding::none: break;
    }
    return std::vector(static_cast<std::size_t>(ranks), machine.cpus());
}

}  // namespace

std::vector<base::CpuSet> bind_ranks(int ranks, Binding binding, MapBy unit, const base::Machine& machine) {
    if (binding == Binding::none || unit == MapBy::slot || unit == MapBy::node)
        return bind_in_order(ranks, binding, machine);
    const std::vector<base::CpuSet> parts = machine.parts(unit == MapBy::package ? Part::package : Part::numa);
    std::vector<base::CpuSet> shares(static_cast<std::size_t>(ranks));
    for (std::size_t part = 0; part < std::min(parts.size(), shares.size()); ++part) {
        const std::size_t count = (shares.size() - part + parts.size() - 1) / parts.size();
        const std::vector<base::CpuSet> own =
            bind_in_order(static_cast<int>(count), binding, machine.restricted_to(parts[part]));
        for (std::size_t index = 0; index < count; ++index) shares[part + index * parts.size()] = own[index];
    }
    return shares;
}

}  // namespace tenon::tools
