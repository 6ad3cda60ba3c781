#pragma once

#include "utils/file_descriptor.hpp"

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace tenon::base {

/// Appends to a file on a thread of its own. So a file system that does not answer holds up no job, and neither SIGXFSZ
/// nor SIGPIPE reaches one.
class LogWriter {
public:
    /// Runs `open` on that thread, and waits for it. `open` may outlive this object. Throws std::runtime_error if it
    /// throws one, or takes longer than `patience`.
    LogWriter(std::function<utils::FileDescriptor()> open, std::chrono::seconds patience);
    LogWriter(const LogWriter&) = delete;
    LogWriter& operator=(const LogWriter&) = delete;

    /// Waits for what is unwritten, for at most `patience`.
    ~LogWriter();

    /// Never waits. Throws std::runtime_error if an earlier write has failed, or if too much is unwritten.
    void append(const std::string& text);

private:
    struct Shared;

    static void run(Shared& shared, const std::function<utils::FileDescriptor()>& open);
    void stop(std::chrono::seconds patience);

    std::shared_ptr<Shared> shared_;
    std::chrono::seconds patience_;
    std::thread thread_;
};

}  // namespace tenon::base
