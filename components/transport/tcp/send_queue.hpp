#pragma once

#include "components/transport/tcp/frame.hpp"
#include "components/transport/tcp/region_table.hpp"
#include "components/transport/tcp/shared_completion.hpp"

#include <cstddef>
#include <list>
#include <memory>
#include <vector>

namespace tenon::tcp {

/// What is still to be written to one connection. Headers and messages are copied into it, and data is only referred
/// to. The queue takes one chunk of the oldest transfer at a time, so a frame that is added waits for one chunk at
/// most.
class SendQueue {
public:
    /// Memory that is written from where it is. It is the host's until `completion`, or else part of `region`.
    struct Borrowed {
        utils::Bytes bytes = {};
        SharedCompletion::Ref completion = nullptr;
        std::shared_ptr<Region> region = nullptr;
    };

    [[nodiscard]] bool empty() const { return pieces_.empty(); }

    /// Whether the copies have reached their limit, so that a sender should try again later.
    [[nodiscard]] bool is_full() const { return copied_ >= most_copied; }

    /// Adds bytes that keep their order.
    void append(utils::Bytes bytes);
    void append(Borrowed data);

    /// Adds a transfer, which is cut into frames like `header`. Transfers keep their order among themselves.
    void add_transfer(FrameHeader header, const Borrowed& data);

    /// Writes what the socket takes, in one system call. Returns 0 or an errno. Throws ProtocolError if a region has
    /// been deregistered.
    int write_to(int socket);

    /// Stops using that operation's memory. Its frames that are queued still leave whole, as copies. If the
    /// operation has any part here, `found` gets its reference, for the caller to disarm.
    void cancel(const tenon_completion& completion, SharedCompletion::Ref& found);

    /// Stops using all borrowed memory, and completes nothing. With `keeps_frames`, the frames that are queued stay as
    /// copies, so that the messages among them can still leave.
    void halt(bool keeps_frames);

private:
    static constexpr std::size_t most_copied = std::size_t{64} << 10;

    /// Copied bytes, and then borrowed ones.
    struct Piece {
        std::vector<std::byte> copy = {};
        std::size_t written = 0;  // of `copy`
        Borrowed data = {};
        bool is_chunk = false;
    };

    Piece& open_piece();
    void take_chunk();
    void copy_data(Piece& piece);
    void remove_written(std::size_t count);

    std::list<Piece> pieces_;        // in their final order; one is a chunk unless `later_chunks_` is empty
    std::list<Piece> later_chunks_;  // they follow, unless other frames are added first
    std::size_t copied_ = 0;         // the bytes of the copies in `pieces_`
    bool has_chunk_ = false;
};

}  // namespace tenon::tcp
