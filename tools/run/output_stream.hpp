#pragma once

#include "tools/run/line_style.hpp"
#include "utils/file_descriptor.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

namespace tenon::tools {

/// The launcher's end of one rank's standard output or error, and its file in --output-dir, if there is one.
///
///     rank -> source ----------------------> take     without a regular file
///     rank -> source -> record -> file ----> take     with one
///
/// So the file never waits for the reader of the launcher's output, and the backlog stays in the file, not in memory.
/// One thread calls `record`, and another calls `take`.
class OutputStream {
public:
    /// `source` must be non-blocking. Throws UsageError if `file_name` is given and cannot be written.
    OutputStream(Origin origin, utils::FileDescriptor source, std::string file_name);

    [[nodiscard]] Origin origin() const { return origin_; }
    [[nodiscard]] int file() const { return file_.get(); }

    /// The descriptors to poll before `record` and before `take`. Each is -1 if that call does not read the source.
    [[nodiscard]] int source_to_record() const { return is_recorded_ ? open_source_.load() : -1; }
    [[nodiscard]] int source_to_take() const { return is_recorded_ ? -1 : open_source_.load(); }

    /// Moves some bytes from the source to the file. Returns whether there were any.
    bool record();

    /// Reads what the source holds, and closes it without waiting for its end, since a rank's child may live on and
    /// keep it open. Those bytes are in the file when this returns.
    void end();

    /// Returns the next bytes to forward, or an empty string if none are available. It does not wait.
    std::string take();

    /// Whether `take` has bytes that have left the source already, so that polling the source would not show them.
    [[nodiscard]] bool has_backlog() const { return backlog_ > 0; }
    [[nodiscard]] bool is_exhausted() const;

    /// Declares that the output has no reader. Without a file, the source is closed, so the rank's next write fails.
    void abandon();

    /// Records that another process, the Watchdog, has the source open too. `let_go` asks it to close its copy.
    void share_source(std::function<void()> let_go) { let_go_ = std::move(let_go); }

    /// Calls `let_go`, so that after `end` no process has the source open. Returns false if it was called before.
    bool release();

    /// Returns an error message if the file is incomplete, or else an empty string.
    [[nodiscard]] std::string error() const;

private:
    std::string read_and_copy();
    bool add_to_backlog();
    void close_source();
    void note_error(const std::string& why);

    Origin origin_;
    std::string file_name_;
    utils::FileDescriptor file_;

    // Guards reading the source, and all members below. The atomics are written under it, and may be read without it.
    // No other lock is taken under it. It is held for file I/O and for `let_go`, but never while waiting for a rank or
    // for the reader.
    mutable std::mutex mutex_;
    utils::FileDescriptor source_;
    std::atomic<int> open_source_;
    std::atomic<bool> is_recorded_ = false;   // false if the file is a device, or after an error
    std::atomic<std::uint64_t> backlog_ = 0;  // the file's bytes from `taken_` on, plus `unrecorded_`
    std::uint64_t taken_ = 0;
    std::string unrecorded_;
    std::string error_;
    std::function<void()> let_go_;
    bool is_released_ = false;
};

}  // namespace tenon::tools
