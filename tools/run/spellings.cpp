#include "tools/run/spellings.hpp"

#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>

namespace tenon::tools {
namespace {

using Words = std::vector<std::string>;

/// Names are without their dashes, of which mpirun takes one or two.
struct Spelling {
    std::string_view names;
    std::string_view meaning;
};

constexpr std::array synonyms = std::to_array<Spelling>({
    {"n np c", "-n"},
    {"N npernode ppn ntasks-per-node", "-N"},
    {"pernode", "-N 1"},
    {"H host", "--hosts"},
    {"f machinefile default-hostfile", "--hostfile"},
    {"wd", "--wdir"},
    {"gmca", "--mca"},
    {"l prepend-rank", "--tag-output"},
    {"V", "--version"},
    {"bynode", "--map-by node"},
    {"bysocket", "--map-by package"},
    {"bind-to-core", "--bind-to core"},
    {"bind-to-socket", "--bind-to package"},
    {"allow-run-as-root genvall envall q quiet byslot bycore", ""},
});

constexpr std::string_view to_share = "Leave it out: each rank gets an even share of the CPUs";

constexpr std::array unsupported = std::to_array<Spelling>({
    {"rankfile rf rank-by", "Use --hosts HOST:SLOTS,..., with --map-by and --bind-to"},
    {"cpu-set cpu-list", "Start the command under `taskset -c CPUS`"},
    {"cpus-per-proc cpus-per-rank", to_share},
    {"use-hwthread-cpus", "Give -n, and --bind-to hwthread"},
    {"npersocket", "Use -N RANKS --map-by package"},
    {"nolocal", "Name the other hosts in --hosts"},
    {"nooversubscribe", "Give each host max_slots=N in a hostfile"},
    {"app configfile", "Put the programs on the command line, with ':' between them"},
    {"prefix path", "Give the program by its path. It and Tenon must be at the same paths on all hosts"},
    {"s preload-binary preload-files", "Copy the files first, with `tenon stage`"},
    {"output-filename outfile-pattern errfile-pattern", "Use --output-dir DIR"},
    {"output", "Use --tag-output, --timestamp-output, --xml or --output-dir DIR"},
    {"prepend-pattern", "Use --tag-output"},
    {"merge-stderr-to-stdout", "Add 2>&1"},
    {"display display-map display-allocation", "Use --report-bindings"},
    {"launcher launcher-exec bootstrap bootstrap-exec",
     "Set OMPI_MCA_plm_rsh_agent, or PRTE_MCA_plm_ssh_agent for prterun"},
    {"pmixmca prtemca", "Set the variable PMIX_MCA_NAME or PRTE_MCA_NAME"},
    {"iface", "Use --mca transport_if_include INTERFACE"},
    {"genvnone envnone", "Use --mca launch_env_exclude PATTERNS, or start the command under `env -i`"},
    {"enable-recovery disable-auto-cleanup", "Use --keep-going"},
    {"xterm gdb", "Use --debug-rank RANK"},
    {"am", "Use --tune FILE"},
});

template <std::size_t count>
std::optional<std::string> meaning_in(const std::array<Spelling, count>& table, const std::string& name) {
    for (const Spelling& row : table) {
        if (std::ranges::count(utils::split(row.names, ' '), name) != 0) return std::string(row.meaning);
    }
    return std::nullopt;
}

class Respeller {
public:
    Respeller(Words words, const ValueCount& value_count)
        : rest_(words.begin(), words.end()), value_count_(value_count) {}

