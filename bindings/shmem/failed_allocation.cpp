#include "bindings/shmem/failed_allocation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <tuple>

namespace tenon::shmem {
namespace {

// Always ends in a zero, also while it is rewritten.
std::array<char, 512> last_failure{};

void print_last_failure() {
    std::ignore = ::write(STDERR_FILENO, last_failure.data(), std::strlen(last_failure.data()));
}

void on_crash(int number) {
    print_last_failure();
    std::ignore = std::raise(number);  // the default action is back, and follows when this returns
}

}  // namespace

void note_failed_allocation(const std::string& why, int pe) {
    const bool is_first = last_failure.front() == '\0';
    last_failure = {};
    // Not fmt::format_to_n, for which Clang 19 wants a symbol that a libfmt 9 from GCC lacks.
    fmt::format("tenon: an allocation had returned NULL on PE {}: {:.400}\n", pe, why)
        .copy(last_failure.data(), last_failure.size() - 1);
    struct sigaction action{};
    if (!is_first || ::sigaction(SIGSEGV, nullptr, &action) != 0) return;
    if (action.sa_handler != SIG_DFL) {
        if (pe == 0) print_last_failure();
        return;
    }
    action.sa_handler = on_crash;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_ONSTACK);
    ::sigaction(SIGSEGV, &action, nullptr);
}

std::string failed_allocation_note() {
    const std::string line = last_failure.data();
    return line.empty() ? "" : '\n' + line.substr(0, line.size() - 1);
}

}  // namespace tenon::shmem
