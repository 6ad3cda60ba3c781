#pragma once

#include <sys/types.h>
#include <nlohmann/json.hpp>
#include "tools/json_text.hpp"

#include <cstdint>
#include <filesystem>

namespace tenon::tools {

/// Which jobs to release: none, those known to be held, or also those whose launcher cannot say.
enum class Release : std::uint8_t { none, held, all };

/// Returns a launcher's jobs, as `tenon ps --json` prints them. The query runs in a child process with a time limit,
/// since PMIx waits for ever for a launcher that is stopped. Throws Error if there is no answer.
Json query_launcher(pid_t launcher, const std::filesystem::path& contact, Release release);

}  // namespace tenon::tools
