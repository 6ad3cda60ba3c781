#pragma once

#include "base/p2p/completion.hpp"
#include "base/p2p/get_window.hpp"

#include <tenon/error.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <span>
#include <utility>

namespace tenon::base {

/// Fills the receive buffer of a rendezvous from the sender's memory, with the transport's gets.
class RndvGet {
public:
    struct Source {
        const framework::Transport& transport;
        const framework::Transport::Remote& remote;
        std::uint64_t offset;
    };

    /// `attached` is null, or owns `source.remote`.
    RndvGet(const Source& source, std::unique_ptr<framework::Transport::Remote> attached, std::span<std::byte> target)
        : source_(source), attached_(std::move(attached)), rest_(target) {}

    /// Starts and tests gets. Returns TENON_PENDING while any is unfinished or still to be started. Then it returns
    /// TENON_OK, or TENON_DECLINED if the buffer could not be filled. A null `window` limits nothing.
    tenon_status test(Engine& engine, GetWindow* window) {
        gets_.remove_if([&](Get& get) { return has_ended(get, window); });
        while (!is_stopped_ && !rest_.empty() && (window == nullptr || window->admit())) {
            const std::size_t size = window == nullptr ? rest_.size() : std::min(window->piece(), rest_.size());
            gets_.emplace_back(engine, source_.offset, rest_.first(size),
                               window == nullptr ? Clock::time_point() : Clock::now());
            source_.offset += size;
            rest_ = rest_.subspan(size);
            if (has_ended(gets_.back(), window)) gets_.pop_back();
        }
        if (!gets_.empty()) return TENON_PENDING;
        return is_stopped_ ? TENON_DECLINED : rest_.empty() ? TENON_OK : TENON_PENDING;
    }

    /// Starts no more gets. `test` still waits for those that the transport has taken.
    void stop() { is_stopped_ = true; }

    /// Null unless a get has failed, as opposed to being declined.
    [[nodiscard]] const std::exception_ptr& error() const { return error_; }

private:
    using Clock = std::chrono::steady_clock;

    struct Get {
        Get(Engine& engine, std::uint64_t its_offset, std::span<std::byte> its_target, Clock::time_point now)
            : completion(engine), offset(its_offset), target(its_target), start(now) {}

        Completion completion;
        std::uint64_t offset;
        std::span<std::byte> target;
        Clock::time_point start;
    };

    bool has_ended(Get& get, GetWindow* window) {
        const tenon_status status = get.completion.test([&](tenon_completion* done) -> tenon_status {
            return is_stopped_ ? TENON_DECLINED : source_.remote.get(get.offset, get.target, done);
        });
        if (status == TENON_PENDING) return false;
        if (window != nullptr)
            status == TENON_OK ? window->note_end(get.target.size(), Clock::now() - get.start) : window->note_failure();
        is_stopped_ |= status != TENON_OK;
        try {
            std::ignore = source_.transport.component().ok_unless(TENON_DECLINED, status, "get");
        } catch (const Error&) {
            error_ = std::current_exception();
        }
        return true;
    }

    Source source_;
    std::unique_ptr<framework::Transport::Remote> attached_;
    std::span<std::byte> rest_;
    bool is_stopped_ = false;
    std::exception_ptr error_;
    std::list<Get> gets_;
};

}  // namespace tenon::base
