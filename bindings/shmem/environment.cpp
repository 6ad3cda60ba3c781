#include "bindings/shmem/environment.hpp"

#include "bindings/shmem/standard.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>

namespace tenon::shmem {
namespace {

struct Variable {
    std::string name;
    std::string value;
};

std::optional<Variable> find_variable(const char* ending) {
    for (const std::string prefix : {"SHMEM_", "SMA_"}) {
        if (const char* const value = std::getenv((prefix + ending).c_str())) return Variable{prefix + ending, value};
    }
    return std::nullopt;
}

}  // namespace

// The standard has whatever follows the suffix ignored.
std::optional<std::size_t> symmetric_size() {
    const std::optional<Variable> variable = find_variable("SYMMETRIC_SIZE");
    if (!variable) return std::nullopt;
    const char* const end = variable->value.data() + variable->value.size();
    double number = -1;
    const char* const rest = std::from_chars(variable->value.data(), end, number).ptr;
    const std::size_t suffix = rest == end ? 0 : std::string_view("  kKmMgGtT").find(*rest, 2) / 2;
    if (suffix <= 4) number = std::ceil(std::ldexp(number, 10 * static_cast<int>(suffix)));
    if (suffix <= 4 && number >= 0 && number < 0x1p63) return static_cast<std::size_t>(number);
    throw SettingError(fmt::format("{}='{}' is not a size. Give a number below 2^63, with k, m, g or t if you like",
                                   variable->name, variable->value));
}

bool is_debugging() { return find_variable("DEBUG").has_value(); }

void print_what_is_asked() {
    if (find_variable("VERSION"))
        fmt::print("Tenon {}, OpenSHMEM {}.{}\n", PACKAGE_VERSION, SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION);
    if (find_variable("INFO")) {
        const std::optional<std::size_t> size = symmetric_size();
        fmt::print(
            "SHMEM_VERSION         print the version at start-up\n"
            "SHMEM_INFO            print this text\n"
            "SHMEM_SYMMETRIC_SIZE  the most that each PE may allocate, such as 1.5g (now: {})\n"
            "SHMEM_DEBUG           say which components are chosen, and why an allocation or a split fails\n"
            "`tenon info --params` lists Tenon's own settings.\n",
            size ? fmt::format("{} bytes", *size) : "no limit");
    }
    std::fflush(stdout);
}

}  // namespace tenon::shmem
