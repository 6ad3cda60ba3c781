#include "base/bootstrap/bootstrap.hpp"
#include "mca_params/values.hpp"
#include "utils/host_name.hpp"
#include "utils/log.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <array>
#include <map>
#include <utility>

namespace tenon::base {
namespace {

class Alone final : public Bootstrap {
public:
    [[nodiscard]] const Place& place() const override { return place_; }
    [[nodiscard]] std::string host_of(int /*rank*/) const override { return utils::host_name(); }
    void put(const std::string& key, const std::string& value) override { values_[key] = value; }
    void fence() override {}
    void offer(const std::string& key, const std::string& value) override { put(key, value); }
    void meet(const std::function<void()>& /*look*/) override {}

    std::string get(int rank, const std::string& key) override {
        const auto found = values_.find(key);
        if (rank != 0 || found == values_.end()) throw Error(fmt::format("rank {} has not published '{}'", rank, key));
        return found->second;
    }

    [[nodiscard]] std::optional<std::string> job_value(const std::string& /*key*/) const override { return {}; }
    void log(const std::string& message) override { utils::report(message); }
    void abort(int /*status*/, const std::string& message) override {
        if (!message.empty()) log("rank 0 aborted the job: " + message);
    }

    void blame(int /*rank*/) noexcept override {}

    // A rank alone has nobody to name a file for.
    void register_cleanup(const std::filesystem::path& /*file*/) override {}
    void finish() noexcept override {}

private:
    Place place_;
    std::map<std::string, std::string> values_;
};

}  // namespace

std::unique_ptr<Bootstrap> start_alone() { return std::make_unique<Alone>(); }

bool has_pmix_server(const utils::Environment& environment) {
    return environment.contains("PMIX_NAMESPACE") && environment.contains("PMIX_RANK");
}

std::optional<std::string> launcher_without_pmix(const utils::Environment& environment) {
    static constexpr std::array<std::pair<const char*, const char*>, 3> launchers = {{
        {"SLURM_STEP_NUM_TASKS", "Use `srun --mpi=pmix`"},
        {"PMI_SIZE", "Use `tenon run`, Open MPI's `mpirun`, `prterun` or `srun --mpi=pmix`"},
        {"OMPI_COMM_WORLD_SIZE", "Use `tenon run`, or the `mpirun` of Open MPI 4 or later"},
    }};
    for (const auto& [variable, fix] : launchers) {
        const std::int64_t size = params::parse_integer(utils::value_of(environment, variable)).value_or(1);
        if (size <= 1) continue;
        return fmt::format(
            "the launcher started {} processes ({}) without PMIx, so each would run as a job of one "
            "rank. {}, or set startup_alone = true if that is what you want",
            size, variable, fix);
    }
    return std::nullopt;
}

}  // namespace tenon::base
