// The most urgent chunk goes next, inside a window of credit: Peng et al., "A generic communication scheduler for
// distributed DNN training acceleration", SOSP 2019. An urgent arrival waits for at most one window.
#include <tenon/mca/pacer.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace tenon::priority_pacer {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "fusion_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .default_value = "256K",
                    .help = "Tensors of up to this size share a chunk, if they are next in turn. 0 means never."},
    tenon_parameter{.name = "window",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .help = "The bytes that may be in flight. One chunk always may. If unset, two chunks."},
};

class Pacer {
public:
    static int query(mca::Host /*host*/, const tenon_team_shape& /*shape*/) { return 50; }

    Pacer(mca::Host host, const tenon_team_shape& /*shape*/)
        : chunk_size_(size_in(host.parameter("pacer_chunk_size"))),
          fusion_size_(std::min(chunk_size_, size_in(host.parameter("fusion_size")))),
          window_(host.parameter("window").is_set != 0 ? size_in(host.parameter("window")) : 2 * chunk_size_) {}

    void add(const tenon_pacer_tensor& tensor) {
        const bool is_small = tensor.bytes <= fusion_size_;
        queue_.emplace(Rank{tensor.priority, tensor.name, tensor.id},
                       Rest{tensor.id, tensor.bytes, tensor.element_size, is_small ? tensor.kind : 0});
    }

    std::span<const tenon_pacer_piece> next(const tenon_pacer_load& load) {
        // While two chunks run, small tensors gather.
        if (queue_.empty() || (queue_.begin()->second.fusing != 0 && load.chunks >= 2)) return {};
        const std::uint64_t bytes = draft_chunk();
        if (load.chunks != 0 && load.bytes + bytes > window_) return {};
        for (const tenon_pacer_piece& piece : chunk_) {
            queue_.begin()->second.bytes -= piece.bytes;
            if (queue_.begin()->second.bytes == 0) queue_.erase(queue_.begin());
        }
        return chunk_;
    }

private:
    /// Ties go by name, so that the order does not depend on that of arrival.
    using Rank = std::tuple<std::int32_t, std::string, std::uint64_t>;

    struct Rest {
        std::uint64_t id;
        std::uint64_t bytes;
        std::uint64_t element_size;
        std::uint64_t fusing;  ///< the kind that it may be fused with, or 0
    };

    static std::uint64_t size_in(const tenon_value& value) { return static_cast<std::uint64_t>(value.integer); }

    /// Returns its bytes.
    std::uint64_t draft_chunk() {
        const Rest& first = queue_.begin()->second;
        std::uint64_t bytes =
            std::min(first.bytes, std::max(first.element_size, chunk_size_ - chunk_size_ % first.element_size));
        chunk_.assign(1, {first.id, bytes});
        for (auto other = std::next(queue_.begin()); first.fusing != 0 && other != queue_.end(); ++other) {
            const Rest& rest = other->second;
            if (rest.fusing != first.fusing || bytes + rest.bytes > chunk_size_) break;
            chunk_.push_back({rest.id, rest.bytes});
            bytes += rest.bytes;
        }
        return bytes;
    }

    std::uint64_t chunk_size_;
    std::uint64_t fusion_size_;
    std::uint64_t window_;
    std::map<Rank, Rest> queue_;
    std::vector<tenon_pacer_piece> chunk_;
};

}  // namespace
}  // namespace tenon::priority_pacer

TENON_EXPORT_COMPONENT(tenon::mca::pacer<tenon::priority_pacer::Pacer>({
    .name = "priority",
    .version = PACKAGE_VERSION,
    .description = "The most urgent chunk first, inside a window of credit",
    .parameters = tenon::priority_pacer::parameters,
}))
