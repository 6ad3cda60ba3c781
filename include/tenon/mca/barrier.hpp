// The C++ adapter for barriers. barrier.h has the contract of each method.
//
//     static BarrierOffer query(Host, const tenon_team_shape&);
//     T(Host, Team);
//     bool start(std::uint64_t number);   // true when complete
//     bool test();
//     void cancel();                      // optional
//     bool wait();                        // optional
#pragma once

#include <tenon/mca/barrier.h>
#include <tenon/mca/adapter.hpp>

#include <cstdint>

namespace tenon::mca {

/// The team's services (see team.h), with exceptions in place of statuses.
class Team {
public:
    explicit Team(const tenon_team* table) noexcept : table_(table) {}

    [[nodiscard]] int rank() const noexcept { return table_->rank; }
    [[nodiscard]] int size() const noexcept { return table_->shape->ranks; }
    [[nodiscard]] const tenon_team_shape& shape() const noexcept { return *table_->shape; }

    [[nodiscard]] std::uint64_t read(std::uint32_t flag) const noexcept {
        return tenon_flag_read(table_->flags + flag);
    }
    void signal(int rank, std::uint32_t flag, std::uint64_t value) const {
        check(table_->signal(table_, rank, flag, value));
    }

private:
    const tenon_team* table_;
};

struct BarrierOffer {
    std::int32_t priority;
    std::uint32_t flags;
};

namespace detail {

constexpr tenon_status done_or_pending(bool done) { return done ? TENON_OK : TENON_PENDING; }

template <class T>
constexpr tenon_barrier_table make_barrier_table() {
    using Self = Instance<T>;
    tenon_barrier_table table{};
    table.header = TENON_BARRIER_HEADER;
    table.query = [](const tenon_host* host, const tenon_team_shape* shape, tenon_barrier_offer* offer) {
        return guard(host, [&] {
            const BarrierOffer answer = T::query(Host(host), *shape);
            offer->priority = answer.priority;
            offer->flags = answer.flags;
        });
    };
    table.create = [](const tenon_host* host, const tenon_team* team, void** self) {
        return Self::create(host, self, Team(team));
    };
    table.destroy = Self::destroy;
    table.start = [](void* self, std::uint64_t number) {
        return Self::call(self, [&](T& barrier) { return done_or_pending(barrier.start(number)); });
    };
    table.test = [](void* self) {
        return Self::call(self, [](T& barrier) { return done_or_pending(barrier.test()); });
    };
    if constexpr (requires(T& barrier) { barrier.cancel(); }) {
        table.cancel = [](void* self) { Self::notify(self, [](T& barrier) { barrier.cancel(); }); };
    }
    if constexpr (requires(T& barrier) { barrier.wait(); }) {
        table.wait = [](void* self) {
            return Self::call(self, [](T& barrier) { return done_or_pending(barrier.wait()); });
        };
    }
    return table;
}

}  // namespace detail

template <class T>
inline constexpr tenon_barrier_table barrier_table = detail::make_barrier_table<T>();

template <class T>
constexpr tenon_component barrier(const Identity& identity) {
    return detail::describe("barrier", identity, barrier_table<T>.header);
}

}  // namespace tenon::mca
