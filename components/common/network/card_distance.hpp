#pragma once

#include "components/common/network/cards.hpp"

#include <hwloc.h>

#include <fstream>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace tenon::network {

/// How far a card is from this process's CPUs: the smaller the part of the machine that holds both, the lower the
/// number. All cards are equally far if hwloc cannot tell. Reading the topology takes milliseconds, so that waits for
/// the first call.
class CardDistance {
public:
    CardDistance() = default;

    /// For a machine that hwloc's synthetic `description` gives, and a process on the CPUs in the list `cpus`.
    CardDistance(const char* description, const char* cpus) : description_(description) {
        if (own_) ::hwloc_bitmap_list_sscanf(own_.get(), cpus);
    }

    int operator()(const Card& card) {
        if (!std::exchange(has_tried_, true)) load();
        std::string list;
        std::getline(std::ifstream(card.folder / "device/local_cpulist"), list);
        const Bitmap both(::hwloc_bitmap_alloc());
        if (!topology_ || !both || list.empty() || ::hwloc_bitmap_list_sscanf(both.get(), list.c_str()) != 0) return 0;
        ::hwloc_bitmap_or(both.get(), both.get(), own_.get());
        ::hwloc_bitmap_and(both.get(), both.get(), ::hwloc_topology_get_topology_cpuset(topology_.get()));
        const hwloc_obj* const common = ::hwloc_get_obj_covering_cpuset(topology_.get(), both.get());
        return common == nullptr ? 0 : -common->depth;
    }

private:
    template <class Object, auto destroy>
    using Owner = std::unique_ptr<Object, std::integral_constant<decltype(destroy), destroy>>;
    using Bitmap = Owner<hwloc_bitmap_s, ::hwloc_bitmap_free>;

    // The CPUs that a cgroup forbids are included, since they may be the ones that a card is next to.
    void load() {
        hwloc_topology_t made = nullptr;
        if (!own_ || ::hwloc_topology_init(&made) != 0) return;
        topology_.reset(made);
        ::hwloc_topology_set_flags(made,
                                   HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
        const bool is_real = description_ == nullptr;
        if ((!is_real && ::hwloc_topology_set_synthetic(made, description_) != 0) || ::hwloc_topology_load(made) != 0 ||
            (is_real && ::hwloc_get_cpubind(made, own_.get(), HWLOC_CPUBIND_PROCESS) != 0))
            topology_.reset();
    }

    const char* description_ = nullptr;
    bool has_tried_ = false;
    Bitmap own_{::hwloc_bitmap_alloc()};
    Owner<hwloc_topology, ::hwloc_topology_destroy> topology_;
};

}  // namespace tenon::network
