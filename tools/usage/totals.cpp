#include "tools/usage/totals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <tuple>

namespace tenon::tools {
namespace {

constexpr std::size_t most_components_in_row = 8;

std::string component_label(const JobRecord::Calls& calls) {
    return calls.framework.empty() ? mpi_label : calls.framework + ' ' + calls.component;
}

auto weight_of(const Sums& sums) { return std::tuple(sums.communication, sums.core_hours, sums.jobs, sums.calls); }

Sums sums_of(const JobRecord& record, const JobRecord::Calls& calls) {
    return {.communication = record.core_hours_of(calls), .calls = calls.calls, .bytes = calls.bytes};
}

}  // namespace

void Sums::add(const Sums& more) {
    jobs += more.jobs;
    core_hours += more.core_hours;
    measured_core_hours += more.measured_core_hours;
    communication += more.communication;
    calls += more.calls;
    bytes += more.bytes;
}

void SumTable::add(const Key& key, std::uint64_t job, Sums sums, const std::string* component) {
    Row& row = rows_[key];
    sums.jobs = std::exchange(row.last_job, job) == job ? 0 : 1;
    row.sums.add(sums);
    if (component != nullptr &&
        (row.by_component.size() < most_components_in_row || row.by_component.contains(*component)))
        row.by_component[*component] += sums.communication;
    if (rows_.size() == 2 * kept_rows) merge_lighter_half();
}

std::size_t SumTable::Hash::operator()(const Key& key) const {
    std::size_t hash = 0;
    for (const std::string& part : key) hash = hash * 31 + std::hash<std::string>()(part);
    return hash;
}

void SumTable::merge_lighter_half() {
    std::vector<decltype(rows_)::iterator> all;
    all.reserve(rows_.size());
    for (auto row = rows_.begin(); row != rows_.end(); ++row) all.push_back(row);
    std::ranges::nth_element(all, all.begin() + kept_rows, std::greater(),
                             [](auto row) { return weight_of(row->second.sums); });
    for (const auto light : std::span(all).subspan(kept_rows)) {
        rest_.add(light->second.sums);
        rows_.erase(light);
    }
}

std::vector<const std::pair<const SumTable::Key, SumTable::Row>*> SumTable::ranked() const {
    std::vector<const std::pair<const Key, Row>*> all;
    all.reserve(rows_.size());
    for (const auto& row : rows_) all.push_back(&row);
    std::ranges::sort(all, {}, [](const auto* row) -> const Key& { return row->first; });
    std::ranges::stable_sort(all, std::greater(), [](const auto* row) { return weight_of(row->second.sums); });
    return all;
}

std::string in_binary_units(std::size_t bytes) {
    if (bytes >= 1 << 20) return fmt::format("{}M", bytes >> 20);
    return bytes >= 1 << 10 ? fmt::format("{}K", bytes >> 10) : std::to_string(bytes);
}

std::string size_label(framework::SizeClass size) {
    if (size == framework::no_size) return "no size";
    if (size == framework::last_size_class) return "over " + in_binary_units(framework::largest_in(size - 1));
    return fmt::format("{}..{}", size == 1 ? "0" : in_binary_units(framework::largest_in(size - 1)),
                       in_binary_units(framework::largest_in(size)));
}

framework::SizeClass size_class_labelled(const std::string& label) {
    framework::SizeClass size = framework::last_size_class;
    while (size != framework::no_size && size_label(size) != label) --size;
    return size;
}

void Totals::add(const JobRecord& record) {
    const std::uint64_t job = ++jobs;
    Sums whole{.jobs = 1,
               .core_hours = record.core_hours(),
               .measured_core_hours = record.is_measured ? record.core_hours() : 0};
    SumTable::Key group = {record.program,
                           std::to_string(record.ranks),
                           std::to_string(record.nodes),
                           record.is_under_mpi ? "mpi" : "",
                           "",
                           ""};
    for (const JobRecord::Calls& one : record.calls) {
        const Sums sums = sums_of(record, one);
        const std::string sized = size_label(one.size);
        const std::string component = component_label(one);
        whole.add(sums);
        operations.add({one.operation}, job, sums);
        sizes.add({sized}, job, sums);
        components.add({component}, job, sums);
        calls.add({one.operation, sized, component}, job, sums);
        if (one.framework.empty()) left_to_mpi.add({one.component}, job, sums);
        if (!one.is_selectable || record.nodes == 0 || record.ranks == 1) continue;
        group[operation] = one.operation;
        group[size] = sized;
        like_jobs.add(group, job, sums, &component);
    }
    for (const JobRecord::Calls& one : record.details) {
        if (one.framework.empty()) {
            left_to_mpi.add({one.component}, job, sums_of(record, one));
        } else {
            details.add({one.operation, component_label(one)}, job, sums_of(record, one));
        }
    }
    all.add(whole);
    programs.add({record.program}, job, whole);

    for (const auto& [message, count] : record.fallbacks) fallbacks.add({message}, job, {.calls = count});
    for (const std::string& component : record.selected) selected.add({component}, job, {});
    if (record.why_no_part) stood_aside.add({*record.why_no_part}, job, {});
    jobs_in_experiments += record.took_part ? 1 : 0;
    unmeasured_jobs += record.is_measured ? 0 : 1;
    cache_hits += record.cache_hits;
    cache_misses += record.cache_misses;
    first_time = std::min(first_time, record.time.value_or(first_time));
    last_time = std::max(last_time, record.time.value_or(last_time));
}

void Totals::add(Skip skip, const std::string& file) {
    Skipped& some = skipped[skip];
    if (some.files++ == 0 || file < some.example) some.example = file;
}

}  // namespace tenon::tools
