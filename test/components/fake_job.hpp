#pragma once

#include "utils/mapping.hpp"

#include <tenon/mca/adapter.hpp>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>

namespace tenon::test {

/// The host's services for the transports of several ranks, all in this process. Node memory faults until it has been
/// committed.
class FakeJob {
public:
    explicit FakeJob(int ranks) {
        for (int rank = 0; rank < ranks; ++rank) {
            Rank& made = ranks_.emplace_back(Rank{this, {sizeof(tenon_job), rank, ranks, rank, ranks, 1}});
            made.table.header = {sizeof(tenon_host), TENON_HOST_MAJOR, TENON_HOST_MINOR};
            made.table.context = &made;
            made.table.job = &made.job;
            add_basics(made.table);
            add_exchange(made.table);
            add_node_memory(made.table);
        }
    }

    mca::Host host(int rank) { return mca::Host(&ranks_.at(static_cast<std::size_t>(rank)).table); }

    std::set<std::byte*> committed_pages() {
        const std::scoped_lock lock(mutex_);
        return committed_;
    }

    /// The reason that came with the first lost peer, or else an empty text.
    std::string loss() {
        const std::scoped_lock lock(mutex_);
        return loss_;
    }

    std::map<std::string, std::int64_t> parameters;  ///< any other is 0, and the text of each is empty
    std::function<bool(int)> may_be_stopped = [](int /*rank*/) { return false; };
    std::size_t pages_left = SIZE_MAX;  ///< a commit that needs more takes these, and then fails
    std::atomic<int> lost_rank = -1;

private:
    struct Rank {
        FakeJob* owner;
        tenon_job job;
        tenon_host table = {};
    };

    static FakeJob& of(const tenon_host* host) { return *static_cast<Rank*>(host->context)->owner; }

    static void add_basics(tenon_host& table) {
        table.log = [](const tenon_host* /*host*/, std::int32_t /*level*/, const char* /*message*/) {};
        table.parameter = [](const tenon_host* host, const char* name, tenon_value* value) -> tenon_status {
            const auto& all = of(host).parameters;
            *value = {1, all.contains(name) ? all.at(name) : 0, 0, ""};
            return TENON_OK;
        };
        table.local_rank_of = [](const tenon_host* /*host*/, std::int32_t rank) { return rank; };
        table.wake = [](const tenon_host* /*host*/, std::int32_t /*rank*/) {};
        table.has_failed = [](const tenon_host* host) { return of(host).lost_rank < 0 ? 0 : 1; };
        table.lose_peer = [](const tenon_host* host, std::int32_t rank, const char* reason) {
            const std::scoped_lock lock(of(host).mutex_);
            if (of(host).loss_.empty()) of(host).loss_ = reason;
            of(host).lost_rank = rank;
        };
        table.may_be_stopped = [](const tenon_host* host, std::int32_t rank) {
            return of(host).may_be_stopped(rank) ? 1 : 0;
        };
    }

    static void add_exchange(tenon_host& table) {
        table.publish = [](const tenon_host* host, const char* key, const void* data,
                           std::size_t size) -> tenon_status {
            of(host).published_[{host->job->rank, key}].assign(static_cast<const char*>(data), size);
            return TENON_OK;
        };
        table.lookup = [](const tenon_host* host, std::int32_t rank, const char* key, void* data,
                          std::size_t* size) -> tenon_status {
            const std::string& value = of(host).published_.at({rank, key});
            if (std::exchange(*size, value.size()) < value.size()) return TENON_NO_MEMORY;
            value.copy(static_cast<char*>(data), value.size());
            return TENON_OK;
        };
        table.job_blob = [](const tenon_host* /*host*/, const void** data, std::size_t* size) -> tenon_status {
            static constexpr std::uint64_t token = 42;
            *data = &token;
            *size = sizeof token;
            return TENON_OK;
        };
    }

    static void add_node_memory(tenon_host& table) {
        table.map_node_memory = [](const tenon_host* host, const char* name, std::size_t size,
                                   void** address) -> tenon_status {
            const auto [area, is_new] = of(host).areas_.try_emplace(name, size, MAP_PRIVATE | MAP_ANONYMOUS);
            *address = area->second.data();
            return !is_new || ::mprotect(*address, size, PROT_NONE) == 0 ? TENON_OK : TENON_ERROR;
        };
        table.commit_node_memory = [](const tenon_host* host, void* address, std::size_t size) -> tenon_status {
            return of(host).commit(utils::pages_around(address, size)) ? TENON_OK : TENON_NO_MEMORY;
        };
        table.decommit_node_memory = [](const tenon_host* host, void* address, std::size_t size) {
            of(host).decommit({static_cast<std::byte*>(address), size});
        };
    }

    bool commit(std::span<std::byte> pages) {
        const std::scoped_lock lock(mutex_);
        for (std::size_t at = 0; at < pages.size(); at += utils::page_size()) {
            if (committed_.contains(&pages[at])) continue;
            if (pages_left == 0 || ::mprotect(&pages[at], 1, PROT_READ | PROT_WRITE) != 0) return false;
            --pages_left;
            committed_.insert(&pages[at]);
        }
        return true;
    }

    void decommit(std::span<std::byte> pages) {
        const std::scoped_lock lock(mutex_);
        committed_.erase(committed_.lower_bound(pages.data()), committed_.lower_bound(pages.data() + pages.size()));
        ::mprotect(pages.data(), pages.size(), PROT_NONE);
    }

    std::deque<Rank> ranks_;
    std::map<std::pair<int, std::string>, std::string> published_;
    std::map<std::string, utils::Mapping> areas_;
    std::mutex mutex_;  // guards the next two
    std::string loss_;
    std::set<std::byte*> committed_;
};

}  // namespace tenon::test
