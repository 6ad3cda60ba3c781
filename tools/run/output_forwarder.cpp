#include "tools/run/output_forwarder.hpp"

#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"

#include <tenon/error.hpp>

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace tenon::tools {
namespace {

// A longer line is forwarded in pieces, so that output without line breaks cannot fill memory.
constexpr std::size_t longest_line = std::size_t{1} << 20;

// The smallest write that stdio and similar libraries make when their buffer is full. It is also the unit in which a
// pipe's reader frees space.
constexpr std::size_t buffer_size = 4096;

utils::FileDescriptor make_event() {
    utils::FileDescriptor event(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!event) throw Error("cannot make an eventfd: " + utils::errno_text());
    return event;
}

}  // namespace

OutputForwarder::OutputForwarder(int target, LineStyle style, Hooks hooks)
    : target_(target),
      is_terminal_(::isatty(target) != 0),
      style_(style),
      hooks_(std::move(hooks)),
      stop_recording_(make_event()),
      wakeup_(make_event()) {}

OutputStream& OutputForwarder::add(Origin origin, utils::FileDescriptor source, const std::string& copy) {
    return streams_.emplace_back(origin, std::move(source), copy);
}

void OutputForwarder::start() {
    if (std::ranges::any_of(streams_, [](const OutputStream& stream) { return stream.source_to_record() >= 0; }))
        recorder_ = utils::quiet_thread("tenon-record", [this] { record(); });
    forwarder_ = utils::quiet_thread("tenon-output", [this] { forward(); });
}

std::string OutputForwarder::end_streams() {
    if (!have_streams_ended_) {
        ::eventfd_write(stop_recording_.get(), 1);
        if (recorder_.joinable()) recorder_.join();
        for (OutputStream& stream : streams_) stream.end();
        have_streams_ended_ = true;
        ::eventfd_write(wakeup_.get(), 1);
    }
    for (const OutputStream& stream : streams_) {
        if (std::string error = stream.error(); !error.empty()) return error;
    }
    return "";
}

std::string OutputForwarder::finish() {
    end_streams();
    if (forwarder_.joinable()) forwarder_.join();
    return error_.empty() ? end_streams() : error_;
}

void OutputForwarder::record() {
    std::vector<pollfd> watched(streams_.size() + 1, {stop_recording_.get(), POLLIN, 0});
    while (watched.back().revents == 0) {
        for (std::size_t i = 0; i < streams_.size(); ++i) watched[i] = {streams_[i].source_to_record(), POLLIN, 0};
        ::poll(watched.data(), watched.size(), -1);
        for (std::size_t i = 0; i < streams_.size(); ++i) {
            const bool is_unread = has_lost_reader_;
            if (watched[i].revents != 0 && streams_[i].record() && is_unread) signal_broken_pipe(streams_[i]);
        }
        ::eventfd_write(wakeup_.get(), 1);
    }
}

void OutputForwarder::forward() {
    using namespace std::chrono_literals;
    std::vector<Tail> tails(streams_.size());
    std::vector<pollfd> watched(streams_.size() + 1, {wakeup_.get(), POLLIN, 0});
    while (!has_lost_reader_) {
        eventfd_t wakeup = 0;
        ::eventfd_read(wakeup_.get(), &wakeup);
        const bool is_over = have_streams_ended_;
        const Clock::time_point now = Clock::now();
        Clock::time_point next_check = now + 1h;
        bool is_idle = true;
        for (std::size_t i = 0; i < streams_.size(); ++i) {
            watched[i] = {streams_[i].source_to_take(), POLLIN, 0};
            const bool is_ready = streams_[i].has_backlog() || (!tails[i].text.empty() && streams_[i].is_exhausted());
            is_idle = is_idle && !is_ready;
            next_check = std::min(next_check, is_ready ? now : std::max(now, tails[i].due));
        }
        if (is_over && is_idle) return;
        ::poll(watched.data(), watched.size(),
               static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(next_check - now).count()));
        for (std::size_t i = 0; i < streams_.size(); ++i) {
            if (watched[i].revents != 0 || streams_[i].has_backlog()) {
                forward_some(streams_[i], tails[i]);
            } else if (!tails[i].text.empty() && (tails[i].due <= now || streams_[i].is_exhausted())) {
                pass_on(streams_[i].origin(), std::exchange(tails[i], {}).text);
            }
        }
    }
    discard();
}

