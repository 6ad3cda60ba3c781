#include "tools/ab/log_reader.hpp"

#include "base/config/job_facts.hpp"
#include "base/team/experiment_log.hpp"
#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <map>
#include <set>
#include <tuple>

namespace tenon::tools {
namespace {

constexpr off_t largest_log = off_t{1} << 30;
constexpr std::size_t longest_line = std::size_t{4} << 20;
constexpr int deepest_line = 4;
constexpr std::size_t most_complaints = 10;

template <std::size_t count>
std::size_t index_in(const std::array<const char*, count>& names, const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw std::invalid_argument(name);
    return static_cast<std::size_t>(found - names.begin());
}

base::Side side_from(const Json& object) {
    if (!object.is_object()) throw std::invalid_argument("side");
    base::Side side;
    for (const auto& [key, value] : object.items()) side.emplace_back(key, value);
    std::vector<params::Setting> settings = base::settings_of(side);
    for (const params::Setting& setting : settings) const params::Condition checked(setting.condition);
    std::ranges::stable_sort(settings, {}, &params::Setting::name);
    return base::side_of(settings);
}

Comparison run_from(const Json& header) {
    Comparison run{
        .is_live = index_in(std::array{"trials", "blocks"}, header.at("kind")) == 1,
        .measurement = {header.at("command"), header.value("metric", ""), header.value("higher_is_better", false)},
        .baseline = side_from(header.value("settings", Json::object())),
        .folder = header.value("directory", ""),
        .time = header.value("time", std::int64_t{0})};
    for (std::size_t side = 0; side < 2; ++side) {
        run.sides.at(side) = side_from(header.at(base::side_names.at(side)));
        run.selected.at(side) = header.value("selected", Json::object()).value(base::side_names.at(side), "");
    }
    if (!run.is_live) return run;
    run.job = facts_in(header.value("job", Json::object()));
    run.job->hosts.clear();
    run.is_the_sites = header.value("site", false);
    if (!run.job->program) run.job->program = base::program_of(run.measurement.command);
    if (!run.job->ranks && header.contains("ranks")) run.job->ranks = facts_in({{"ranks", header["ranks"]}}).ranks;
    return run;
}

Trial trial_from(const Json& line, bool is_live) {
    Trial trial{.run = line.at("run"),
                .pair = line.at("pair"),
                .side = index_in(base::side_names, line.at("side")),
                .status = static_cast<Trial::Status>(index_in(status_names, line.at("status")))};
    if (trial.is_ok()) trial.value = line.at("value");
    if (trial.is_ok() ? trial.value <= 0 || !std::isfinite(trial.value) : is_live) throw std::invalid_argument("value");
    if (is_live) return trial;
    trial.seconds = line.value("seconds", 0.0);
    trial.detail = line.value("detail", "");
    trial.notes = line.value("notes", std::vector<std::string>());
    trial.selected = line.value("selected", "");
    for (const Json& job : line.value("jobs", Json::array())) trial.jobs.push_back(facts_in(job));
    return trial;
}

/// One file. A trial counts only beneath a header of its own file, so no other file can add to a run or change it.
class LogFile {
public:
    /// Throws UsageError.
    explicit LogFile(const std::string& path) : path_(path) {
        // The file is opened before it is looked at, so that nobody can put a FIFO in its place in between.
        const utils::FileDescriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
        struct stat status{};
        if (!file || ::fstat(file.get(), &status) != 0) refuse_for(utils::errno_text());
        if (!S_ISREG(status.st_mode)) refuse_for("it is not a regular file");
        if (status.st_size > largest_log) {
            throw UsageError(fmt::format("{} has more than the {} that a log may have", utils::quote(path),
                                         utils::describe_size(largest_log)));
        }
        if (status.st_size == 0) throw UsageError(utils::quote(path) + " is empty, and so is no log");
        owner = status.st_uid;
        read_lines(file.get(), status.st_size);
        if (runs.empty())
            throw UsageError(fmt::format("{} is no log of `tenon ab` or of a live experiment", utils::quote(path)));
    }

    [[nodiscard]] std::string damage() const {
        if (damaged_lines_ == 0) return {};
        return fmt::format("{}:{} is cut off or damaged, and is left out{}.", utils::printable(path_), first_damaged_,
                           damaged_lines_ == 1 ? "" : fmt::format(", as are {} more lines", damaged_lines_ - 1));
    }

