#pragma once

#include "tools/run/line_style.hpp"
#include "tools/run/pipe.hpp"

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace tenon::tools {

/// Copies what the ranks write to one of the launcher's own streams, in whole lines. It has a thread of its own, so
/// that a slow reader holds up the ranks that write, and never the handling of signals and failures.
class OutputForwarder {
public:
    /// It sees the same pieces, undressed, on that thread.
    using Tap = std::function<void(Origin, std::string_view)>;

    OutputForwarder(int target, LineStyle style, Tap tap) : target_(target), style_(style), tap_(std::move(tap)) {}
    OutputForwarder(const OutputForwarder&) = delete;
    OutputForwarder& operator=(const OutputForwarder&) = delete;
    ~OutputForwarder() { finish(); }

    /// Before `start`. Returns the end for a rank to write to. The file `copy`, if it is named, gets every byte too.
    utils::FileDescriptor add(Origin origin, const std::string& copy = "");
    void start();

    /// Forwards what has been written so far, and stops. Returns why any was lost, or nothing.
    std::string finish();

    [[nodiscard]] bool has_lost_reader() const { return has_lost_reader_; }

    /// After `finish`: whether the last line has no end.
    [[nodiscard]] bool is_inside_line() const { return open_line_.has_value(); }

private:
    struct Stream {
        Origin origin;
        utils::FileDescriptor source;
        utils::FileDescriptor copy;
        std::string copy_name;
        std::string unfinished_line = {};
    };

    void run();
    std::size_t forward_some(Stream& stream);
    void pass_on(Origin origin, std::string_view text);
    void write(std::string_view text);

    int target_;
    LineStyle style_;
    Tap tap_;
    std::vector<Stream> streams_;
    std::optional<Origin> open_line_;  // whose unfinished line was written last
    std::atomic<bool> has_lost_reader_ = false;
    Pipe stop_;
    std::string error_;
    std::thread thread_;
};

}  // namespace tenon::tools
