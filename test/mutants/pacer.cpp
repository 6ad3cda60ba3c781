// A pacer that sends the most urgent tensor first and fuses its neighbours, and the bugs of pacer.tsv.
#include "bug.hpp"

#include <tenon/mca/pacer.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <thread>
#include <utility>
#include <vector>

namespace {

using tenon::mca::Host;
using tenon::test::has_bug;

class Pacer {
public:
    static int query(Host /*host*/, const tenon_team_shape& /*shape*/) { return 0; }

    Pacer(Host host, const tenon_team_shape& shape)
        : chunk_size_(static_cast<std::uint64_t>(host.parameter("pacer_chunk_size").integer)),
          window_(has_bug("no_window_for_one_rank") ? static_cast<std::uint32_t>(std::min(shape.ranks - 1, 2)) : 2) {}

    void add(const tenon_pacer_tensor& tensor) {
        if (has_bug("drops_beyond_4096") && queue_.size() == 4096) return;
        tenon_pacer_tensor kept = tensor;
        if (has_bug("narrow_bytes")) kept.bytes = static_cast<std::uint32_t>(tensor.bytes);
        if (has_bug("narrow_id")) kept.id = static_cast<std::uint32_t>(tensor.id);
        if (has_bug("narrow_kind")) kept.kind = static_cast<std::uint32_t>(tensor.kind);
        queue_.emplace(std::pair(tensor.priority, has_bug("one_for_each_priority") ? 0 : tensor.id), kept);
    }

    std::span<const tenon_pacer_piece> next(const tenon_pacer_load& load) {
        if (has_bug("sleeps_when_full") && load.chunks >= window_)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        if (queue_.empty() || load.chunks >= window_) return {};
        const Tensor& first = queue_.begin()->second;
        if (has_bug("waits_for_company") && queue_.size() == 1 && first.kind != 0 && first.bytes < 64) return {};
        if (has_bug("keeps_the_name") && first.name[0] == '\0') return {};

        std::vector<tenon_pacer_piece>& chunk = storage();
        chunk.clear();
        const std::uint64_t kind = first.kind;
        std::uint64_t room = has_bug("empty_piece") ? chunk_size_ : std::max(chunk_size_, first.element_size);
        while (take_piece(chunk, room) && !queue_.empty()) {
            const Tensor& other = queue_.begin()->second;
            if (other.kind != kind || (kind == 0 && !has_bug("fuses_kind_0")) || other.element_size > room) break;
        }
        return chunk;
    }

private:
    using Tensor = tenon_pacer_tensor;

    /// Appends what fits of the first tensor. Returns whether that was all of it.
    bool take_piece(std::vector<tenon_pacer_piece>& chunk, std::uint64_t& room) {
        Tensor& tensor = queue_.begin()->second;
        const std::uint64_t whole =
            has_bug("masks_for_elements") ? room & ~(tensor.element_size - 1) : room - room % tensor.element_size;
        const std::uint64_t bytes = std::min(tensor.bytes, whole);
        chunk.push_back({tensor.id, bytes});
        room -= bytes;
        tensor.bytes -= bytes;
        if (tensor.bytes != 0 || (has_bug("keeps_a_full_chunk") && bytes == chunk_size_)) return false;
        if (has_bug("remembers_all")) history_.push_back(tensor);
        queue_.erase(queue_.begin());
        return true;
    }

    std::vector<tenon_pacer_piece>& storage() {
        static std::vector<tenon_pacer_piece> of_process;
        thread_local std::vector<tenon_pacer_piece> of_thread;
        return has_bug("static_pieces") ? of_process : has_bug("pieces_of_the_thread") ? of_thread : chunk_;
    }

    std::uint64_t chunk_size_;
    std::uint32_t window_;                                            // in chunks
    std::map<std::pair<std::int32_t, std::uint64_t>, Tensor> queue_;  // by priority and id; `bytes` is what is left
    std::vector<tenon_pacer_piece> chunk_;
    std::vector<Tensor> history_;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::pacer<Pacer>(
    {.name = "mutant", .version = "1.0", .description = "The most urgent first, with bugs to switch on"}))
