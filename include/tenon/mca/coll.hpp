// The C++ adapter for collectives. coll.h has the contract of each method.
//
//     static Offer query(Host, const tenon_team_shape&);
//     T(Host, Team);
//     bool start(Call);                   // true when complete
//     bool test();
//     void cancel();                      // optional
//     bool wait();                        // optional
//     static int priority_for(Host, const tenon_team_shape&, std::uint32_t operation,
//                             std::size_t size) noexcept;  // optional
#pragma once

#include <tenon/mca/coll.h>
#include <tenon/mca/copy.h>
#include <tenon/mca/team.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::mca {

/// A view of a tenon_coll_call.
class Call {
public:
    Call() = default;
    explicit Call(const tenon_coll_call* call) noexcept : call_(call) {}

    const tenon_coll_call* operator->() const noexcept { return call_; }
    const tenon_coll_call& operator*() const noexcept { return *call_; }

    /// `count` consecutive blocks of the input or the output, starting with block `first`.
    [[nodiscard]] std::span<const std::byte> input(int first = 0, int count = 1) const noexcept {
        return blocks(static_cast<const std::byte*>(call_->input), call_->input_offsets, first, count);
    }
    [[nodiscard]] std::span<std::byte> output(int first = 0, int count = 1) const noexcept {
        return blocks(static_cast<std::byte*>(call_->output), call_->output_offsets, first, count);
    }

    /// The input that `rank` gives to a gather, an allgather or an allgatherv. `rank` must be the caller's own.
    [[nodiscard]] std::span<const std::byte> contribution(int rank) const noexcept {
        return {static_cast<const std::byte*>(call_->input),
                call_->output_offsets == nullptr ? call_->size : output(rank).size()};
    }

    void combine(std::span<std::byte> result, const std::byte* left, const std::byte* right) const {
        if (!result.empty()) check(call_->combine(call_->reducer, result.data(), left, right, result.size()));
    }

private:
    template <class Byte>
    std::span<Byte> blocks(Byte* buffer, const std::size_t* offsets, int first, int count) const noexcept {
        const auto begin = static_cast<std::size_t>(first);
        const std::size_t end = begin + static_cast<std::size_t>(count);
        if (offsets != nullptr) return {buffer + offsets[begin], offsets[end] - offsets[begin]};
        return {buffer + begin * call_->size, (end - begin) * call_->size};
    }

    const tenon_coll_call* call_ = nullptr;
};

/// Fills `target` from `source`. It does nothing if they are the same address, as in a call that is in place.
inline void copy(std::span<std::byte> target, const std::byte* source) noexcept {
    if (target.data() != source) tenon_copy(target.data(), source, target.size());
}

namespace detail {

template <class T>
constexpr tenon_coll_table make_coll_table() {
    tenon_coll_table table{};
    table.header = TENON_COLL_HEADER;
    add_team_entries<T>(table);
    table.start = [](void* self, const tenon_coll_call* call) {
        return Instance<T>::call(self, [&](T& coll) { return done_or_pending(coll.start(Call(call))); });
    };
    if constexpr (requires { &T::priority_for; }) {
        table.priority_for = [](const tenon_host* host, const tenon_team_shape* shape, std::uint32_t operation,
                                std::size_t size) noexcept -> std::int32_t {
            return T::priority_for(Host(host), *shape, operation, size);
        };
    }
    return table;
}

}  // namespace detail

template <class T>
inline constexpr tenon_coll_table coll_table = detail::make_coll_table<T>();

template <class T>
constexpr tenon_component coll(const Identity& identity) {
    return detail::describe<T>("coll", identity, coll_table<T>.header);
}

}  // namespace tenon::mca
