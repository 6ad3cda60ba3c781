#pragma once

#include "base/mailbox/mailbox_table.hpp"
#include "base/progress/trace.hpp"

#include <atomic>
#include <filesystem>
#include <fstream>

namespace tenon::base {

/// Brings all ranks' traces to rank 0, which writes them in the JSON form of the Trace Event Format.
class TraceFile {
public:
    /// On rank 0 it throws SettingError if the file cannot be written.
    TraceFile(const params::Parameter& parameter, std::filesystem::path path, Trace& trace, MailboxTable& mailbox_table,
              Engine& engine, Group world);

    /// The job's times count from the earliest of these.
    [[nodiscard]] std::int64_t start() const { return origin_; }
    void set_origin(std::int64_t origin) { origin_ = origin; }

    /// Collective.
    void write_all();

    /// Instead, when the job has failed: rank 0 writes its own part.
    void write_own() noexcept;

private:
    [[nodiscard]] int rank() const { return mailbox_.team_epoch->group.rank(); }
    void on_packet(const std::string& piece);
    void write(const std::string& piece);
    void finish();

    template <class Use>
    void for_each_piece(Use use);

    std::filesystem::path path_;
    Trace& trace_;
    Engine& engine_;
    MailboxState& mailbox_;
    std::int64_t origin_;
    std::mutex mutex_;
    std::ofstream file_;
    bool is_finished_ = false;
    std::atomic<int> ends_heard_ = 0;
};

}  // namespace tenon::base
