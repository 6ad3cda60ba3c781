// The system's limits that a network library runs into: locked memory and open files.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace tenon::network {

/// How many bytes this process may pin, or nothing if there is no limit.
std::optional<std::size_t> pin_limit();

/// If the errno `error` may stem from a limit, a sentence that names the limit and how to raise it, with ". " before
/// it. Otherwise it is empty.
std::string advice_on(int error);

/// Raises the soft limit of open files, as far as the hard one allows, if it leaves little room beside `count` more.
void make_room_for_files(std::size_t count);

/// Whether only a few more files can be opened.
bool are_files_scarce();

}  // namespace tenon::network