// Runs after the reader has gone. The ranks get SIGPIPE when they write again, as they would in a shell pipeline. A
// stream that has a file stays open, because closing it would lose the bytes still in its pipe.
void OutputForwarder::discard() {
    for (OutputStream& stream : streams_) stream.abandon();
    std::vector<pollfd> watched(streams_.size() + 1, {wakeup_.get(), POLLIN, 0});
    for (eventfd_t wakeup = 0; !have_streams_ended_; ::eventfd_read(wakeup_.get(), &wakeup)) {
        for (std::size_t i = 0; i < streams_.size(); ++i) watched[i] = {streams_[i].source_to_take(), POLLIN, 0};
        ::poll(watched.data(), watched.size(), -1);
        for (std::size_t i = 0; i < streams_.size(); ++i) {
            if (watched[i].revents != 0 && !streams_[i].take().empty()) signal_broken_pipe(streams_[i]);
        }
    }
}

// Sends SIGPIPE to a rank that writes after the reader has gone. The second time, the stream is closed too: a rank that
// ignores the signal, as Python does, needs its write to fail.
void OutputForwarder::signal_broken_pipe(OutputStream& stream) const {
    hooks_.on_unread(stream.origin().rank);
    if (!stream.release()) stream.end();
}

void OutputForwarder::forward_some(OutputStream& stream, Tail& tail) {
    const std::string fresh = stream.take();
    const std::size_t last_end = fresh.rfind('\n');
    const bool ends_line = last_end != std::string::npos;
    tail.text += fresh;
    tail.burst += fresh.size();
    if (!fresh.empty()) tail.last_piece = fresh.size();
    if (ends_line || tail.text.size() > longest_line || open_line_ == stream.origin()) {
        const std::size_t passed = tail.text.size() - (ends_line ? fresh.size() - last_end - 1 : 0);
        pass_on(stream.origin(), std::string_view(tail.text).substr(0, passed));
        tail.text.erase(0, passed);
        tail.due = Clock::time_point::max();
    }
    if (tail.text.empty()) tail.burst = 0;
    if (!tail.text.empty() && tail.due == Clock::time_point::max()) tail.due = due_time_of(tail);
}

// An unfinished line may be a prompt, or the first part of a line that another rank's output should not cut in two. The
// latter is likely if it ends a long burst, and all but certain if the burst has the size of a full buffer: stdio
// writes multiples of 4 KiB, and iostreams and Python about 8 KiB at a time.
OutputForwarder::Clock::time_point OutputForwarder::due_time_of(const Tail& tail) const {
    using namespace std::chrono_literals;
    if (is_terminal_) return Clock::now() + 100ms;
    const bool has_other_ranks = streams_.back().origin().rank > 0;
    if (tail.burst < buffer_size || !has_other_ranks) return Clock::now() + 500ms;
    const bool is_about_two_buffers = std::abs(static_cast<long>(tail.last_piece - 2 * buffer_size)) < 512;
    return tail.burst % buffer_size == 0 || is_about_two_buffers ? Clock::time_point::max() : Clock::now() + 10s;
}

void OutputForwarder::pass_on(Origin origin, std::string_view text) {
    if (text.empty()) return;
    hooks_.tap(origin, text);
    const bool continues = open_line_ == origin || (open_line_ && style_.is_plain() && open_line_->rank == origin.rank);
    if (open_line_ && !continues) write("\n");
    if (style_.is_plain()) {
        write(text);
    } else {
        write(style_.format(text, origin, continues, std::chrono::system_clock::now()));
    }
    open_line_ = style_.xml || text.ends_with('\n') ? std::nullopt : std::optional(origin);
}

void OutputForwarder::write(std::string_view text) {
    for (std::size_t done = 0; done < text.size() && !has_lost_reader_; done += buffer_size) {
        const std::string_view piece = text.substr(done, buffer_size);
        if (utils::write_all(target_, piece)) {
            bytes_written_ += piece.size();
        } else {
            if (errno != EPIPE) error_ = utils::errno_text();
            has_lost_reader_ = true;
        }
    }
}

}  // namespace tenon::tools
