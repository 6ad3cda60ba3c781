#pragma once

#include <tenon/collectives.hpp>
#include <tenon/export.hpp>
#include <tenon/mailbox.hpp>
#include <tenon/procedure.hpp>
#include <tenon/symmetric.hpp>

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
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
        if constexpr (detail::is_sequence<T>) {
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

private:
    friend class base::StagingGroup;
    friend class detail::ShmemBackend;

    [[nodiscard]] detail::ProcedureHandle open_procedure(std::unique_ptr<detail::ProcedureBody> body,
                                                         const std::type_info& signature,
                                                         const ProcedureOptions& options) const;
    [[nodiscard]] detail::Region allocate_region(std::size_t count, detail::ElementType element,
                                                 std::size_t alignment) const;
    [[nodiscard]] detail::MailboxHandle open_mailbox(std::unique_ptr<detail::MessageSink> sink,
                                                     detail::ElementType element, bool is_sequence,
                                                     const MailboxOptions& options) const;
};

}  // namespace tenon
