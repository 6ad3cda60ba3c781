#pragma once

#include "tools/run/pipe.hpp"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tenon::tools {

/// Writes the data that PMIx tools push to the ranks' standard input. It has its own thread, tenon-input, because a
/// write waits if the rank is not reading.
class InputFeeder {
public:
    struct Push {
        std::vector<int> ranks;
        std::string bytes;
        bool closes;
        std::function<void(bool was_taken)> done;
    };

    InputFeeder() = default;
    InputFeeder(const InputFeeder&) = delete;
    InputFeeder& operator=(const InputFeeder&) = delete;
    ~InputFeeder() { stop(); }

    /// Makes the next rank's pipe, and returns its read end. Call it once for each rank, before `start`.
    utils::FileDescriptor add();
    void start();
    void stop();

    /// Queues data, from any thread. `done` is called on the feeder's thread. Returns false, and never calls `done`, if
    /// that thread is not running or 16 MiB are queued already.
    bool push(Push push);

private:
    void run();
    [[nodiscard]] bool write(int pipe, std::string_view bytes) const;

    std::vector<utils::FileDescriptor> pipes_;
    Pipe stop_;
    /// Guards `queue_`, `waiting_bytes_` and `is_running_`. No other lock is taken under it, and it is released for
    /// writing and for `done`.
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Push> queue_;
    std::size_t waiting_bytes_ = 0;
    bool is_running_ = false;
    std::thread thread_;
};

}  // namespace tenon::tools
