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

/// Copies what the ranks write to one of the launcher's own streams, in whole lines. It has a thread of its own, so
/// that a slow reader never holds up the handling of signals and failures, and a second one to record files.
class OutputForwarder {
public:
    struct Hooks {
        /// It sees the same pieces, undressed, on the forwarding thread.
        std::function<void(Origin, std::string_view)> tap;

        /// On either thread: that rank has written to a stream with a file after the reader has left.
        std::function<void(int rank)> on_unread;
    };

    OutputForwarder(int target, LineStyle style, Hooks hooks);
    OutputForwarder(const OutputForwarder&) = delete;
    OutputForwarder& operator=(const OutputForwarder&) = delete;
    ~OutputForwarder() { finish(); }

    /// Before `start`. The file `copy`, if it is named, gets every byte too.
    OutputStream& add(Origin origin, utils::FileDescriptor source, const std::string& copy = "");
    void start();

    /// Reads the last of the ranks' output, and completes the files. It does not wait for the reader. Returns why a
    /// file lacks bytes, or nothing.
    std::string end_streams();

    /// Ends the streams, and forwards the rest. Returns why any output was lost, or nothing.
    std::string finish();

    [[nodiscard]] bool has_lost_reader() const { return has_lost_reader_; }

    /// From any thread. It grows while the reader reads.
    [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }

    /// After `finish`: whether the last line has no end.
    [[nodiscard]] bool is_inside_line() const { return open_line_.has_value(); }

private:
    using Clock = std::chrono::steady_clock;

    /// The end of a stream that is held back, because its line is not complete.
    struct Tail {
        std::string text;
        std::size_t burst = 0;                             ///< bytes taken since nothing was last held back
        std::size_t last_piece = 0;                        ///< of those, in the last read
        Clock::time_point due = Clock::time_point::max();  ///< when it is passed on as it is
    };

    void record();
    void forward();
    void discard();
    void turn_away(OutputStream& stream) const;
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
    std::atomic<bool> has_lost_reader_ = false;
    std::atomic<bool> have_streams_ended_ = false;
    std::atomic<std::uint64_t> bytes_written_ = 0;
    utils::FileDescriptor stop_recording_;  // an eventfd
    utils::FileDescriptor news_;            // an eventfd, for a backlog or the end
    std::string error_;
    std::thread recorder_;
    std::thread forwarder_;
};

}  // namespace tenon::tools
