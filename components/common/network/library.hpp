#pragma once

#include "components/common/network/rail.hpp"
#include "utils/quiet_thread.hpp"

#include <array>
#include <csignal>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tenon::network {

/// Loads the module that is linked to a network library (link_ofi.so or link_ucx.so), and opens rails through it. A
/// transport is split into two modules so that the library is loaded only if the transport is opened.
///
/// Network libraries read their settings from the environment, install signal handlers and start threads. So this
/// object lives only while the rails are opened. Its destructor restores the environment and the signal handlers, and
/// threads that were started meanwhile keep asynchronous signals blocked. The library itself stays loaded.
class Library {
public:
    /// An environment variable that is set for the library, unless the user has set it.
    struct Default {
        const char* variable;
        std::string value;
    };

    /// `file` lies beside the module that holds this code, or among the installed modules if this code is built in.
    /// Throws mca::Declined if it does not load.
    Library(const char* file, std::span<const Default> defaults);

    [[nodiscard]] std::unique_ptr<Rail> open(const Rail::Setup& setup) const {
        return std::unique_ptr<Rail>(open_(setup));
    }

private:
    /// Blocks signals and sets the default variables. The destructor undoes both, and restores the signal handlers.
    class ProcessStateGuard {
    public:
        explicit ProcessStateGuard(std::span<const Default> defaults);
        ProcessStateGuard(const ProcessStateGuard&) = delete;
        ProcessStateGuard& operator=(const ProcessStateGuard&) = delete;
        ~ProcessStateGuard();

    private:
        utils::SignalsBlocked blocked_;
        std::vector<const char*> added_;
        std::array<struct sigaction, NSIG> actions_{};
    };

    ProcessStateGuard process_state_;
    decltype(&tenon_open_link) open_;
};

}  // namespace tenon::network
