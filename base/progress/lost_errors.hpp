// Reports exceptions that cannot be thrown to any caller.
#pragma once

#include <tenon/error.hpp>

#include <exception>
#include <string>
#include <string_view>

namespace tenon::base {

/// The ranks have made mismatched collective calls.
class Disagreement : public UsageError {
public:
    using UsageError::UsageError;
};

std::string message_of(const std::exception_ptr& error);

/// Whether the job fails even if the program never retrieves this error. That holds for a Disagreement and for a
/// component's breach of its contract, since calls that seemed to succeed may have given wrong results.
bool fails_job(const std::exception_ptr& error) noexcept;

/// Prints an exception that no caller will see. If it `fails_job`, the process cannot exit with status 0.
void report_lost(std::string_view source, const std::exception_ptr& error) noexcept;

}  // namespace tenon::base
