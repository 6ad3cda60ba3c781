#pragma once

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"

#include <tenon/error.hpp>

#include <sys/signalfd.h>

#include <csignal>
#include <optional>

namespace tenon::tools {

/// Blocks SIGCHLD and the signals that the launcher forwards, and delivers them through a signalfd. Create it before
/// any thread, so that all threads inherit the signal mask.
class SignalInbox {
public:
    SignalInbox() {
        sigset_t wanted;
        sigemptyset(&wanted);
        std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the ranks' statuses would be lost
        for (const int number :
             {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGXCPU}) {
            struct sigaction action{};
            ::sigaction(number, nullptr, &action);
            if (action.sa_handler != SIG_IGN) sigaddset(&wanted, number);  // what nohup ignores stays ignored
        }
        descriptor_ = utils::FileDescriptor(::signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
        if (!descriptor_) throw Error("cannot watch for signals: " + utils::errno_text());
        sigaddset(&wanted, SIGPIPE);  // PMIx may write to a rank that has just died
        sigaddset(&wanted, SIGXFSZ);  // a write beyond `ulimit -f` then fails with an error
        ::pthread_sigmask(SIG_BLOCK, &wanted, &original_mask_);
    }
    SignalInbox(const SignalInbox&) = delete;
    SignalInbox& operator=(const SignalInbox&) = delete;
    ~SignalInbox() { close(); }

    [[nodiscard]] int descriptor() const { return descriptor_.get(); }
    [[nodiscard]] const sigset_t& original_mask() const { return original_mask_; }

    struct Signal {
        int number;
        /// Whether the kernel sent it, as it does for Ctrl-C on a terminal.
        bool was_typed;

        [[nodiscard]] bool asks_to_end() const {
            return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
        }
    };

    [[nodiscard]] std::optional<Signal> take() const {
        signalfd_siginfo information{};
        if (::read(descriptor_.get(), &information, sizeof information) != sizeof information) return std::nullopt;
        return Signal{static_cast<int>(information.ssi_signo), information.ssi_code == SI_KERNEL};
    }

    /// Restores the original signal mask, except that SIGPIPE and SIGXFSZ stay blocked.
    void close() const {
        sigset_t mask = original_mask_;
        sigaddset(&mask, SIGPIPE);
        sigaddset(&mask, SIGXFSZ);
        ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    }

private:
    utils::FileDescriptor descriptor_;
    sigset_t original_mask_{};
};

}  // namespace tenon::tools
