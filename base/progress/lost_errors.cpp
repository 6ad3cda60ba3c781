#include "base/progress/lost_errors.hpp"

#include "base/bootstrap/exit_watch.hpp"
#include "framework/blame.hpp"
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

bool fails_job(const std::exception_ptr& error) noexcept {
    try {
        std::rethrow_exception(error);
    } catch (const Disagreement&) {
        return true;
    } catch (const Error& caught) {
        return std::string_view(caught.what()).find(framework::blame_prefix) != std::string_view::npos;
    } catch (...) {
        return false;
    }
}

void report_lost(std::string_view source, const std::exception_ptr& error) noexcept {
    const bool is_fatal = fails_job(error);
    if (is_fatal) fail_at_exit();
    utils::report(fmt::format("nobody collected an exception from {}{}: {}", source,
                              is_fatal ? ", so the job will fail" : "", message_of(error)));
}

}  // namespace tenon::base
