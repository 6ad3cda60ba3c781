#include "base/bootstrap/user_namespace.hpp"

#include <unistd.h>

#include <fstream>
#include <limits>

namespace tenon::base {
namespace {

// Each line has the first id of a range inside the namespace, its first id outside, and its length.
constexpr const char* user_map = "/proc/self/uid_map";

bool is_in_user_namespace() {
    std::ifstream map(user_map);
    uid_t inside = 0;
    uid_t outside = 0;
    uid_t count = 0;
    map >> inside >> outside >> count;
    return map.is_open() && count != std::numeric_limits<uid_t>::max();
}

}  // namespace

std::optional<uid_t> id_of_unmapped_users() {
    if (!is_in_user_namespace()) return std::nullopt;
    uid_t id = 0;
    return std::ifstream("/proc/sys/kernel/overflowuid") >> id ? id : 65534;
}

std::optional<uid_t> user_outside_namespace() {
    if (!is_in_user_namespace()) return std::nullopt;
    std::ifstream map(user_map);
    for (uid_t inside = 0, outside = 0, count = 0; map >> inside >> outside >> count;) {
        if (::geteuid() - inside < count) return ::geteuid() - inside + outside;
    }
    return std::nullopt;
}

}  // namespace tenon::base
