// Priority scheduling with a credit window: the chunk of the most urgent tensor starts next, as long as the bytes in
// flight fit in the window. So a newly eligible urgent tensor waits for at most one window. See Peng et al., "A generic
// communication scheduler for distributed DNN training acceleration", SOSP 2019.
#include <tenon/mca/pacer.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>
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
        queue_.emplace(SortKey{tensor.priority, tensor.name, tensor.id},
                       Remainder{tensor.id, tensor.bytes, tensor.element_size, is_small ? tensor.kind : 0});
    }

    std::span<const tenon_pacer_piece> next(const tenon_pacer_load& load) {
        // Hold a small tensor back while two chunks are in flight, so that others can arrive and be fused with it.
        if (queue_.empty() || (queue_.begin()->second.fusion_kind != 0 && load.chunks >= 2)) return {};
        const std::uint64_t bytes = build_chunk();
        if (load.chunks != 0 && load.bytes + bytes > window_) return {};
        for (const tenon_pacer_piece& piece : chunk_) {
            queue_.begin()->second.bytes -= piece.bytes;
            if (queue_.begin()->second.bytes == 0) queue_.erase(queue_.begin());
        }
        return chunk_;
    }

private:
    /// Priority, name and id. The name breaks ties, so that the order does not depend on when tensors arrive.
    using SortKey = std::tuple<std::int32_t, std::string, std::uint64_t>;

    /// The part of a tensor that has not been started.
    struct Remainder {
        std::uint64_t id;
        std::uint64_t bytes;
        std::uint64_t element_size;
        std::uint64_t fusion_kind;  ///< the kind that it may be fused with, or 0
    };

    static std::uint64_t size_in(const tenon_value& value) { return static_cast<std::uint64_t>(value.integer); }

    /// Fills `chunk_` from the front of the queue, without changing the queue. Returns the chunk's size in bytes.
    std::uint64_t build_chunk() {
        const Remainder& first = queue_.begin()->second;
        std::uint64_t bytes =
            std::min(first.bytes, std::max(first.element_size, chunk_size_ - chunk_size_ % first.element_size));
        chunk_.assign(1, {first.id, bytes});
        for (auto other = std::next(queue_.begin()); first.fusion_kind != 0 && other != queue_.end(); ++other) {
            const Remainder& rest = other->second;
            if (rest.fusion_kind != first.fusion_kind || bytes + rest.bytes > chunk_size_) break;
            chunk_.push_back({rest.id, rest.bytes});
            bytes += rest.bytes;
        }
        return bytes;
    }

    std::uint64_t chunk_size_;
    std::uint64_t fusion_size_;
    std::uint64_t window_;
    std::map<SortKey, Remainder> queue_;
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
