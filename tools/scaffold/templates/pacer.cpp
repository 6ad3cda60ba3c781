// Tensors go in the order in which they became eligible, one chunk at a time. <tenon/mca/pacer.h> has the contract of
// each method.
#include <tenon/mca/pacer.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "0",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "The highest is chosen, unless a list names one."},
};

class Pacer {
public:
    static int query(Host host, const tenon_team_shape& /*shape*/) {
        return static_cast<int>(host.parameter("priority").integer);
    }

    Pacer(Host host, const tenon_team_shape& /*shape*/)
        : chunk_size_(static_cast<std::uint64_t>(host.parameter("pacer_chunk_size").integer)) {}

    void add(const tenon_pacer_tensor& tensor) { queue_.push_back({tensor.id, tensor.bytes, tensor.element_size}); }

    std::span<const tenon_pacer_piece> next(const tenon_pacer_load& load) {
        if (queue_.empty() || load.chunks != 0) return {};
        Tensor& first = queue_.front();
        piece_ = {first.id, std::clamp(chunk_size_ / first.element_size * first.element_size, first.element_size,
                                       first.bytes_left)};
        first.bytes_left -= piece_.bytes;
        if (first.bytes_left == 0) queue_.pop_front();
        return {&piece_, 1};
    }

private:
    struct Tensor {
        std::uint64_t id;
        std::uint64_t bytes_left;
        std::uint64_t element_size;
    };

    std::uint64_t chunk_size_;
    std::deque<Tensor> queue_;
    tenon_pacer_piece piece_{};
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::pacer<Pacer>({
    .name = "@NAME@",
    .version = "0.1",
    .description = "Tensors in order, one chunk at a time",
    .parameters = parameters,
}))
