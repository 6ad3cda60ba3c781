#include "tools/bench/selection.hpp"

#include "mca_params/values.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::tools {
namespace {

constexpr std::size_t largest_size = std::size_t{1} << 30;

Benchmark sized(Benchmark benchmark, std::size_t bytes) {
    benchmark.bytes = bytes;
    benchmark.name += bytes % (1U << 20) == 0 ? fmt::format("_{}MiB", bytes >> 20)
                      : bytes % 1024 == 0     ? fmt::format("_{}KiB", bytes >> 10)
                                              : fmt::format("_{}B", bytes);
    return benchmark;
}

std::size_t size_in(const std::string& text) {
    const auto size = static_cast<std::size_t>(params::parse_size(text).value_or(0));
    if (size != 0 && size <= largest_size && size % sizeof(std::int64_t) == 0) return size;
    throw UsageError(
        fmt::format("{} is no size for a benchmark: it must be a multiple of 8, up to 1G", utils::quote(text)));
}

std::vector<Benchmark> members_of(const BenchmarkFamily& family, const std::string& name,
                                  const std::vector<std::size_t>& sizes, bool is_exact) {
    const std::string& stem = family.benchmark.name;
    if (family.usual_sizes.empty())
        return std::vector((is_exact ? name == stem : stem.starts_with(name)) ? 1U : 0U, family.benchmark);
    if (name.starts_with(stem + '_') && name.ends_with('B') && params::parse_size(name.substr(stem.size() + 1)))
        return {sized(family.benchmark, size_in(name.substr(stem.size() + 1)))};
    std::vector<Benchmark> members;
    for (const std::size_t size : sizes.empty() ? family.usual_sizes : sizes) {
        if (Benchmark one = sized(family.benchmark, size); is_exact ? name == stem : one.name.starts_with(name))
            members.push_back(std::move(one));
    }
    return members;
}

}  // namespace

std::vector<std::string> benchmark_names() {
    std::vector<std::string> names;
    for (const BenchmarkFamily& family : benchmark_families()) names.push_back(family.benchmark.name);
    return names;
}

std::vector<Benchmark> select_benchmarks(const std::vector<std::string>& names, const std::vector<std::size_t>& sizes,
                                         bool is_exact) {
    std::vector<Benchmark> selected;
    std::vector<std::string> unknown = names;
    for (const BenchmarkFamily& family : benchmark_families()) {
        for (const std::string& name : names.empty() ? std::vector<std::string>{""} : names) {
            for (Benchmark& one : members_of(family, name, sizes, is_exact && !names.empty())) {
                std::erase(unknown, name);
                if (std::ranges::count(selected, one.name, &Benchmark::name) == 0) selected.push_back(std::move(one));
            }
        }
    }
    if (unknown.empty()) return selected;
    throw UsageError(fmt::format("there is no benchmark {}.{} See `tenon bench --help`.", utils::quote(unknown.front()),
                                 utils::suggestion(unknown.front(), benchmark_names())));
}

std::vector<std::size_t> parse_sizes(const std::string& text) {
    std::vector<std::size_t> sizes;
    for (const std::string& part : utils::split(text, ',')) {
        const std::size_t dots = part.find("..");
        const std::size_t last = size_in(dots == std::string::npos ? part : part.substr(dots + 2));
        if (size_in(part.substr(0, dots)) > last) throw UsageError(utils::quote(part) + " ends below its start");
        for (std::size_t size = size_in(part.substr(0, dots)); size <= last; size *= 2) sizes.push_back(size);
    }
    if (sizes.empty()) throw UsageError("--sizes has no size");
    return sizes;
}

}  // namespace tenon::tools
