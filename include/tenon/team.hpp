#pragma once

#include <tenon/collectives.hpp>
#include <tenon/detail/message_buffer.hpp>
#include <tenon/export.hpp>
#include <tenon/mailbox.hpp>
#include <tenon/procedure.hpp>
#include <tenon/status.hpp>
#include <tenon/symmetric.hpp>

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

namespace tenon {
namespace base {
class StagingGroup;
}
namespace detail {
class ShmemBackend;
}

/// A set of ranks, with its own barrier, collectives (see collectives.hpp), symmetric arrays, mailboxes and procedures.
/// Unless a call says otherwise it is collective: every rank of the team makes it, in the same order as the others.
///
/// This is a handle: copies stand for the same team. The destructor never waits. A team's resources are freed once
/// every rank has destroyed its handles to the team and to everything created from it.
class TENON_API Team : public Collectives {
public:
    /// An empty team, as a rank gets that is left out of a new team. It converts to false, has no ranks, and its other
    /// calls throw.
    Team() = default;
    explicit Team(std::shared_ptr<base::TeamHold> hold) noexcept : Collectives(std::move(hold)) {}

    /// Ranks that give the same `color` form a team, in the order of their keys, and then of their ranks here. A
    /// negative color joins none.
    [[nodiscard]] Team split(int color, int key = 0) const;

    /// The `count` ranks first, first + stride and so on, in that order. All give the same arguments.
    [[nodiscard]] Team strided_subset(int first, int count, int stride) const;

    /// A team of the listed ranks, in that order. All ranks give the same list.
    [[nodiscard]] Team subset(const std::vector<int>& ranks) const;

    /// The ranks that can share memory with this one.
    [[nodiscard]] Team split_by_node() const;

    /// The ranks that really see the same directory as this one, under whatever path each rank gives. The directory is
    /// created if it is missing, and must be writable: otherwise all throw StagingFailed.
    [[nodiscard]] Team split_by_directory(const std::filesystem::path& directory) const;

    /// The lowest rank of each node.
    [[nodiscard]] Team node_leaders() const;

    /// Not collective. Translates this team's `rank` to a rank of `other`. Returns nothing if that rank is not in
    /// `other`.
    [[nodiscard]] std::optional<int> translate(int rank, const Team& other) const;

    /// Not collective. The components in use for "barrier", "coll" or "pacer", comma-separated.
    [[nodiscard]] std::string selected(std::string_view framework) const;

    /// Allocates a symmetric array of `count` zeroed elements on each rank. If any rank lacks the memory, all throw
    /// OutOfMemory.
    template <class T>
    [[nodiscard]] Symmetric<T> allocate(std::size_t count) const {
        static_assert(alignof(T) <= 4096, "symmetric memory is aligned to at most a page");
        return Symmetric<T>(allocate_region(count, detail::ElementType::of<T>(), alignof(T)));
    }

    /// Creates a mailbox. `handler(int from, T message)` is called for each message; it may also take a reference.
    template <detail::Message T, class Handler>
        requires std::invocable<Handler&, int, T&&> || std::invocable<Handler&, int, T&>
    [[nodiscard]] Mailbox<T> mailbox(Handler handler, const MailboxOptions& options = {}) const {
        if constexpr (detail::is_view<T>) {
            using Element = typename T::value_type;
            auto viewing = [handler = std::move(handler)](int from, std::vector<Element>& elements) mutable {
                T view(elements.data(), elements.size());
                detail::call_handler(handler, from, view);
            };
            return Mailbox<T>(
                open_sequence_mailbox<Element>(std::move(viewing), detail::ElementType::of<Element>(), options));
        } else if constexpr (detail::is_encoded<T>) {
            auto decoding = [handler = std::move(handler)](int from, const std::vector<std::byte>& bytes) mutable {
                Reader reader(bytes);
                T message = reader.read<T>();
                reader.require_end();
                detail::call_handler(handler, from, message);
            };
            return Mailbox<T>(
                open_sequence_mailbox<std::byte>(std::move(decoding), detail::ElementType::of<T>(), options));
        } else if constexpr (detail::is_sequence<T>) {
            return Mailbox<T>(open_mailbox(std::make_unique<detail::SequenceSink<T, Handler>>(std::move(handler)),
                                           detail::ElementType::of<typename T::value_type>(), true, options));
        } else {
            return Mailbox<T>(open_mailbox(std::make_unique<detail::ValueSink<T, Handler>>(std::move(handler)),
                                           detail::ElementType::of<T>(), false, options));
        }
    }

