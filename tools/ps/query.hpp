#pragma once

#include <sys/types.h>
#include <nlohmann/json.hpp>
#include "tools/json_text.hpp"

#include <cstdint>
#include <filesystem>

namespace tenon::tools {

enum class Release : std::uint8_t { none, held, all };

/// A launcher's jobs, as `tenon ps --json` prints them. It asks in a process of its own, since PMIx waits for ever for
/// a launcher that is stopped. Throws Error if there is no answer.
Json inquire(pid_t launcher, const std::filesystem::path& contact, Release release);

}  // namespace tenon::tools