    Words run() {
        while (!rest_.empty() && rest_.front().size() > 1 && rest_.front().starts_with('-') && rest_.front() != "--")
            respell_next();
        done_.insert(done_.end(), rest_.begin(), rest_.end());
        return done_;
    }

private:
    void respell_next() {
        const std::string word = take();
        option_ = word.substr(0, word.find('='));
        const std::string name = option_.substr(option_.starts_with("--") ? 2 : 1);
        const std::string own = (name.size() == 1 ? "-" : "--") + name;
        if (const auto instead = meaning_in(unsupported, name))
            throw UsageError(fmt::format("{} is not supported. {}", option_, *instead));
        const auto synonym = meaning_in(synonyms, name);
        const Words meaning = synonym ? utils::split(*synonym, ' ') : Words{own};
        const bool is_about_variables = name == "env" || name == "envlist" || name == "genvlist";
        if (!synonym && !is_about_variables && !value_count_(own)) {
            const bool holds_value = word.starts_with("-x") || utils::parse_whole<int>(word.substr(2));
            if (!holds_value)
                throw UsageError("there is no option " + utils::quote(option_) + ". See `tenon run --help`.");
            done_.push_back(word.starts_with("-c") ? "-n" + word.substr(2) : word);
            return;
        }
        const std::size_t values = is_about_variables    ? 1
                                   : meaning.size() == 1 ? value_count_(meaning[0]).value_or(0)
                                                         : 0;
        if (option_ != word && values == 0) {
            done_.push_back(own + word.substr(option_.size()));
            return;
        }
        if (option_ != word) rest_.push_front(word.substr(option_.size() + 1));
        if (name == "env" || name == "genv") {
            done_.insert(done_.end(), {name == "env" ? "-x" : own, take_assignment()});
        } else if (is_about_variables) {
            for (const std::string& variable : utils::split(take(), ',')) done_.insert(done_.end(), {"-x", variable});
        } else {
            done_.insert(done_.end(), meaning.begin(), meaning.end());
            for (std::size_t left = values; left > 0 && !rest_.empty(); --left) done_.push_back(take());
        }
    }

    /// MPICH takes NAME VALUE, and also NAME=VALUE.
    std::string take_assignment() {
        const std::string name = take();
        return name.find('=') != std::string::npos ? name : name + '=' + take();
    }

    std::string take() {
        if (rest_.empty()) throw UsageError(option_ + " lacks its value");
        std::string word = std::move(rest_.front());
        rest_.pop_front();
        return word;
    }

    std::deque<std::string> rest_;
    Words done_;
    std::string option_;
    const ValueCount& value_count_;
};

}  // namespace

Words respell(Words words, const ValueCount& value_count) { return Respeller(std::move(words), value_count).run(); }

void parse_map_by(const std::string& policy, Mapping& mapping) {
    const auto refuse = [&](std::string_view instead) {
        return UsageError(fmt::format("--map-by {} is not supported. {}", utils::quote(policy), instead));
    };
    std::string text = utils::lower_case(policy);
    std::ranges::replace(text, ',', ':');
    Words parts = utils::split(text, ':');
    if (std::erase(parts, "oversubscribe") != 0) mapping.oversubscribes = true;
    if (std::ranges::any_of(parts, [](const std::string& part) { return part.starts_with("pe="); }))
        throw refuse(to_share);
    const std::string unit = utils::join(parts, ":");
    if (parts.size() == 3 && parts[0] == "ppr") {
        mapping.per_node = utils::parse_whole<int>(parts[1]).value_or(0);
        if (parts[2] != "node" || mapping.per_node < 1 || mapping.per_node > most_ranks)
            throw refuse("Use -N RANKS for each host, perhaps with --map-by package");
    } else if (unit == "node") {
        mapping.unit = MapBy::node;
    } else if (unit == "package" || unit == "socket") {
        mapping.unit = MapBy::package;
    } else if (unit == "numa") {
        mapping.unit = MapBy::numa;
    } else if (unit != "slot" && unit != "core" && unit != "hwthread" && !(unit.empty() && mapping.oversubscribes)) {
        throw refuse("Use slot, node, package, numa or ppr:N:node");
    }
}

Binding parse_bind_to(const std::string& policy) {
    static const Words names = {"share", "core", "hwthread", "package", "numa", "none"};
    Words parts = utils::split(utils::lower_case(policy), ':');
    std::erase_if(parts, [](const std::string& part) { return part == "overload-allowed" || part == "if-supported"; });
    const std::string unit = utils::join(parts, ":");
    const auto found = std::ranges::find(names, unit == "socket" ? "package" : unit);
    if (found == names.end())
        throw UsageError(fmt::format("--bind-to {} is not supported. Use one of {}", utils::quote(policy),
                                     utils::join(names, ", ")));
    return static_cast<Binding>(found - names.begin());
}

}  // namespace tenon::tools
