#pragma once

#include "tools/run/output_stream.hpp"

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <thread>

namespace tenon::tools {

/// Copies what the ranks write to the launcher's standard output or error, in whole lines. The thread tenon-output does
/// that, so that a slow reader never delays the handling of signals and failures. With --output-dir, a second thread,
/// tenon-record, writes the files.
class OutputForwarder {
public:
    struct Hooks {
        /// Gets each piece of output before it is formatted, on the forwarding thread.
        std::function<void(Origin, std::string_view)> tap;

        /// Called on either thread when a rank writes to a stream that has a file, after the reader has gone.
        std::function<void(int rank)> on_unread;
    };

    OutputForwarder(int target, LineStyle style, Hooks hooks);
    OutputForwarder(const OutputForwarder&) = delete;
    OutputForwarder& operator=(const OutputForwarder&) = delete;
    ~OutputForwarder() { finish(); }

    /// Adds a stream. Call it before `start`. If `copy` names a file, that file gets every byte too.
    OutputStream& add(Origin origin, utils::FileDescriptor source, const std::string& copy = "");
    void start();

    /// Reads the last of the ranks' output, and completes the files, without waiting for the reader. Returns an error
    /// message if a file is incomplete, or else an empty string.
    std::string end_streams();

    /// Ends the streams, and waits until the rest is forwarded. Returns an error message if any output was lost, or
    /// else an empty string.
    std::string finish();

    [[nodiscard]] bool has_lost_reader() const { return has_lost_reader_; }

    /// Grows as long as the reader keeps reading. Any thread may call it.
    [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }

    /// Whether the last line written lacks its line break. Call it only after `finish`.
    [[nodiscard]] bool is_inside_line() const { return open_line_.has_value(); }

private:
    using Clock = std::chrono::steady_clock;

    /// The unfinished last line of a stream, which is held back so that lines of different ranks do not mix.
    struct Tail {
        std::string text;
        std::size_t burst = 0;                             ///< bytes taken since nothing was last held back
        std::size_t last_piece = 0;                        ///< the size of the last read
        Clock::time_point due = Clock::time_point::max();  ///< when to forward it even if unfinished
    };

    void record();
    void forward();
    void discard();
    void signal_broken_pipe(OutputStream& stream) const;
    void forward_some(OutputStream& stream, Tail& tail);
    [[nodiscard]] Clock::time_point due_time_of(const Tail& tail) const;
    void pass_on(Origin origin, std::string_view text);
    void write(std::string_view text);

    int target_;
    bool is_terminal_;
    LineStyle style_;
    Hooks hooks_;
    std::deque<OutputStream> streams_;
    std::optional<Origin> open_line_;  // whose unfinished line was written last
    /// The forwarding thread writes `has_lost_reader_` and `bytes_written_`. `end_streams` sets `have_streams_ended_`
    /// after the last read of any source, so the forwarding thread then sees each stream's whole backlog.
    std::atomic<bool> has_lost_reader_ = false;
    std::atomic<bool> have_streams_ended_ = false;
    std::atomic<std::uint64_t> bytes_written_ = 0;
    utils::FileDescriptor stop_recording_;  // an eventfd
    utils::FileDescriptor wakeup_;          // an eventfd that wakes the forwarding thread
    std::string error_;
    std::thread recorder_;
    std::thread forwarder_;
};

}  // namespace tenon::tools
