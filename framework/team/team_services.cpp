#include "framework/team/team_services.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::framework {

TeamServices::TeamServices(const Instance& instance, const TeamBinding& binding)
    : instance_(instance),
      binding_(binding),
      host_(instance.component->host().table()),
      offset_(binding.area + instance.offset) {
    table_.header = {sizeof table_, TENON_TEAM_MAJOR, TENON_TEAM_MINOR};
    table_.context = this;
    table_.shape = &binding_.shape;
    table_.rank = binding.rank;
    table_.id = offset_;
    table_.job_rank_of = [](const tenon_team* table, std::int32_t rank) {
        const auto& self = *static_cast<const TeamServices*>(table->context);
        return rank < 0 || rank >= table->shape->ranks ? -1 : self.binding_.host.job_rank_of(self.in_team(rank));
    };
    if (instance.groups) table_.group_of = instance.groups->group_of.data();

    const std::span<std::byte> memory = binding.host.memory_of(in_team(binding.rank));
    table_.flags = reinterpret_cast<const tenon_flag*>(memory.data() + offset_);
    table_.shared = memory.data() + offset_ + instance.flags * sizeof(tenon_flag);
    table_.memory_size = memory.size();
    add_signals();
    add_transfers();
    add_memory();
}

std::optional<TeamBinding> TeamServices::binding_of_child(std::size_t child) const {
    if (!instance_.children.at(child)) return std::nullopt;
    if (child == TENON_CHILD_FLAT)
        return TeamBinding{binding_.host, binding_.area, binding_.shape, binding_.rank, binding_.members};
    const Groups& groups = *instance_.groups;
    const auto group = static_cast<std::size_t>(groups.group_of[static_cast<std::size_t>(binding_.rank)]);
    const bool is_group = child == TENON_CHILD_GROUP;
    const std::vector<int>& members = is_group ? groups.members[group] : groups.leaders;
    const auto own = std::ranges::lower_bound(members, binding_.rank);
    if (own == members.end() || *own != binding_.rank) return std::nullopt;
    return TeamBinding{binding_.host, binding_.area, is_group ? groups.shapes[group] : groups.shape_of_leaders,
                       static_cast<int>(own - members.begin()), members};
}

template <class Body>
tenon_status TeamServices::serve_for(const tenon_team* table, Body body) noexcept {
    const auto& self = *static_cast<const TeamServices*>(table->context);
    return serve(self.host_, [&] { return body(self, self.binding_.host); });
}

void TeamServices::throw_out_of_range(const char* what, std::int64_t number, std::int64_t count,
                                      const char* clause) const {
    throw Error(
        instance_.component->blame(fmt::format("has used {} {}, and there are {}", what, number, count), clause));
}

int TeamServices::in_team(int rank) const {
    if (rank < 0 || rank >= binding_.shape.ranks) [[unlikely]]
        throw_out_of_range("rank", rank, binding_.shape.ranks, "team.h: a rank is a member of the team");
    return binding_.members.empty() ? rank : binding_.members[static_cast<std::size_t>(rank)];
}

int TeamServices::other_in_team(int rank) const {
    if (rank == binding_.rank)
        throw Error(instance_.component->blame("has begun a transfer with its own rank",
                                               "team.h, send and receive: `rank` is not this one"));
    return in_team(rank);
}

void TeamServices::add_signals() {
    table_.signal = [](const tenon_team* table, std::int32_t rank, std::uint32_t flag, std::uint64_t value) {
        return serve_for(table, [&](const TeamServices& self, TeamHost& host) {
            if (flag >= self.instance_.flags) [[unlikely]]
                self.throw_out_of_range("flag", flag, self.instance_.flags,
                                        "team.h, flags: as many as the offer has asked for");
            host.signal(self.in_team(rank), self.offset_ + flag * sizeof(tenon_flag), value);
            return TENON_OK;
        });
    };
    table_.wake = [](const tenon_team* table) {
        const TeamBinding& binding = static_cast<const TeamServices*>(table->context)->binding_;
        binding.host.wake(binding.members);
    };
}

void TeamServices::add_transfers() {
    table_.send = [](const tenon_team* table, std::int32_t rank, const void* data, std::size_t size,
                     tenon_ticket* ticket) {
        return serve_for(table, [&](const TeamServices& self, TeamHost& host) {
            *ticket = host.send(self.other_in_team(rank), {static_cast<const std::byte*>(data), size},
                                *self.instance_.component);
            return TENON_OK;
        });
    };
    table_.receive = [](const tenon_team* table, std::int32_t rank, void* data, std::size_t size,
                        tenon_ticket* ticket) {
        return serve_for(table, [&](const TeamServices& self, TeamHost& host) {
            *ticket = host.receive(self.other_in_team(rank), {static_cast<std::byte*>(data), size},
                                   *self.instance_.component);
            return TENON_OK;
        });
    };
    table_.test = [](const tenon_team* table, tenon_ticket ticket) {
        return serve_for(
            table, [&](const TeamServices&, TeamHost& host) { return host.test(ticket) ? TENON_OK : TENON_PENDING; });
    };
}

void TeamServices::add_memory() {
    table_.memory_of = [](const tenon_team* table, std::int32_t rank, void** start) {
        return serve_for(table, [&](const TeamServices& self, TeamHost& host) {
            *start = host.memory_of(self.in_team(rank)).data();
            if (*start == nullptr)
                throw Error(self.instance_.component->blame(
                    fmt::format("has asked for the memory of rank {}, which is not mapped", rank),
                    "team.h, memory_of: only where the shape is `mapped`"));
            return TENON_OK;
        });
    };
    table_.allocate = [](const tenon_team* table, std::size_t size, void** address) {
        return serve_for(table, [&](const TeamServices&, TeamHost& host) {
            *address = host.allocate(size);
            return TENON_OK;
        });
    };
}

}  // namespace tenon::framework
