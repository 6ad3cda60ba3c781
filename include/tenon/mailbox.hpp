#pragma once

#include <tenon/codec.hpp>
#include <tenon/detail/lane.hpp>
#include <tenon/detail/message_sink.hpp>
#include <tenon/detail/ranges.hpp>
#include <tenon/export.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace tenon {
namespace base {
class MailboxOwner;
}

struct MailboxOptions {
    /// The handler may run on any thread that waits or polls, though still on one at a time.
    bool any_thread = false;
};

namespace detail {

/// The untyped half of Mailbox<T>.
class TENON_API MailboxHandle {
public:
    /// The aggregation buffers, one for each rank, of the thread that made the mailbox. That thread's sends are inline.
    struct View {
        Lane* lanes = nullptr;
        const void* thread = nullptr;
        unsigned ranks = 0;
    };

    MailboxHandle() = default;
    MailboxHandle(const View& view, std::shared_ptr<base::MailboxOwner> owner) noexcept
        : view_(view), owner_(std::move(owner)) {}
    MailboxHandle(MailboxHandle&& other) noexcept
        : view_(std::exchange(other.view_, {})), owner_(std::move(other.owner_)) {}
    MailboxHandle& operator=(MailboxHandle other) noexcept {
        std::swap(view_, other.view_);
        owner_.swap(other.owner_);
        return *this;
    }
    ~MailboxHandle() = default;

    [[nodiscard]] bool try_append(int rank, std::span<const std::byte> message, bool has_length) const noexcept {
        return static_cast<unsigned>(rank) < view_.ranks && view_.thread == __builtin_thread_pointer() &&
               view_.lanes[static_cast<unsigned>(rank)].try_append(message, has_length);
    }

    void send(int rank, std::span<const std::byte> message) const;
    void drain() const;

private:
    View view_;
    std::shared_ptr<base::MailboxOwner> owner_;
};

}  // namespace detail

/// Messages of one type among a team's ranks. Team::mailbox makes one, with its handler. T is trivially copyable; or a
/// string, string_view, vector or span of trivially copyable elements, of any length; or any type that has a Codec. The
/// span or string_view that a handler gets is valid until it returns.
///
/// The handler runs on the thread that made the mailbox, inside a call that waits or polls, or a send that finds no
/// room. The handler's own sends never block, and any blocking call in it throws UsageError. If the handler throws, the
/// other messages are still handled, and the exception comes out of that thread's next send, poll, wait_until or
/// collective.
///
/// A Mailbox can be moved, but not copied. The destructor never waits for a peer. Messages that arrive after it are
/// dropped with a warning, so `drain` first.
template <detail::Message T>
class Mailbox {
public:
    /// Empty, until another is moved into it.
    Mailbox() = default;
    explicit Mailbox(detail::MailboxHandle handle) noexcept : handle_(std::move(handle)) {}

    /// Returns when the message may be reused, which takes a while if the receiver is far behind. One thread's messages
    /// to one rank arrive in order. An isolated message is sent at once. Messages in a stream are aggregated, and sent
    /// within a millisecond.
    void send(int rank, const T& message) const {
        if constexpr (detail::is_encoded<T>) {
            Writer writer;
            writer.write(message);
            send_bytes(rank, writer.bytes());
        } else if constexpr (detail::is_sequence<T> || detail::is_view<T>) {
            send_bytes(rank, std::as_bytes(std::span(message)));
        } else if (!handle_.try_append(rank, std::as_bytes(std::span(&message, 1)), false)) [[unlikely]] {
            send_unbatched(rank, message);
        }
    }

    /// For a mailbox of vectors or strings: sends the elements of a span, or of any other buffer, as one message.
    template <detail::Buffer Elements>
        requires(detail::is_sequence<T> && !std::is_convertible_v<const Elements&, const T&> &&
                 std::is_same_v<std::remove_const_t<detail::ElementOf<Elements>>, typename T::value_type>)
    void send(int rank, const Elements& elements) const {
        send_bytes(rank, std::as_bytes(std::span(elements)));
    }

    /// Collective. Returns when every message sent before it, on any rank and thread, has been handled, and so have
    /// those that their handlers sent. What a rank sends after its `drain` is not handled inside that same `drain` on a
    /// slower rank.
    void drain() const { handle_.drain(); }

private:
    // A small message is passed by value to the slow path, so that the fast path can keep it in registers.
    static constexpr bool is_small =
        std::is_trivially_copy_constructible_v<T> && std::is_convertible_v<const T&, T> && sizeof(T) <= 16;
    void send_unbatched(int rank, std::conditional_t<is_small, T, const T&> message) const {
        handle_.send(rank, std::as_bytes(std::span(&message, 1)));
    }

    void send_bytes(int rank, std::span<const std::byte> message) const {
        if (!handle_.try_append(rank, message, true)) [[unlikely]]
            handle_.send(rank, message);
    }

    detail::MailboxHandle handle_;
};

}  // namespace tenon
