// What the C++ adapters of barrier and coll components share. team.h has the contracts.
#pragma once

#include <tenon/mca/team.h>
#include <tenon/mca/adapter.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace tenon::mca {

using Offer = tenon_team_offer;

/// True for TENON_OK and false for TENON_PENDING. Throws HostFailure otherwise.
inline bool is_complete(tenon_status status) { return ok_unless(TENON_PENDING, status); }

/// A composite's child. It converts to false on a rank where the child does not run.
class Child {
public:
    explicit Child(const tenon_child* table) noexcept : table_(table) {}

    explicit operator bool() const noexcept { return table_ != nullptr; }
    [[nodiscard]] int rank() const noexcept { return table_->rank; }
    [[nodiscard]] int size() const noexcept { return table_->ranks; }

    [[nodiscard]] bool start(const tenon_coll_call* call = nullptr) const {
        return is_complete(table_->start(table_, call));
    }
    [[nodiscard]] bool test() const { return is_complete(table_->test(table_)); }

private:
    const tenon_child* table_;
};

/// One transfer, or all that have been begun.
class Transfer {
public:
    /// A transfer that is already complete.
    Transfer() = default;
    Transfer(const tenon_team* team, tenon_ticket ticket) noexcept : team_(team), ticket_(ticket) {}

    [[nodiscard]] bool test() const { return team_ == nullptr || is_complete(team_->test(team_, ticket_)); }

private:
    const tenon_team* team_ = nullptr;
    tenon_ticket ticket_ = 0;
};

/// The team's services, with exceptions in place of statuses.
class Team {
public:
    explicit Team(const tenon_team* table) noexcept : table_(table) {}

    [[nodiscard]] int rank() const noexcept { return table_->rank; }
    [[nodiscard]] int size() const noexcept { return table_->shape->ranks; }
    [[nodiscard]] const tenon_team_shape& shape() const noexcept { return *table_->shape; }

    /// `rank` modulo the team's size, also for a negative number.
    [[nodiscard]] int wrap(int rank) const noexcept { return (rank % size() + size()) % size(); }

    [[nodiscard]] std::uint64_t read(std::uint32_t flag) const noexcept {
        return tenon_flag_read(table_->flags + flag);
    }
    void signal(int rank, std::uint32_t flag, std::uint64_t value) const {
        check(table_->signal(table_, rank, flag, value));
    }

    // NOLINTBEGIN(modernize-use-nodiscard): most callers wait for all transfers at once
    Transfer send(int rank, std::span<const std::byte> data) const {
        tenon_ticket ticket = 0;
        check(table_->send(table_, rank, data.data(), data.size(), &ticket));
        return {table_, ticket};
    }
    Transfer receive(int rank, std::span<std::byte> data) const {
        tenon_ticket ticket = 0;
        check(table_->receive(table_, rank, data.data(), data.size(), &ticket));
        return {table_, ticket};
    }
    // NOLINTEND(modernize-use-nodiscard)
    [[nodiscard]] Transfer all_transfers() const noexcept { return {table_, TENON_ALL_TRANSFERS}; }

    [[nodiscard]] std::byte* shared() const noexcept { return static_cast<std::byte*>(table_->shared); }
    [[nodiscard]] std::span<std::byte> memory_of(int rank) const {
        void* start = nullptr;
        check(table_->memory_of(table_, rank, &start));
        return {static_cast<std::byte*>(start), table_->memory_size};
    }
    [[nodiscard]] const tenon_flag* flags_of(int other) const {
        const std::ptrdiff_t offset = reinterpret_cast<const std::byte*>(table_->flags) - memory_of(rank()).data();
        return reinterpret_cast<const tenon_flag*>(memory_of(other).data() + offset);
    }
    [[nodiscard]] std::byte* shared_of(int other) const {
        return memory_of(other).data() + (shared() - memory_of(rank()).data());
    }
    [[nodiscard]] std::span<std::byte> allocate(std::size_t size) const {
        void* address = nullptr;
        check(table_->allocate(table_, size, &address));
        return {static_cast<std::byte*>(address), size};
    }
    void wake() const noexcept { table_->wake(table_); }

    [[nodiscard]] int group_of(int rank) const noexcept { return table_->group_of[rank]; }
    [[nodiscard]] Child child(int which) const noexcept { return Child(table_->children[which]); }

    /// What a wrapper delegates to. On a host that has no wrappers, the component declines.
    [[nodiscard]] Child next() const {
        if (!child(TENON_CHILD_FLAT)) throw Declined("this Tenon has no wrappers, or the class lacks `wraps`");
        return child(TENON_CHILD_FLAT);
    }

    [[nodiscard]] std::uint64_t id() const noexcept { return table_->id; }
    [[nodiscard]] int job_rank_of(int rank) const noexcept { return table_->job_rank_of(table_, rank); }

private:
    const tenon_team* table_;
};

/// Two parameters for a composite to declare, so that users choose its groups, and the offer that follows from them.
inline constexpr tenon_parameter grouping_parameter = {
    .name = "grouping",
    .type = TENON_PARAMETER_CHOICE,
    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
    .default_value = "node",
    .choices = "node,package",
    .help = "What the ranks of a group share. Ranks that are not bound inside one package form a group of their own."};
inline constexpr tenon_parameter largest_group_parameter = {
    .name = "largest_group",
    .type = TENON_PARAMETER_INTEGER,
    .flags = TENON_PARAMETER_UNIFORM,
    .minimum = "1",
    .maximum = "65536",
    .help = "The most ranks in a group. Larger ones are cut up."};
inline Offer grouped_offer(Host host) {
    return {.grouping = host.parameter("grouping").integer == 0 ? TENON_GROUPING_NODE : TENON_GROUPING_PACKAGE,
            .largest_group = static_cast<std::int32_t>(host.parameter("largest_group").integer)};
}

namespace detail {

constexpr tenon_status done_or_pending(bool done) { return done ? TENON_OK : TENON_PENDING; }

/// Fills in the entries that the barrier and coll tables have in common.
template <class T, class Table>
constexpr void add_team_entries(Table& table) {
    using Self = Instance<T>;
    table.query = [](const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer) {
        return guard(host, [&] { fill_in<Offer>(offer, T::query(Host(host), *shape)); });
    };
    table.create = [](const tenon_host* host, const tenon_team* team, void** self) {
        return Self::create(host, self, Team(team));
    };
    table.destroy = Self::destroy;
    table.test = [](void* self) { return Self::call(self, [](T& object) { return done_or_pending(object.test()); }); };
    if constexpr (requires(T& object) { object.cancel(); }) {
        table.cancel = [](void* self) { Self::notify(self, [](T& object) { object.cancel(); }); };
    }
    if constexpr (requires(T& object) { object.wait(); }) {
        table.wait = [](void* self) {
            return Self::call(self, [](T& object) { return done_or_pending(object.wait()); });
        };
    }
}

}  // namespace detail
}  // namespace tenon::mca
