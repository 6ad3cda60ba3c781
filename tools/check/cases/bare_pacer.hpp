// Drives a pacer as the runtime would, and checks every chunk that it returns. No data is moved, so sizes cost nothing.
#pragma once

#include "tools/check/cases/bare_object.hpp"

#include <tenon/mca/pacer.h>

#include <deque>
#include <optional>
#include <unordered_map>

namespace tenon::check::bare {

class BarePacer {
public:
    struct Options {
        Cluster cluster = {};
        std::uint64_t chunk_size = 0;  ///< stands in for pacer_chunk_size, unless it is 0
    };

    struct Tensor {
        std::uint64_t elements;
        std::uint64_t element_size = 4;
        std::uint64_t kind = 0;  ///< only tensors of one element size may have the same, unless it is 0
        std::int32_t priority = 0;
        std::string name = {};  ///< by default one that no other tensor of the pacer has now
    };

    BarePacer(Standalone& standalone, const Options& options);

    /// Gives the tensor the next id, and adds it.
    void add(const Tensor& tensor);

    /// Leaves a gap before the next id.
    void skip_ids(std::uint64_t count) { last_id_ += count; }

    /// Calls `next` once. Returns whether there was a chunk, which is then in flight.
    bool take_chunk();

    /// Takes chunks until the pacer has none, or that many are in flight.
    void take_chunks(std::size_t most_in_flight = 100'000);

    /// Completes up to that many chunks, without telling the pacer.
    void end_chunks(std::size_t count);

    /// Takes and completes chunks until the pacer has no tensors. Returns how many there were.
    std::uint64_t drain();

    /// Checks that the pieces of the last chunk are as they were, if there has been no call since.
    void check_pieces() const;

    [[nodiscard]] std::size_t tensors() const { return left_.size(); }
    [[nodiscard]] std::size_t in_flight() const { return in_flight_.size(); }

    /// If it is set, this makes each call of `add` and `next`, which it gets as its argument.
    std::function<void(const std::function<void()>&)> around_calls;

    /// If it is set, each tensor and its name are passed at the end of that page, which is closed after the call.
    std::span<std::byte> tensor_page;

private:
    using Table = tenon_pacer_table;

    tenon_status create(const Table& table, const tenon_host* host, void** pacer);
    void pass(tenon_pacer_tensor tensor, const std::string& name);
    std::uint64_t check_chunk();
    template <class Call>
    void make(const Call& call);

    const tenon_team_shape shape_;
    const std::uint64_t chunk_size_;
    const std::string chunk_size_text_;
    std::deque<HostCopy<BarePacer>> hosts_;

    std::uint64_t last_id_ = 0;
    std::uint64_t names_in_use_ = 0;
    std::unordered_map<std::uint64_t, tenon_pacer_tensor> left_;  // by id; `bytes` is what is left
    std::deque<std::uint64_t> in_flight_;
    std::uint64_t bytes_in_flight_ = 0;
    const tenon_pacer_piece* given_ = nullptr;
    std::vector<tenon_pacer_piece> chunk_;  // a copy of those
    BareObject<Table> object_;
};

}  // namespace tenon::check::bare
