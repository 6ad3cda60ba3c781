// At the shutdown, the ranks send their traces to rank 0 through an internal mailbox:
//
//     other rank                           rank 0
//         | -- JSON text, in fragments -->    |   appends each fragment to the file
//         | -- empty message ------------>    |   closes the file once all ranks have sent this
//         | <------------ empty message --    |   the rank may go on with its shutdown
#pragma once

#include "base/mailbox/mailbox_table.hpp"
#include "base/progress/trace.hpp"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

namespace tenon::base {

/// Collects all ranks' traces on rank 0, which writes them in the JSON form of the Trace Event Format.
class TraceFile {
public:
    /// On rank 0, throws SettingError if the file cannot be written.
    TraceFile(const params::Parameter& parameter, std::filesystem::path path, Trace& trace, MailboxTable& mailbox_table,
              Engine& engine, Group world);

    /// When this rank began to trace. Startup passes the earliest start of all ranks to `set_origin`, and the times in
    /// the file count from there.
    [[nodiscard]] std::int64_t start() const { return origin_; }
    void set_origin(std::int64_t origin) { origin_ = origin; }

    /// Collective.
    void write_all();

    /// Does nothing if `write_all` has completed. Otherwise the job has failed, and rank 0 ends the file with its own
    /// events.
    void write_own() noexcept;

private:
    [[nodiscard]] int rank() const { return mailbox_.team_epoch->group.rank(); }
    void on_packet(const std::string& fragment);
    void write(const std::string& fragment);
    void finish();

    template <class Use>
    void for_each_fragment(Use use);

    std::filesystem::path path_;
    Trace& trace_;
    Engine& engine_;
    MailboxState& mailbox_;
    std::int64_t origin_;
    // Guards `file_` and changes of `is_finished_`, since the mailbox's handler may run on another thread. No other
    // lock of Tenon's is taken under it.
    std::mutex mutex_;
    std::ofstream file_;
    bool is_finished_ = false;
    std::atomic<int> end_markers_ = 0;  ///< empty messages received
};

}  // namespace tenon::base
