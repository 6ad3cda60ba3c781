// UCX's statuses are vague, such as "Input/output error", and some errors get no status at all. The cause is only in
// its log. The log belongs to the process, and so does the handler that reads it here.
#pragma once

#include "components/common/network/limits.hpp"
#include "utils/errno_text.hpp"

#include <ucs/debug/log_def.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <utility>

namespace tenon::ucx {

inline bool mentions(const std::string& logged, int error) {
    return logged.find(utils::errno_text(error)) != std::string::npos;
}

/// The advice for a limit that the logged text blames, or an empty string.
inline std::string advice_for(const std::string& logged) {
    // For its sockets, UCX has words of its own.
    if (logged.find("maximal number of files") != std::string::npos) return network::advice_on(EMFILE);
    for (const int error : {EMFILE, ENFILE}) {
        if (mentions(logged, error)) return network::advice_on(error);
    }
    return logged.find("ibv_") != std::string::npos && mentions(logged, ENOMEM) ? network::advice_on(ENOMEM) : "";
}

namespace detail {

using OnLimit = std::function<void(const std::string& reason)>;

/// Never destroyed, since UCX's threads may log while the process exits.
struct LogReaders {
    static LogReaders& of_process() {
        static auto* const readers = new LogReaders;
        return *readers;
    }

    static inline thread_local std::string* capture = nullptr;
    std::mutex mutex;  // guards `watches`, and is held while they are called
    std::set<const OnLimit*> watches;

private:
    LogReaders() { ::ucs_log_push_handler(read); }

    [[gnu::format(printf, 6, 0)]] static ucs_log_func_rc_t read(const char* /*file*/, unsigned /*line*/,
                                                                const char* /*function*/, ucs_log_level_t level,
                                                                const ucs_log_component_config_t* /*component*/,
                                                                const char* format, va_list arguments) {
        if (level != UCS_LOG_LEVEL_ERROR && level != UCS_LOG_LEVEL_WARN) return UCS_LOG_FUNC_RC_CONTINUE;
        const int error = errno;  // the next handler may format %m too
        std::array<char, 400> text{};
        va_list copy;
        va_copy(copy, arguments);
        std::vsnprintf(text.data(), text.size(), format, copy);
        va_end(copy);
        if (capture != nullptr) {
            if (capture->size() < text.size()) capture->append(capture->empty() ? "" : "; ").append(text.data());
            return UCS_LOG_FUNC_RC_STOP;
        }
        if (const std::string advice = advice_for(text.data()); level == UCS_LOG_LEVEL_ERROR && !advice.empty()) {
            const std::scoped_lock lock(of_process().mutex);
            for (const OnLimit* watch : of_process().watches) (*watch)("UCX: " + (text.data() + advice));
        }
        errno = error;
        return UCS_LOG_FUNC_RC_CONTINUE;
    }
};

}  // namespace detail

/// While it lives, the errors and warnings that UCX logs on this thread are kept here, and are not printed.
class ErrorCapture {
public:
    ErrorCapture() : outer_(std::exchange(detail::LogReaders::capture, &text_)) { detail::LogReaders::of_process(); }
    ErrorCapture(const ErrorCapture&) = delete;
    ErrorCapture& operator=(const ErrorCapture&) = delete;
    ~ErrorCapture() { detail::LogReaders::capture = outer_; }

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    std::string text_;
    std::string* outer_;
};

/// While it lives, it calls `on_limit` when any other error in the log is due to a limit of this process. UCX itself
/// would go on waiting for a buffer, or drop the connection that it cannot accept.
class LimitWatch {
public:
    explicit LimitWatch(detail::OnLimit on_limit) : on_limit_(std::move(on_limit)) {
        const std::scoped_lock lock(readers_.mutex);
        readers_.watches.insert(&on_limit_);
    }
    LimitWatch(const LimitWatch&) = delete;
    LimitWatch& operator=(const LimitWatch&) = delete;
    ~LimitWatch() {
        const std::scoped_lock lock(readers_.mutex);
        readers_.watches.erase(&on_limit_);
    }

private:
    detail::LogReaders& readers_ = detail::LogReaders::of_process();
    detail::OnLimit on_limit_;
};

}  // namespace tenon::ucx
