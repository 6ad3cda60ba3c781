// Reports exceptions that cannot be thrown to any caller.
#pragma once

#include <tenon/error.hpp>

#include <exception>
#include <string>
#include <string_view>

namespace tenon::base {

/// The ranks have made mismatched collective calls. Unlike other errors, this one fails the job even if the program
/// never retrieves it.
class Disagreement : public UsageError {
public:
    using UsageError::UsageError;
};

std::string message_of(const std::exception_ptr& error);
bool is_disagreement(const std::exception_ptr& error) noexcept;

/// Prints an exception that no caller will see. After a Disagreement, the process cannot exit with status 0.
void report_lost(std::string_view source, const std::exception_ptr& error) noexcept;

}  // namespace tenon::base
