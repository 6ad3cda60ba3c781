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

/// Writes what tools push into the ranks' standard input, on a thread of its own, since a rank may not be reading.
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

    /// For each rank in turn, before `start`. Returns the end for it to read.
    utils::FileDescriptor add();
    void start();
    void stop();

    /// From any thread. Returns false, and never calls `done`, if it does not run or 16 MiB wait already.
    bool push(Push push);

private:
    void run();
    [[nodiscard]] bool write(int pipe, std::string_view bytes) const;

    std::vector<utils::FileDescriptor> pipes_;
    Pipe stop_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Push> queue_;
    std::size_t waiting_bytes_ = 0;
    bool is_running_ = false;
    std::thread thread_;
};

}  // namespace tenon::tools
