// The baseline policy, which does no scheduling: it starts whole tensors in the order in which they became eligible.
#include <tenon/mca/pacer.hpp>

#include <deque>
#include <span>

namespace tenon::fifo_pacer {
namespace {

class Pacer {
public:
    static int query(mca::Host /*host*/, const tenon_team_shape& /*shape*/) { return 10; }

    Pacer(mca::Host /*host*/, const tenon_team_shape& /*shape*/) {}

    void add(const tenon_pacer_tensor& tensor) { queue_.push_back({tensor.id, tensor.bytes}); }

    std::span<const tenon_pacer_piece> next(const tenon_pacer_load& /*load*/) {
        if (queue_.empty()) return {};
        chunk_ = queue_.front();
        queue_.pop_front();
        return {&chunk_, 1};
    }

private:
    std::deque<tenon_pacer_piece> queue_;
    tenon_pacer_piece chunk_{};
};

}  // namespace
}  // namespace tenon::fifo_pacer

TENON_EXPORT_COMPONENT(tenon::mca::pacer<tenon::fifo_pacer::Pacer>({
    .name = "fifo",
    .version = PACKAGE_VERSION,
    .description = "Whole tensors, in the order in which they became eligible",
}))
