#include "tools/ab/trial_log.hpp"

#include "base/team/experiment_log.hpp"
#include "tools/json_text.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>
#include <map>
#include <set>

namespace tenon::tools {
namespace {

constexpr std::array status_names = {"ok", "failed", "timed_out"};
constexpr std::uintmax_t largest_log = std::uintmax_t{1} << 30;
constexpr int deepest_line = 4;

template <std::size_t count>
std::size_t index_in(const std::array<const char*, count>& names, const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw std::invalid_argument(name);
    return static_cast<std::size_t>(found - names.begin());
}

/// Pools the runs of several logs. A run whose sides are in the opposite order is swapped to match the first run.
class LogReader {
public:
    void read(const std::string& file, bool skips_empty) {
        std::error_code error;
        if (const std::uintmax_t size = std::filesystem::file_size(file, error); !error && size > largest_log)
            throw UsageError(fmt::format("{} has more than the {} that a log may have", utils::quote(file),
                                         utils::describe_size(largest_log)));
        std::ifstream input(file, std::ios::binary);
        if (!input || !std::filesystem::is_regular_file(file, error)) {
            const std::string why = input ? "it is not a regular file" : utils::errno_text();
            throw UsageError(fmt::format("cannot read {}: {}", utils::quote(file), why));
        }
        bool has_header = false;
        std::vector<std::size_t> damaged;
        std::size_t number = 0;
        for (std::string text; std::getline(input, text);) {
            ++number;
            if (utils::trim(text).empty()) continue;
            try {
                const Json line = parse_json(text, deepest_line);
                if (line.is_discarded()) {
                    damaged.push_back(number);
                    continue;
                }
                line.contains("format") ? take_header(line, file) : take_trial(line);
                has_header |= line.contains("format");
            } catch (const Json::exception&) {
                damaged.push_back(number);
            } catch (const std::logic_error&) {
                damaged.push_back(number);
            }
        }
        if (number == 0 && skips_empty) return utils::report(utils::quote(file) + " is empty, and is left out.");
        if (!has_header)
            throw UsageError(fmt::format("{} is no log of `tenon ab` or of a live experiment", utils::quote(file)));
        if (damaged.empty()) return;
        utils::report(
            fmt::format("{}:{} is cut off or damaged, and is left out{}.", utils::printable(file), damaged.front(),
                        damaged.size() == 1 ? "" : fmt::format(", as are {} more lines", damaged.size() - 1)));
    }

    Comparison pooled;

private:
    void take_header(const Json& line, const std::string& file) {
        if (line.at("format") != base::trial_log_format) {
            throw UsageError(fmt::format("{} has the format {}, and this Tenon reads {}. Use the Tenon that wrote it",
                                         utils::quote(file), json_line(line.at("format")), base::trial_log_format));
        }
        Comparison run{
            .is_live = index_in(std::array{"trials", "blocks"}, line.at("kind")) == 1,
            .measurement = {line.at("command"), line.value("metric", ""), line.value("higher_is_better", false)}};
        for (std::size_t side = 0; side < 2; ++side) {
            const std::map<std::string, std::string> settings = line.at(base::side_names.at(side));
            run.sides.at(side).assign(settings.begin(), settings.end());
        }
        const auto baseline = line.value("settings", std::map<std::string, std::string>());
        run.baseline.assign(baseline.begin(), baseline.end());
        run.folder = line.value("directory", "");
        if (is_swapped_.empty()) pooled = run;
        const bool is_swapped = run.sides != pooled.sides;
        if (is_swapped) std::swap(run.sides[0], run.sides[1]);
        if (run.sides != pooled.sides) {
            throw UsageError(fmt::format("{} compares {} with {}, and an earlier run {} with {}. They cannot be pooled",
                                         utils::quote(file), base::describe(run.sides[1]), base::describe(run.sides[0]),
                                         base::describe(pooled.sides[0]), base::describe(pooled.sides[1])));
        }
        if (run.is_live != pooled.is_live || run.measurement.metric != pooled.measurement.metric ||
            run.measurement.higher_is_better != pooled.measurement.higher_is_better) {
            throw UsageError(
                fmt::format("{} has another measure than an earlier run. They cannot be pooled", utils::quote(file)));
        }
        is_swapped_[line.at("run")] = is_swapped;
        job_sizes_.insert(line.value("ranks", 0));
        remark_if(run.measurement.command != pooled.measurement.command, "commands");
        remark_if(run.baseline != pooled.baseline, "settings beneath the sides");
        remark_if(job_sizes_.size() > 1, "numbers of ranks");
    }