    uid_t owner = 0;
    std::vector<Comparison> runs;  ///< a run of trials includes those that have resumed it

private:
    [[noreturn]] void refuse_for(const std::string& why) const {
        throw UsageError(fmt::format("cannot read {}: {}", utils::quote(path_), why));
    }

    void read_lines(int file, off_t size) {
        std::string line;
        std::string buffer(std::size_t{1} << 16, '\0');
        for (ssize_t count = 0; size > 0 && (count = ::read(file, buffer.data(), buffer.size())) > 0; size -= count) {
            for (std::string_view rest(buffer.data(), static_cast<std::size_t>(count)); !rest.empty();) {
                const std::size_t end = rest.find('\n');
                if (line.size() <= longest_line) line += rest.substr(0, end);
                if (end == std::string_view::npos) break;
                take_line(std::exchange(line, {}));
                rest.remove_prefix(end + 1);
            }
        }
        take_line(line);
    }

    void take_line(const std::string& text) {
        ++lines_;
        if (utils::trim(text).empty()) return;
        try {
            const Json line = parse_json(text, deepest_line);
            if (line.contains("format")) return take_header(line);
            Comparison& run = runs.at(index_of_run_.at(line.at("run")));
            run.trials.push_back(trial_from(line, run.is_live));
        } catch (const Json::exception&) {
            note_damage();
        } catch (const std::logic_error&) {
            note_damage();
        }
    }

    void note_damage() {
        if (damaged_lines_++ == 0) first_damaged_ = lines_;
    }

    void take_header(const Json& line) {
        if (line.at("format") != base::trial_log_format) {
            if (!runs.empty()) return note_damage();
            throw UsageError(fmt::format(
                "{} has the format {}, and this Tenon reads {}. Use the Tenon that wrote it", utils::quote(path_),
                utils::printable(json_line(line.at("format")).substr(0, 20)), base::trial_log_format));
        }
        Comparison run = run_from(line);
        const auto is_resumed = [&](const Comparison& earlier) {
            return !run.is_live && !earlier.is_live && earlier.sides == run.sides &&
                   earlier.measurement == run.measurement && earlier.baseline == run.baseline;
        };
        const auto index = static_cast<std::size_t>(
            run.is_live ? std::ssize(runs) : std::ranges::find_if(runs, is_resumed) - runs.begin());
        if (index_of_run_.emplace(line.at("run"), index).second && index == runs.size()) runs.push_back(std::move(run));
    }

    std::string path_;
    std::map<std::string, std::size_t> index_of_run_;
    std::size_t lines_ = 0;
    std::size_t damaged_lines_ = 0;
    std::size_t first_damaged_ = 0;
};

void swap_sides(Comparison& run) {
    std::swap(run.sides[0], run.sides[1]);
    std::swap(run.selected[0], run.selected[1]);
    for (Trial& trial : run.trials) trial.side = 1 - trial.side;
}

/// Pools the runs that are comparable. A run whose sides are in the opposite order is swapped to match the first.
class Grouping {
public:
    void add(Comparison run, uid_t owner) {
        if (!groups_.contains(key_of(run))) {
            swap_sides(run);
            if (!groups_.contains(key_of(run))) swap_sides(run);
        }
        const auto [place, is_new] = groups_.try_emplace(key_of(run));
        Group& group = place->second;
        std::vector<Trial> trials = std::exchange(run.trials, {});
        if (is_new) group.pooled = run;
        const std::string remark = "the runs that are pooled have different commands";
        if (!run.is_live && run.measurement.command != group.pooled.measurement.command)
            group.pooled.remarks = {remark};
        group.pooled.time = std::max(group.pooled.time, run.time);
        group.owners.insert(owner);
        group.pooled.users = group.owners.size();
        // A file may hold a run twice.
        for (Trial& trial : trials) {
            std::set<std::uint64_t>& seen = group.seen[trial.run];
            if (seen.insert(2 * trial.pair + trial.side).second) group.pooled.trials.push_back(std::move(trial));
        }
        group.pooled.runs = group.seen.size();
    }

    std::vector<Comparison> take() && {
        std::vector<Comparison> all;
        all.reserve(groups_.size());
        for (auto& [key, group] : groups_) all.push_back(std::move(group.pooled));
        // A job that was too short for a block is no evidence, and needs no verdict.
        const auto is_empty = [](const Comparison& one) { return one.trials.empty(); };
        if (std::ranges::all_of(all, is_empty)) all.resize(1);
        if (all.size() > 1) std::erase_if(all, is_empty);
        return all;
    }

private:
    using Key = std::tuple<bool, base::Sides, std::string, bool, std::set<params::JobFacts>, std::array<std::string, 2>,
                           base::Side, bool>;

