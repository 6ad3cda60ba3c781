#pragma once

#include "components/common/network/rail.hpp"
#include "utils/quiet_thread.hpp"

#include <array>
#include <csignal>
#include <span>
#include <vector>

namespace tenon::network {

/// The half of a transport that is linked to its library, for as long as links are opened. Network libraries read
/// their settings from the environment, install signal handlers and start threads. Afterwards the variables and the
/// handlers are as they were, and those threads take no signals. The library stays loaded.
class Library {
public:
    /// It is set unless the user has set it.
    struct Default {
        const char* variable;
        const char* value;
    };

    /// `file` lies in the folder of the module that holds this code. Throws mca::Declined if it does not load.
    Library(const char* file, std::span<const Default> defaults);

    [[nodiscard]] std::unique_ptr<Rail> open(const Rail::Setup& setup) const {
        return std::unique_ptr<Rail>(open_(setup));
    }

private:
    class Surroundings {
    public:
        explicit Surroundings(std::span<const Default> defaults);
        Surroundings(const Surroundings&) = delete;
        Surroundings& operator=(const Surroundings&) = delete;
        ~Surroundings();

    private:
        utils::SignalsBlocked blocked_;
        std::vector<const char*> added_;
        std::array<struct sigaction, NSIG> actions_{};
    };

    Surroundings surroundings_;
    decltype(&tenon_open_link) open_;
};

}  // namespace tenon::network
