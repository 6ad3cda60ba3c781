#pragma once

namespace tenon::tools {

inline constexpr int success = 0;
inline constexpr int failure = 1;
inline constexpr int wrong_usage = 2;    ///< or a bad setting
inline constexpr int out_of_time = 124;  ///< as timeout(1) has it

}  // namespace tenon::tools
