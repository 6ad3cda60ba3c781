#pragma once

#include "utils/environment.hpp"

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenon::base {

/// How ranks find each other before they have a transport.
class Bootstrap {
public:
    struct Place {
        int rank = 0;
        int size = 1;
        std::vector<int> local_ranks = {0};  ///< of this node, ascending
    };

    virtual ~Bootstrap() = default;

    [[nodiscard]] virtual const Place& place() const = 0;

    /// Each key is written once. Others can read it after the next fence.
    virtual void put(const std::string& key, const std::string& value) = 0;
    virtual void fence() = 0;

    /// From any thread.
    virtual std::string get(int rank, const std::string& key) = 0;

    /// Asks the launcher to remove a file when this rank ends, however it ends.
    virtual void register_cleanup(const std::filesystem::path& file) = 0;

    /// Tells the launcher that this rank has left properly. Only `place` may follow. The destructor does it otherwise.
    virtual void finish() noexcept = 0;
};

/// A job of one rank.
std::unique_ptr<Bootstrap> start_alone();

/// A client of the launcher's PMIx server. A connection or a fence that takes longer than `timeout` is an error.
std::unique_ptr<Bootstrap> start_pmix_client(std::chrono::nanoseconds timeout);

bool has_pmix_server(const utils::Environment& environment);

/// Whether a rank has started this process while its own Runtime lives. Such a process runs alone.
bool is_child_of_rank(const utils::Environment& environment);

/// What to tell the user, if a launcher without PMIx has started several processes that would each run alone.
std::optional<std::string> launcher_without_pmix(const utils::Environment& environment);

}  // namespace tenon::base
