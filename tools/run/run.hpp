// `tenon run`: starts a job. A job on this machine runs under Tenon's own launcher (local_job.hpp). A job on several
// machines is delegated to the cluster's launcher (exec_launcher.hpp).
#pragma once

#include "tools/job_settings.hpp"
#include "tools/run/host_list.hpp"
#include "tools/run/line_style.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

enum class Binding : std::uint8_t { share, core, hwthread, package, numa, none };

/// With `slot`, consecutive ranks are neighbours. Otherwise they go to the units in turn.
enum class MapBy : std::uint8_t { slot, node, package, numa };

struct Mapping {
    MapBy unit = MapBy::slot;
    int per_node = 0;             ///< the ranks on each host; 0 to go by its slots
    bool oversubscribes = false;  ///< the ranks may outnumber the slots of --hosts
};

/// Where the ranks' standard input comes from.
struct Input {
    enum class From : std::uint8_t { launcher, tools, nowhere };

    From from = From::launcher;
    int rank = 0;  ///< the rank that reads the launcher's standard input
};

struct Debugger {
    int rank;
    std::vector<std::string> command;  ///< to put before the program
};

/// One of the programs of an MPMD job. The programs get consecutive ranges of ranks, in order.
struct Program {
    int ranks = 0;  ///< 0 for all slots, until `fill_all_slots` has counted them
    std::vector<std::string> command = {};
    std::optional<HostList> hosts = {};
    utils::Environment variables = {};  ///< that only its ranks get
    std::string folder = {};            ///< to start in; empty for the launcher's own
};

inline int ranks_of(const std::vector<Program>& programs) {
    int ranks = 0;
    for (const Program& program : programs) ranks += program.ranks;
    return ranks;
}

/// The environment of a program's ranks, given that of the job.
utils::Environment environment_of(const Program& program, utils::Environment environment);

/// A rank's place in its job, which a wrapper script finds in environment variables.
struct Place {
    void write_to(utils::Environment& environment) const;

    int rank;
    int size;
    int local_rank;
    int local_size;
};

/// Returns the program's executable, as found from its working directory. Throws UsageError if either does not exist.
std::string file_of(const Program& program, const utils::Environment& environment);

struct RunOptions {
    std::vector<Program> programs = {};  ///< none if it waits for a tool
    SettingOptions settings = {};
    std::optional<HostList> hosts = {};  ///< of the whole job, unless each program has its own
    Mapping mapping = {};
    Binding binding = Binding::share;
    bool reports_bindings = false;
    bool keeps_going = false;
    std::optional<std::chrono::nanoseconds> timeout = {};
    LineStyle style = {};
    std::optional<std::string> output_folder = {};
    Input input = {};
    bool stops_in_init = false;
    std::optional<Debugger> debugger = {};
    bool waits_for_tool = false;  ///< a PMIx tool supplies the program, by a spawn request
};

/// Runs a job to its end, and returns its status.
int run(const RunOptions& options);

}  // namespace tenon::tools
