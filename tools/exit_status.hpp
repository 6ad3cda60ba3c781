// The exit statuses of the tenon command.
#pragma once

namespace tenon::tools {

inline constexpr int success = 0;
inline constexpr int failure = 1;
inline constexpr int wrong_usage = 2;       ///< also for a bad setting
inline constexpr int out_of_time = 124;     ///< the same as timeout(1)
inline constexpr int not_executable = 126;  ///< the same as a shell
inline constexpr int not_found = 127;       ///< the same as a shell

}  // namespace tenon::tools