    /// Creates a remote procedure, as in `team.procedure<int(std::string)>(function)`. The ranks give the same
    /// signature, and each its own function.
    template <class Signature, class Function>
    [[nodiscard]] Procedure<Signature> procedure(Function function, const ProcedureOptions& options = {}) const {
        using Made = Procedure<Signature>;
        return Made(open_procedure(std::make_unique<typename Made::template Body<Function>>(std::move(function)),
                                   typeid(typename Made::Plain), options));
    }

    // Send and receive. These calls are not collective, and any thread may make them.
    //
    // A buffer is a span, vector, array or string, in any memory. A tag is not negative. A receive gets the oldest
    // message of this team that has its rank and tag, so messages from one rank to another do not overtake. A call that
    // waits runs handlers and tasks meanwhile.

    /// Returns when `data` may be reused. A large message waits for its receive, and a small one if the receiver is far
    /// behind.
    template <detail::Buffer Data>
    void send(int rank, Data&& data, int tag = 0) const {
        send_buffer({rank, data, tag});
    }
    template <detail::Scalar T>
    void send(int rank, const T& value, int tag = 0) const {
        send(rank, std::span(&value, 1), tag);
    }

    /// Waits for a message, and stores it at the start of `data`. `rank` may be `any_rank`, and `tag` may be `any_tag`.
    /// If the message is longer than `data`, or has another element type, it is dropped and this throws UsageError.
    template <detail::WritableBuffer Data>
    Status receive(int rank, Data&& data, int tag = 0) const {
        return receive_buffer({rank, data, tag});
    }
    template <detail::Scalar T>
        requires(!std::is_const_v<T>)
    Status receive(int rank, T& value, int tag = 0) const {
        return receive(rank, std::span(&value, 1), tag);
    }

    /// These start the call and return at once. The buffer must stay valid and untouched until the future is ready. The
    /// call continues if the future is dropped.
    template <detail::Lasting Data>
    Future<void> send_async(int rank, Data&& data, int tag = 0) const {
        return start_send({rank, data, tag});
    }
    template <detail::LastingOutput Data>
    Future<Status> receive_async(int rank, Data&& data, int tag = 0) const {
        return start_receive({rank, data, tag});
    }

    /// Sends and receives at once, so that a ring or a pair of ranks cannot deadlock. The buffers must not overlap.
    template <detail::Buffer Output, detail::WritableBuffer Input>
    Status send_receive(int destination, Output&& sent, int send_tag, int source, Input&& received,
                        int receive_tag) const {
        return exchange_buffers({destination, sent, send_tag}, {source, received, receive_tag});
    }

    /// Waits for the message that a receive would get, and describes it without receiving it. Another thread's receive
    /// may take that message first.
    [[nodiscard]] Status probe(int rank, int tag = 0) const;

    /// As `probe`, but it returns nothing if there is no such message yet.
    [[nodiscard]] std::optional<Status> try_probe(int rank, int tag = 0) const;

private:
    friend class base::StagingGroup;
    friend class detail::Binding;
    friend class detail::ShmemBackend;

    void send_buffer(const detail::MessageBuffer& message) const;
    [[nodiscard]] Status receive_buffer(const detail::MessageBuffer& message) const;
    [[nodiscard]] Future<void> start_send(const detail::MessageBuffer& message) const;
    [[nodiscard]] Future<Status> start_receive(const detail::MessageBuffer& message) const;
    [[nodiscard]] Status exchange_buffers(const detail::MessageBuffer& sent,
                                          const detail::MessageBuffer& received) const;

    [[nodiscard]] detail::ProcedureHandle open_procedure(std::unique_ptr<detail::ProcedureBody> body,
                                                         const std::type_info& signature,
                                                         const ProcedureOptions& options) const;
    [[nodiscard]] detail::Region allocate_region(std::size_t count, detail::ElementType element,
                                                 std::size_t alignment) const;
    [[nodiscard]] detail::MailboxHandle open_mailbox(std::unique_ptr<detail::MessageSink> sink,
                                                     detail::ElementType element, bool is_sequence,
                                                     const MailboxOptions& options) const;

    template <class Element, class Handler>
    [[nodiscard]] detail::MailboxHandle open_sequence_mailbox(Handler handler, detail::ElementType element,
                                                              const MailboxOptions& options) const {
        return open_mailbox(std::make_unique<detail::SequenceSink<std::vector<Element>, Handler>>(std::move(handler)),
                            element, true, options);
    }
};

}  // namespace tenon
