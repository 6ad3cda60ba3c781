#include "tools/usage/job_record.hpp"

#include "tools/report/escape.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace tenon::tools {
namespace {

// Unlike the Json of the other tools, it finds a key in logarithmic time, and never copies a nested value as an object
// grows. So no file can make it slow, or overflow the stack.
using Document = nlohmann::json;

constexpr double most_ranks_in_record = 1 << 20;
constexpr double most_cores_per_rank = 4096;
constexpr double most_job_seconds = 366 * 24 * 3600;
constexpr double latest_time = 1e10;
constexpr double largest_count = 0x1p64;

constexpr const char* composite_component = "hierarchical";

struct Refusal : std::exception {
    explicit Refusal(Skip its_cause) : cause(its_cause) {}

    Skip cause;
};

void require(bool holds, Skip cause) {
    if (!holds) throw Refusal(cause);
}

double figure(const Document& object, const char* key, double least = 0, double most = largest_count) {
    const Document& value = object.at(key);
    require(value.is_number(), Skip::damaged);
    const auto number = value.get<double>();
    require(number >= least && number <= most, Skip::impossible);
    return number;
}

double figure_or_zero(const Document& object, const char* key) {
    return object.contains(key) ? figure(object, key) : 0;
}

int whole_number(const Document& object, const char* key, double most) {
    const double number = figure(object, key, 1, most);
    require(number == std::floor(number), Skip::impossible);
    return static_cast<int>(number);
}

std::string text_of(const Document& value) { return shortened(value.get_ref<const std::string&>(), longest_text); }

const Document::array_t& list_in(const Document& object, const char* key) {
    static const Document::array_t none;
    return object.contains(key) ? object.at(key).get_ref<const Document::array_t&>() : none;
}

const Document& object_in(const Document& object, const char* key) {
    static const Document none = Document::object();
    const Document& found = object.contains(key) ? object.at(key) : none;
    require(found.is_object(), Skip::damaged);
    return found;
}

JobRecord::Calls calls_in(const Document& row, bool is_left_to_mpi) {
    JobRecord::Calls calls{.operation = text_of(row.at("operation")),
                           .framework = is_left_to_mpi ? "" : text_of(row.at("framework")),
                           .component = text_of(row.at(is_left_to_mpi ? "reason" : "component")),
                           .is_selectable = false,
                           .calls = figure(row, "calls"),
                           .bytes = figure_or_zero(row, "bytes"),
                           .seconds = figure_or_zero(row, "seconds")};
    require(is_left_to_mpi || !calls.framework.empty(), Skip::damaged);
    calls.is_selectable =
        is_left_to_mpi ? row.value("selectable", false) : calls.framework == "barrier" || calls.framework == "coll";
    if (row.contains("min_bytes"))
        calls.size = framework::size_class_of(static_cast<std::size_t>(figure(row, "min_bytes", 0, 0x1p62)));
    return calls;
}

// A summary also lists what runs inside a collective: a transport's sends, and a composite's children. It does not say
// which calls were a child's, so all the other rows of a composite's framework are set aside. And it lists the calls
// that it has left to the MPI twice, once with their time and once with their reason.
void set_inner_calls_aside(JobRecord& record) {
    std::set<std::string> with_composite;
    for (const JobRecord::Calls& one : record.calls) {
        if (one.component == composite_component) with_composite.insert(one.framework);
    }
    const auto is_outer = [&](const JobRecord::Calls& one) {
        if (with_composite.contains(one.framework))
            return one.component == composite_component || one.component == "native";
        return one.framework == "barrier" || one.framework == "coll" || one.framework == "runtime";
    };
    const auto inner = std::ranges::stable_partition(record.calls, is_outer);
    record.details.assign(inner.begin(), inner.end());
    record.calls.erase(inner.begin(), inner.end());
}

// The calls of different teams may overlap. A job makes their sum fit before it writes a run record, but not before it
// writes a summary.
void check_time_in_calls(JobRecord& record, bool is_summary) {
    const double available = record.seconds * record.ranks;
    const double with_rounding = 1.01 * available + 0.001;
    double sum = 0;
    for (const JobRecord::Calls& one : record.calls) {
        sum += one.seconds;
        require((is_summary ? one.seconds : sum) <= with_rounding, Skip::impossible);
    }
    for (const JobRecord::Calls& one : record.details)
        require(one.seconds <= with_rounding * most_cores_per_rank, Skip::impossible);
    if (sum <= available) return;
    for (JobRecord::Calls& one : record.calls) one.seconds *= available / sum;
}

void read_experiment(const Document& experiment, JobRecord& record) {
    const std::string state = experiment.value("state", "");
    record.took_part = state == "took_part";
    if (state != "stood_aside") return;
    const std::string reason = shortened(experiment.value("reason", ""), longest_text);
    record.why_no_part = reason.substr(0, reason.find(':'));
}

JobRecord record_in(const Document& document) {
    const double format = figure(document, "format", -HUGE_VAL, HUGE_VAL);
    require(format == 1, format > 1 ? Skip::newer : Skip::damaged);
    const bool is_summary = !document.contains("selected");
    JobRecord record;
    record.is_measured = document.contains("operations");
    require(record.is_measured || !is_summary, Skip::damaged);

    record.ranks = whole_number(document, "ranks", most_ranks_in_record);
    if (document.contains("nodes")) record.nodes = whole_number(document, "nodes", record.ranks);
    record.cores =
        document.contains("cores") ? figure(document, "cores", 1, most_cores_per_rank * record.ranks) : record.ranks;
    record.seconds = figure(document, "seconds", 0, most_job_seconds);
    if (document.contains("time")) record.time = static_cast<std::int64_t>(figure(document, "time", 0, latest_time));
    const Document& job = object_in(document, "job");
    if (job.contains("program")) record.program = text_of(job.at("program"));
    record.is_under_mpi = job.value("mpi", document.contains("left_to_mpi"));
    read_experiment(object_in(document, "experiment"), record);

    for (const Document& row : list_in(document, "operations")) record.calls.push_back(calls_in(row, false));
    for (const Document& row : list_in(document, "left_to_mpi")) record.calls.push_back(calls_in(row, true));
    if (is_summary) set_inner_calls_aside(record);
    check_time_in_calls(record, is_summary);

    for (const Document& row : list_in(document, "fallbacks"))
        record.fallbacks.emplace_back(text_of(row.at("message")), figure(row, "count"));
    for (const auto& [framework, names] : object_in(document, "selected").items()) {
        const std::string prefix = shortened(framework, longest_text) + ' ';
        for (const Document& name : names.get_ref<const Document::array_t&>())
            record.selected.push_back(shortened(prefix + text_of(name), longest_text));
    }
    record.cache_hits = figure_or_zero(object_in(document, "rcache"), "hits");
    record.cache_misses = figure_or_zero(object_in(document, "rcache"), "misses");
    return record;
}

}  // namespace

const char* describe(Skip skip) {
    constexpr std::array causes = {"not a regular file", "unreadable",        "too large", "damaged",
                                   "a newer format",     "impossible figures"};
    return causes.at(static_cast<std::size_t>(skip));
}

std::variant<JobRecord, Skip> parse_job_record(std::string_view text) {
    try {
        return record_in(Document::parse(text));
    } catch (const Refusal& refusal) {
        return refusal.cause;
    } catch (const Document::exception&) {
        return Skip::damaged;
    }
}

}  // namespace tenon::tools
