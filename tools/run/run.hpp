#pragma once

#include "tools/job_settings.hpp"
#include "tools/run/line_style.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

inline constexpr int most_ranks = 4096;

enum class Binding : std::uint8_t { share, core, hwthread, none };

/// Where the ranks' standard input comes from.
struct Input {
    enum class From : std::uint8_t { launcher, tools, nowhere };

    From from = From::launcher;
    int rank = 0;  ///< that gets the launcher's
};

struct Debugger {
    int rank;
    std::vector<std::string> command;  ///< to put before the program
};

struct RunOptions {
    int ranks = 1;
    SettingOptions settings = {};
    std::optional<std::string> hosts = {};  ///< HOST[:RANKS], comma-separated
    Binding binding = Binding::share;
    bool reports_bindings = false;
    bool keeps_going = false;
    std::optional<std::chrono::nanoseconds> timeout = {};
    LineStyle style = {};
    std::optional<std::string> output_folder = {};
    Input input = {};
    bool stops_in_init = false;
    std::optional<Debugger> debugger = {};
    bool waits_for_tool = false;  ///< which then gives the ranks and the command
    std::vector<std::string> command = {};
};

/// Runs a job to its end, and returns its status.
int run(const RunOptions& options);

}  // namespace tenon::tools
