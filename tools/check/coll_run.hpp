#pragma once

#include "tools/check/coll_case.hpp"
#include "utils/mapping.hpp"

#include <tenon/detail/binding.hpp>
#include <tenon/team.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon::check {

/// Runs coll cases on one rank of a real team. Calls are identified by their index among the cases.
class CollRun {
public:
    /// Collective. If `overlaps`, each case gets memory of its own, so that several can be pending. The cases must
    /// outlive this object.
    CollRun(Team team, std::span<const CollCase> cases, bool overlaps);

    /// Makes a blocking call.
    void run(std::size_t index);

    /// Makes an asynchronous call. Another thread may finish it.
    void start(std::size_t index);
    void finish(std::size_t index);

    /// Collective. Returns this rank's first error message, or an empty string.
    [[nodiscard]] std::string conclude();

private:
    struct Call {
        std::size_t offset = 0;  // of its memory
        CollCase::Buffers buffers;
        detail::Reducer reducer{};
        std::optional<detail::PendingCall> pending;
    };

    void begin(std::size_t index, detail::Binding::Duration patience);

    Team team_;
    std::span<const CollCase> cases_;
    std::vector<Call> calls_;
    std::optional<Symmetric<std::byte>> symmetric_;
    utils::Mapping ordinary_;
    std::vector<std::uint64_t> fingerprints_;
    std::string fault_;
};

}  // namespace tenon::check
