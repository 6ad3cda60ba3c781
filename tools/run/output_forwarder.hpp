#pragma once

#include "tools/run/pipe.hpp"

#include <string>
#include <thread>
#include <vector>

namespace tenon::tools {

/// Copies what the ranks write to one of the launcher's own streams, in whole lines. It has a thread of its own, so
/// that a slow reader holds up the ranks that write, and never the handling of signals and failures.
class OutputForwarder {
public:
    explicit OutputForwarder(int target) : target_(target) {}
    OutputForwarder(const OutputForwarder&) = delete;
    OutputForwarder& operator=(const OutputForwarder&) = delete;
    ~OutputForwarder() { finish(); }

    /// Before `start`. Returns the end for a rank to write to.
    utils::FileDescriptor add();
    void start();

    /// Forwards what has been written so far, and stops. Returns why any was lost, or nothing.
    std::string finish();

private:
    struct Stream {
        utils::FileDescriptor source;
        std::string unfinished_line = {};
    };

    void run();
    std::size_t forward_some(Stream& stream);
    void write(std::string_view text);

    int target_;
    std::vector<Stream> streams_;
    Pipe stop_;
    std::string error_;
    std::thread thread_;
};

}  // namespace tenon::tools
