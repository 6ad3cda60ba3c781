#pragma once

#include <tenon/detail/ranges.hpp>
#include <tenon/detail/reducer.hpp>
#include <tenon/export.hpp>
#include <tenon/mailbox.hpp>
#include <tenon/reduction.hpp>
#include <tenon/symmetric.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace tenon {
namespace base {
class TeamState;
}

/// A set of ranks. All its calls but `rank` and `size` are collective: every rank makes them, in the same order, from
/// any thread but one at a time. A rank that waits in one runs handlers and tasks meanwhile.
class TENON_API Team {
public:
    Team(std::shared_ptr<base::TeamState> state, int rank, int size) noexcept
        : state_(std::move(state)), rank_(rank), size_(size) {}
    Team(const Team&) = delete;
    Team& operator=(const Team&) = delete;
    ~Team() = default;

    [[nodiscard]] int rank() const noexcept { return rank_; }
    [[nodiscard]] int size() const noexcept { return size_; }

    /// Flushes, then returns once every rank has called it.
    void barrier();

    /// `count` zeroed elements on each rank. If any rank lacks the room, all throw OutOfMemory.
    template <class T>
    [[nodiscard]] Symmetric<T> allocate(std::size_t count) {
        static_assert(alignof(T) <= 4096, "symmetric memory is aligned to at most a page");
        return Symmetric<T>(allocate_region(count, detail::ElementType::of<T>(), alignof(T)));
    }

    /// `handler(int from, T message)` is called for each message; it may also take a reference.
    template <detail::Message T, class Handler>
        requires std::invocable<Handler&, int, T&&> || std::invocable<Handler&, int, T&>
    [[nodiscard]] Mailbox<T> mailbox(Handler handler, const MailboxOptions& options = {}) {
        if constexpr (detail::is_sequence<T>) {
            return Mailbox<T>(open_mailbox(std::make_unique<detail::SequenceSink<T, Handler>>(std::move(handler)),
                                           detail::ElementType::of<typename T::value_type>(), true, options));
        } else {
            return Mailbox<T>(open_mailbox(std::make_unique<detail::ValueSink<T, Handler>>(std::move(handler)),
                                           detail::ElementType::of<T>(), false, options));
        }
    }

    /// Combines one value from each rank. Every rank gets the same bits.
    template <detail::Scalar T, class Operation>
    [[nodiscard]] T allreduce(T value, Operation operation) {
        allreduce(std::span(&value, 1), operation);
        return value;
    }

    /// Element by element, in place. A buffer is a span, vector or array, in any memory.
    template <detail::WritableBuffer Data, class Operation>
    void allreduce(Data&& data, Operation operation) {
        allreduce(data, data, operation);
    }

    /// `input` and `output` have one size, and are the same memory or apart.
    template <detail::Buffer Input, detail::WritableBuffer Output, class Operation>
        requires detail::SameElements<Input, Output>
    void allreduce(Input&& input, Output&& output, Operation operation) {
        allreduce_bytes(std::as_bytes(std::span(input)), std::as_writable_bytes(std::span(output)),
                        detail::Reducer::of<detail::ElementOf<Output>>(operation));
    }

    /// Overwrites `data`, which has one size on all ranks, with that of `root`.
    template <detail::WritableBuffer Data>
    void broadcast(Data&& data, int root) {
        broadcast_bytes(std::as_writable_bytes(std::span(data)), detail::ElementType::of<detail::ElementOf<Data>>(),
                        root);
    }

    template <detail::Scalar T>
    void broadcast(T& value, int root) {
        broadcast(std::span(&value, 1), root);
    }

    /// Both buffers are `size()` equal blocks. Block j of rank i's input becomes block i of rank j's output. They are
    /// the same memory or apart.
    template <detail::Buffer Input, detail::WritableBuffer Output>
        requires detail::SameElements<Input, Output>
    void alltoall(Input&& input, Output&& output) {
        alltoall_bytes(std::as_bytes(std::span(input)), std::as_writable_bytes(std::span(output)),
                       detail::ElementType::of<detail::ElementOf<Output>>());
    }

private:
    detail::Region allocate_region(std::size_t count, detail::ElementType element, std::size_t alignment);
    detail::MailboxHandle open_mailbox(std::unique_ptr<detail::MessageSink> sink, detail::ElementType element,
                                       bool is_sequence, const MailboxOptions& options);
    void allreduce_bytes(std::span<const std::byte> input, std::span<std::byte> output, const detail::Reducer& reducer);
    void broadcast_bytes(std::span<std::byte> data, detail::ElementType element, int root);
    void alltoall_bytes(std::span<const std::byte> input, std::span<std::byte> output, detail::ElementType element);

    std::shared_ptr<base::TeamState> state_;
    int rank_;
    int size_;
};

}  // namespace tenon
