#include "tools/cache/cache.hpp"

#include "base/staging/cache.hpp"
#include "tools/exit_status.hpp"
#include "tools/json_text.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <iostream>

namespace tenon::tools {
namespace {

using Listings = std::vector<base::Cache::Listing>;

std::string last_use_of(const base::Cache::Listing& entry) {
    return fmt::format("{:%FT%T}Z", fmt::gmtime(entry.last_used));
}

/// Removes the entries that exceed a limit, and returns them. For each it tries two file locks, and waits for neither:
/// the one that shows that no job uses the entry, and then the one that excludes a job that replaces it.
Listings prune(const base::Cache& cache, const CacheOptions& options, int& status) {
    base::Lease::sweep(options.directory);
    base::Lease::sweep(cache.folder());
    Listings removed;
    std::uint64_t size = 0;
    for (const base::Cache::Listing& entry : cache.list()) {
        size += entry.size;
        const bool is_old = options.max_age && std::time(nullptr) - entry.last_used >=
                                                   std::chrono::ceil<std::chrono::seconds>(*options.max_age).count();
        if (!is_old && size <= options.max_size.value_or(size) && options.max_size != 0) continue;
        try {
            const std::optional<base::File> unused = cache.try_lock_unused(entry.name);
            if (!unused) {
                utils::report(utils::quote(entry.key) + " stays, because a running job uses it.");
                continue;
            }
            const auto lock = cache.try_lock(entry.name);
            if (!lock) continue;  // a job is replacing it
            cache.remove(entry.name);
            removed.push_back(entry);
        } catch (const Error& error) {
            utils::report(error.what());
            status = failure;
        }
    }
    return removed;
}

void print_json(const base::Cache& cache, const Listings& entries) {
    auto list = Json::array();
    for (const base::Cache::Listing& entry : entries)
        list.push_back({{"key", entry.key},
                        {"file", cache.file_of(entry.name).native()},
                        {"bytes", entry.size},
                        {"last_used", last_use_of(entry)}});
    std::cout << json_page(Json{{"entries", list}});
}

}  // namespace

int cache(const CacheOptions& options) {
    if (!std::filesystem::is_directory(options.directory))
        throw UsageError(utils::quote(options.directory) + " is no directory");
    const base::Cache store(options.directory);
    const bool prunes = options.max_age || options.max_size;
    int status = success;
    const Listings entries = prunes ? prune(store, options, status) : store.list();
    if (options.as_json) {
        print_json(store, entries);
        return status;
    }
    std::uint64_t total = 0;
    for (const base::Cache::Listing& entry : entries) {
        std::cout << fmt::format("{}  {:>10}  {}  {}\n", last_use_of(entry), utils::describe_size(entry.size),
                                 entry.name, utils::quote(entry.key));
        total += entry.size;
    }
    std::cout << fmt::format("{}{} {}, {}\n", prunes ? "removed " : "", entries.size(),
                             entries.size() == 1 ? "entry" : "entries", utils::describe_size(total));
    return status;
}

}  // namespace tenon::tools