    void remark_if(bool differs, const std::string& what) {
        const std::string remark = "the runs that are pooled have different " + what;
        if (differs && std::ranges::count(pooled.remarks, remark) == 0) pooled.remarks.push_back(remark);
    }

    // A trial that has been read before is ignored, so a log that is named twice, or a copy of one, counts once.
    void take_trial(const Json& line) {
        Trial trial{.run = line.at("run"),
                    .pair = line.at("pair"),
                    .side = index_in(base::side_names, line.at("side")),
                    .status = static_cast<Trial::Status>(index_in(status_names, line.at("status"))),
                    .seconds = line.value("seconds", 0.0),
                    .detail = line.value("detail", ""),
                    .notes = line.value("notes", std::vector<std::string>()),
                    .selected = line.value("selected", "")};
        if (trial.is_ok()) trial.value = line.at("value");
        if (trial.is_ok() && (trial.value <= 0 || !std::isfinite(trial.value))) throw std::invalid_argument("value");
        if (is_swapped_.at(trial.run)) trial.side = 1 - trial.side;
        if (seen_.emplace(trial.run, trial.pair, trial.side).second) pooled.trials.push_back(std::move(trial));
    }

    std::set<int> job_sizes_;
    std::map<std::string, bool> is_swapped_;  // by run
    std::set<std::tuple<std::string, std::uint64_t, std::size_t>> seen_;
};

}  // namespace

const char* name_of(Trial::Status status) { return status_names.at(static_cast<std::size_t>(status)); }

Comparison read_logs(const std::vector<std::string>& files) {
    LogReader reader;
    for (const std::string& file : files) reader.read(file, files.size() > 1);
    return std::move(reader.pooled);
}

Json as_json(const Trial& trial) {
    Json line = {{"run", trial.run},
                 {"pair", trial.pair},
                 {"side", base::side_names.at(trial.side)},
                 {"status", name_of(trial.status)},
                 {"value", trial.is_ok() ? Json(trial.value) : Json()},
                 {"seconds", trial.seconds}};
    if (!trial.detail.empty()) line["detail"] = trial.detail;
    if (!trial.notes.empty()) line["notes"] = trial.notes;
    if (!trial.selected.empty()) line["selected"] = trial.selected;
    return line;
}

Json as_json(const base::Side& side) { return std::map<std::string, std::string>(side.begin(), side.end()); }

TrialLog::TrialLog(std::filesystem::path path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    const std::string why = utils::errno_text();
    if (!file_)
        throw UsageError(
            fmt::format("cannot write the log {}: {}. Name another with --log", utils::quote(path_.native()), why));
    std::error_code error;
    if (std::filesystem::is_regular_file(path_, error) && ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 &&
        errno == EWOULDBLOCK)
        throw UsageError(fmt::format("another `tenon ab` is writing {}", utils::quote(path_.native())));
}

bool TrialLog::is_empty() const { return ::lseek(file_.get(), 0, SEEK_END) <= 0; }

std::string TrialLog::begin_run(const Comparison& comparison) {
    std::string run = fmt::format("{:016x}", utils::random_token());
    const Json header = {{"format", base::trial_log_format},
                         {"kind", "trials"},
                         {"run", run},
                         {"time", std::time(nullptr)},
                         {"a", as_json(comparison.sides[0])},
                         {"b", as_json(comparison.sides[1])},
                         {"settings", as_json(comparison.baseline)},
                         {"directory", comparison.folder},
                         {"command", comparison.measurement.command},
                         {"metric", comparison.measurement.metric},
                         {"higher_is_better", comparison.measurement.higher_is_better}};
    append((is_empty() ? "" : "\n") + json_line(header));  // the last line may be cut off
    return run;
}

void TrialLog::add(const Trial& trial) { append(json_line(as_json(trial))); }

void TrialLog::append(const std::string& line) {
    if (utils::write_all(file_.get(), line + '\n') && (::fdatasync(file_.get()) == 0 || errno == EINVAL)) return;
    const std::string why = utils::errno_text();
    throw Error(fmt::format("cannot write the log {}: {}", utils::quote(path_.native()), why));
}

}  // namespace tenon::tools
