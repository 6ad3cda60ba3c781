// What a user namespace, such as that of a rootless container, does to user ids.
#pragma once

#include <sys/types.h>

#include <optional>

namespace tenon::base {

/// The id under which this process sees every user whom its namespace does not map. Returns nothing outside user
/// namespaces, where all are mapped.
std::optional<uid_t> id_of_unmapped_users();

/// This process's user id in the namespace above its own. Returns nothing if it has no id there, or none is above.
std::optional<uid_t> user_outside_namespace();

}  // namespace tenon::base
