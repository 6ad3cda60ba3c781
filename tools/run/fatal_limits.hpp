// Finds the limit of the system that has ended a rank. The kernel enforces several with a signal, so that the rank
// itself cannot say so.
#pragma once

#include "tools/run/rank_process.hpp"

#include <cstdint>
#include <string>

namespace tenon::tools {

class FatalLimits {
public:
    /// Create it before the ranks start.
    FatalLimits();

    /// Returns a sentence to follow the message on the rank's end, with a leading full stop, or an empty string. The
    /// process must not have been reaped.
    [[nodiscard]] std::string explain(pid_t process, RankProcess::Ending ending) const;

private:
    std::uint64_t earlier_oom_kills_;
};

}  // namespace tenon::tools