    struct Group {
        Comparison pooled;
        std::set<uid_t> owners;
        std::map<std::string, std::set<std::uint64_t>> seen;  // by run
    };

    static Key key_of(const Comparison& run) {
        std::set<params::JobFacts> jobs;
        for (std::size_t side = 0; side < 2; ++side) {
            for (params::JobFacts job : run.jobs_of(side)) {
                job.hosts.clear();
                jobs.insert(std::move(job));
            }
        }
        return {run.is_live, run.sides,    run.measurement.metric, run.measurement.higher_is_better,
                jobs,        run.selected, run.baseline,           run.is_the_sites};
    }

    std::map<Key, Group> groups_;
};

struct CopyOfRun {
    Comparison run;
    std::string file;
    uid_t owner;
};

/// A run counts from one file only: the one that its job has made, or else the one that has the most of it.
void keep_the_best_copy(std::map<std::string, CopyOfRun>& copies, CopyOfRun copy) {
    const std::string name = copy.run.trials.empty() ? "" : copy.run.trials.front().run;
    const auto merit = [&](const CopyOfRun& one) {
        return std::pair(std::filesystem::path(one.file).filename() == base::log_name_of(name), one.run.trials.size());
    };
    if (const auto found = copies.find(name); found == copies.end() || merit(found->second) < merit(copy))
        copies.insert_or_assign(name, std::move(copy));
}

std::vector<std::string> logs_in(const std::string& folder) {
    std::vector<std::string> logs;
    std::error_code error;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, error)) {
        if (entry.path().extension() == ".jsonl" && !entry.is_symlink(error)) logs.push_back(entry.path());
    }
    if (logs.empty()) {
        throw UsageError(error ? fmt::format("cannot list {}: {}", utils::quote(folder), error.message())
                               : utils::quote(folder) + " has no log (*.jsonl)");
    }
    std::ranges::sort(logs);
    return logs;
}

}  // namespace

params::JobFacts facts_in(const Json& job) {
    params::JobFacts facts{.hosts = job.value("hosts", std::vector<std::string>())};
    const auto read = [&]<class Fact>(const char* key, std::optional<Fact>& fact) {
        if (job.contains(key)) fact = job[key].template get<Fact>();
    };
    read("program", facts.program);
    read("partition", facts.partition);
    read("ranks", facts.ranks);
    read("nodes", facts.nodes);
    read("transport", facts.transport);
    read("mpi", facts.is_mpi);
    const params::Range possible{.most = INT32_MAX};
    if (!possible.contains(facts.ranks.value_or(1)) || !possible.contains(facts.nodes.value_or(1)))
        throw std::invalid_argument("a job's size");
    return facts;
}

std::vector<Comparison> read_logs(const std::vector<std::string>& paths) {
    std::vector<std::string> files;
    for (const std::string& path : paths) {
        std::error_code error;
        const std::vector<std::string> more =
            std::filesystem::is_directory(path, error) ? logs_in(path) : std::vector{path};
        files.insert(files.end(), more.begin(), more.end());
    }
    std::map<std::string, CopyOfRun> copies;
    std::size_t complaints = 0;
    const auto complain = [&](const std::string& message) {
        if (!message.empty() && ++complaints <= most_complaints) utils::report(message);
    };
    for (const std::string& file : files) {
        try {
            LogFile log(file);
            complain(log.damage());
            for (Comparison& run : log.runs) keep_the_best_copy(copies, {std::move(run), file, log.owner});
        } catch (const UsageError& error) {
            if (files.size() == 1) throw;
            complain(std::string(error.what()) + ". It is left out.");
        }
    }
    if (complaints > most_complaints)
        utils::report(fmt::format("{} more files are damaged or left out.", complaints - most_complaints));
    if (copies.empty()) throw UsageError("none of the files is a log that can be read");
    std::vector<CopyOfRun*> in_order;
    in_order.reserve(copies.size());
    for (auto& [name, copy] : copies) in_order.push_back(&copy);
    std::ranges::stable_sort(in_order, {}, [](const CopyOfRun* one) { return one->run.time; });
    Grouping grouping;
    for (CopyOfRun* copy : in_order) grouping.add(std::move(copy->run), copy->owner);
    return std::move(grouping).take();
}

}  // namespace tenon::tools
