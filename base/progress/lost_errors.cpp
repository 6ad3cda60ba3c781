#include "base/progress/lost_errors.hpp"

#include "base/bootstrap/exit_watch.hpp"
#include "utils/log.hpp"

#include <fmt/core.h>

namespace tenon::base {

std::string message_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& caught) {
        return caught.what();
    } catch (...) {
        return "it is not a std::exception";
    }
}

bool is_disagreement(const std::exception_ptr& error) noexcept {
    try {
        std::rethrow_exception(error);
    } catch (const Disagreement&) {
        return true;
    } catch (...) {
        return false;
    }
}

void report_lost(std::string_view source, const std::exception_ptr& error) noexcept {
    const bool is_fatal = is_disagreement(error);
    if (is_fatal) fail_at_exit();
    utils::report(fmt::format("nobody collected an exception from {}{}: {}", source,
                              is_fatal ? ", so the job will fail" : "", message_of(error)));
}

}  // namespace tenon::base
