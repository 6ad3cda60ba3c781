// The conformance cases of pacer components.
#include "framework/pacer/pacer.hpp"
#include "tools/check/cases/case.hpp"
#include "tools/check/job_checks.hpp"
#include "tools/check/simulator/cluster.hpp"

#include <fmt/core.h>

#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>

namespace tenon::check {
namespace {

/// Drives a pacer component as the runtime would, with random tensors, and checks every chunk that it returns.
class PacerHost {
public:
    explicit PacerHost(Standalone& standalone) : job_(standalone.configuration, {}) {
        try {
            policy_.emplace(standalone.component, shape_);
        } catch (const framework::Declined& declined) {
            throw Skipped(declined.what());
        }
    }

    [[nodiscard]] bool is_loaded() const { return !in_flight_.empty(); }

    void add_one() {
        const std::uint64_t element_size = std::array{1U, 4U, 8U, 12U, 5000U}.at(random_() % 5);
        const std::uint64_t count = 1 + random_() % (std::uint64_t{1} << random_() % 25) / element_size;
        const std::string name = "t" + std::to_string(++last_id_);
        const tenon_pacer_tensor tensor{.struct_size = sizeof tensor,
                                        .priority = static_cast<std::int32_t>(random_() % 7) - 3,
                                        .id = last_id_,
                                        .name = name.c_str(),
                                        .bytes = count * element_size,
                                        .element_size = element_size,
                                        .kind = random_() % 3 * element_size};
        left_[last_id_] = tensor;
        policy_->add(tensor);
        take_chunks();
    }

    void end_chunk() {
        bytes_in_flight_ -= in_flight_.front();
        in_flight_.pop_front();
        take_chunks();
    }

private:
    void take_chunks() {
        for (;;) {
            const std::span<const tenon_pacer_piece> chunk = policy_->next(
                {sizeof(tenon_pacer_load), static_cast<std::uint32_t>(in_flight_.size()), bytes_in_flight_});
            if (chunk.empty()) break;
            bytes_in_flight_ += in_flight_.emplace_back(take(chunk));
        }
        require(is_loaded() || left_.empty(),
                fmt::format("it held back {} tensors although nothing was in flight", left_.size()));
    }

    std::uint64_t take(std::span<const tenon_pacer_piece> chunk) {
        std::uint64_t bytes = 0;
        std::set<std::uint64_t> tensors;
        std::set<std::uint64_t> kinds;
        for (const tenon_pacer_piece& piece : chunk) {
            require(tensors.insert(piece.tensor).second, "a chunk had two pieces of one tensor");
            require(left_.contains(piece.tensor),
                    fmt::format("it handed out tensor {}, which has no bytes left", piece.tensor));
            tenon_pacer_tensor& tensor = left_.at(piece.tensor);
            require(piece.bytes != 0 && piece.bytes % tensor.element_size == 0 && piece.bytes <= tensor.bytes,
                    fmt::format("it handed out {} bytes of a tensor that had {} left, in elements of {}", piece.bytes,
                                tensor.bytes, tensor.element_size));
            kinds.insert(tensor.kind);
            bytes += piece.bytes;
            tensor.bytes -= piece.bytes;
            if (tensor.bytes == 0) left_.erase(piece.tensor);
        }
        require(chunk.size() == 1 || (kinds.size() == 1 && !kinds.contains(0)),
                "it fused tensors that may not share a chunk");
        return bytes;
    }

    SimulatedJob job_;
    const tenon_team_shape shape_ = framework::shape_of(Cluster().sites(), false, true);
    std::optional<framework::PacerPolicy> policy_;
    std::mt19937_64 random_{1};
    std::uint64_t last_id_ = 0;
    std::map<std::uint64_t, tenon_pacer_tensor> left_;
    std::deque<std::uint64_t> in_flight_;
    std::uint64_t bytes_in_flight_ = 0;
};

void hand_out_every_byte(Standalone& standalone) {
    PacerHost host(standalone);
    for (int burst = 1; burst <= 100; ++burst) {
        for (int tensor = 0; tensor < burst % 17; ++tensor) host.add_one();
        for (int chunk = 0; host.is_loaded() && (chunk < 5 || burst % 10 == 0); ++chunk) host.end_chunk();
    }
    for (int tensor = 0; tensor < 20; ++tensor) host.add_one();  // `destroy` must cope with these
}

std::string pace_a_job(InJob& job) {
    job.require_use();
    return check_named_collectives(job.runtime.world());
}

}  // namespace

Cases pacer_cases() {
    const char* const clause =
        "pacer.h, next: hands out every byte once, in whole elements, fuses only tensors of one kind, and never "
        "returns "
        "TENON_RETRY while it has tensors and the load is empty";
    return {{"hands_out_every_byte", clause, hand_out_every_byte}, {"named_collectives", clause, pace_a_job}};
}

}  // namespace tenon::check
