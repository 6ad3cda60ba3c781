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
///     rank -> source ----------------------> take     with no file
///     rank -> source -> record -> file ----> take     while it is `recorded`
///
/// So a file never waits for the reader of the launcher's output, and no backlog is kept in memory. One thread records
/// and another takes.
class OutputStream {
public:
    /// `source` does not block. Throws UsageError if `file_name` is given and cannot be written.
    OutputStream(Origin origin, utils::FileDescriptor source, std::string file_name);

    [[nodiscard]] Origin origin() const { return origin_; }
    [[nodiscard]] int file() const { return file_.get(); }

    /// What to poll before `record` and before `take`. Each is -1 while that call has nothing to read there.
    [[nodiscard]] int source_to_record() const { return is_recorded_ ? open_source_.load() : -1; }
    [[nodiscard]] int source_to_take() const { return is_recorded_ ? -1 : open_source_.load(); }

    /// Moves some bytes from the source to the file. Returns whether there were any.
    bool record();

    /// Takes what the source holds now for its last bytes, since a rank's child may live on and keep it open. They are
    /// in the file when this returns.
    void end();

    /// The next bytes. It is empty if there are none now.
    std::string take();

    /// Whether `take` has bytes that no poll announces.
    [[nodiscard]] bool has_backlog() const { return backlog_ > 0; }
    [[nodiscard]] bool is_exhausted() const;

    /// Nobody will take any more. Without a file, the rank's next write fails.
    void abandon();

    /// Another process has the source open too, until `let_go` is called.
    void share_source(std::function<void()> let_go) { let_go_ = std::move(let_go); }

    /// Makes that process let go, so that `end` closes the source for good. Returns false if it was called before.
    bool release();

    /// Why the file lacks bytes, or nothing.
    [[nodiscard]] std::string error() const;

private:
    std::string read_and_copy();
    bool add_to_backlog();
    void close_source();
    void note_error(const std::string& why);

    Origin origin_;
    std::string file_name_;
    utils::FileDescriptor file_;

    mutable std::mutex mutex_;  // guards the reading of the source, and all below. It is never held while waiting
    utils::FileDescriptor source_;
    std::atomic<int> open_source_;
    std::atomic<bool> is_recorded_ = false;   // not if the file is a device, or has failed
    std::atomic<std::uint64_t> backlog_ = 0;  // the file's bytes from `taken_` on, and then `unrecorded_`
    std::uint64_t taken_ = 0;
    std::string unrecorded_;
    std::string error_;
    std::function<void()> let_go_;
    bool is_released_ = false;
};

}  // namespace tenon::tools
