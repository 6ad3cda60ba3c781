#pragma once

#include "base/bootstrap/pmix_socket.hpp"

#include <pmix.h>

#include <chrono>
#include <optional>

namespace tenon::base {

/// This process's connection to its launcher's PMIx server. PMIx counts its initialisations, so Tenon and an MPI
/// library in the same program can start and end in any order. If the launcher dies, the process exits.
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

    /// The first rank whose failure the launcher has reported. Only a launcher that lets the job continue after a
    /// failure sends such reports.
    [[nodiscard]] static std::optional<int> failed_rank();

private:
    pmix_proc_t self_{};
    PmixSocket socket_;
    pmix_status_t handler_ = -1;
    bool has_ended_ = false;
};

}  // namespace tenon::base
