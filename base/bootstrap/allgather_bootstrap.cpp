#include "base/bootstrap/allgather_bootstrap.hpp"

#include "utils/host_name.hpp"
#include "utils/log.hpp"
#include "utils/string_list.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

namespace tenon::base {
namespace {

class AllgatherBootstrap final : public Bootstrap {
public:
    explicit AllgatherBootstrap(Gathering gathering)
        : gathering_(std::move(gathering)), hosts_(gather(utils::host_name())) {
        std::vector<int> on_host;
        for (int rank = 0; rank < gathering_.size; ++rank) {
            if (AllgatherBootstrap::host_of(rank) == AllgatherBootstrap::host_of(gathering_.rank))
                on_host.push_back(rank);
        }
        set_rank(gathering_.rank, gathering_.size);
        regroup(on_host, on_host);
    }

    [[nodiscard]] std::string host_of(int rank) const override { return hosts_.at(static_cast<std::size_t>(rank)); }

    void put(const std::string& key, const std::string& value) override {
        unsent_.insert(unsent_.end(), {key, value});
        keep(proc_info().rank, key, value);
    }

    void fence() override {
        for (int rank = 0; const std::string& packed : gather(utils::pack(std::exchange(unsent_, {})))) {
            const utils::StringList pairs = utils::unpack(packed);
            for (std::size_t index = 0; index + 1 < pairs.size(); index += 2)
                keep(rank, pairs[index], pairs[index + 1]);
            ++rank;
        }
    }

    void put_deferred(const std::string& key, const std::string& value) override { put(key, value); }
    void barrier(const std::function<void()>& /*on_poll*/) override { fence(); }

    // The library that provides the allgather may have been finalized by then.
    [[nodiscard]] bool has_barrier_at_shutdown() const override { return false; }

    std::string get(int rank, const std::string& key) override {
        const std::scoped_lock lock(mutex_);
        const auto found = values_.find({rank, key});
        if (found == values_.end()) throw Error(fmt::format("rank {} has not published '{}'", rank, key));
        return found->second;
    }

    [[nodiscard]] std::optional<std::string> job_value(const std::string& /*key*/) const override { return {}; }
    void log(const std::string& message) override { utils::report(message); }

    // There is no launcher to ask. The other library's launcher ends the job when it sees this process exit.
    void abort(int /*status*/, const std::string& message) override {
        if (!message.empty()) log(fmt::format("rank {} aborted the job: {}", proc_info().rank, message));
    }

    void blame(int /*rank*/) noexcept override {}
    void register_cleanup(const std::filesystem::path& /*file*/) override {}
    void finish() noexcept override {}

private:
    // An allgather of strings of different lengths, padded to the longest.
    [[nodiscard]] utils::StringList gather(std::string own) const {
        const std::vector<std::uint64_t> sizes = gather_values(gathering_, std::uint64_t{own.size()});
        own.resize(std::max<std::uint64_t>(std::ranges::max(sizes), 1));
        std::string all(own.size() * sizes.size(), '\0');
        gathering_.allgather(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(all)));
        utils::StringList texts;
        for (const std::uint64_t size : sizes) texts.push_back(all.substr(texts.size() * own.size(), size));
        return texts;
    }

    void keep(int rank, const std::string& key, const std::string& value) {
        const std::scoped_lock lock(mutex_);
        values_[{rank, key}] = value;
    }

    Gathering gathering_;
    utils::StringList hosts_;
    utils::StringList unsent_;  // the keys and values put since the last fence, alternating
    std::mutex mutex_;          // guards `values_`; no other lock is taken under it
    std::map<std::pair<int, std::string>, std::string> values_;
};

}  // namespace

void check_gathering(const Gathering& gathering) {
    if (gathering.rank < 0 || gathering.rank >= gathering.size)
        throw UsageError(fmt::format("the gathering has the rank {} of {}", gathering.rank, gathering.size));
    if (!gathering.allgather) throw UsageError("the gathering has no allgather");
}

std::unique_ptr<Bootstrap> start_allgather_bootstrap(const Gathering& gathering) {
    check_gathering(gathering);
    return std::make_unique<AllgatherBootstrap>(gathering);
}

std::unique_ptr<Bootstrap> start_alone() {
    return start_allgather_bootstrap({.allgather = [](auto own, auto all) { std::ranges::copy(own, all.begin()); }});
}

}  // namespace tenon::base
