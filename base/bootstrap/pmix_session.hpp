#pragma once

#include <pmix.h>

#include <chrono>
#include <optional>

namespace tenon::base {

/// This process's connection to its launcher. PMIx counts its users, so an MPI library in the same program can start
/// and end in any order. The process exits if the launcher dies.
class PmixSession {
public:
    explicit PmixSession(std::chrono::nanoseconds timeout);
    PmixSession(const PmixSession&) = delete;
    PmixSession& operator=(const PmixSession&) = delete;
    ~PmixSession() { end(); }

    void end() noexcept;

    [[nodiscard]] pmix_rank_t rank() const { return self_.rank; }

    [[nodiscard]] pmix_proc_t process(pmix_rank_t rank) const {
        pmix_proc_t other = self_;
        other.rank = rank;
        return other;
    }

    /// The first that the launcher has told of. Only one that lets the job go on does.
    [[nodiscard]] static std::optional<int> failed_rank();

private:
    pmix_proc_t self_{};
    pmix_status_t handler_ = -1;
    bool has_ended_ = false;
};

}  // namespace tenon::base
