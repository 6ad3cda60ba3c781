#pragma once

#include "components/transport/tcp/frame.hpp"
#include "components/transport/tcp/shared_completion.hpp"
#include "utils/spin_lock.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace tenon::tcp {

/// Uninitialised memory.
using Buffer = std::unique_ptr<std::byte[]>;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it
inline Buffer make_buffer(std::size_t size) { return Buffer(new std::byte[size]); }

/// Where one peer's data goes, by id: the buffers of `receive_data` and of gets. Announced data that has no buffer yet
/// is kept here. Other data that has none is dropped. Any thread may call it.
class PostedReceives {
public:
    /// A target whose address is null drops the data.
    void post(std::uint64_t id, std::byte* target, std::size_t size, SharedCompletion::Ref completion);

    /// Once these return, the receives touch no buffer and never complete.
    void cancel(const tenon_completion& completion);
    void halt();

    /// Says that this much data follows in one frame, whether or not it gets a buffer.
    void announce(std::uint64_t id, std::size_t size);

    /// Whether that data is announced, and has not been posted for.
    [[nodiscard]] bool is_unexpected(std::uint64_t id);

    /// Calls `write` with the address for `size` bytes at `offset`, or with null if they are to be dropped. `write`
    /// returns how many of them it has dealt with, and so does this.
    template <class Write>
    std::size_t fill(std::uint64_t id, std::uint64_t offset, std::size_t size, Write write) {
        const std::scoped_lock lock(lock_);
        const auto found = receives_.find(id);
        if (found == receives_.end()) return write(nullptr);
        Receive& receive = found->second;
        const std::size_t count = write(receive.address_of(offset, size));
        receive.missing -= count;
        if (receive.missing == 0 && receive.is_posted) receives_.erase(found);
        return count;
    }

private:
    struct Receive {
        std::byte* address_of(std::uint64_t offset, std::size_t length);
        void drop();

        std::size_t size;
        std::size_t missing;
        bool is_announced;
        bool is_posted = false;
        std::byte* target = nullptr;
        Buffer unexpected = nullptr;  // what has come before the receive was posted
        SharedCompletion::Ref completion = nullptr;
    };

    // Guards the members below. It is held while data is copied or read, and no lock is taken under it.
    utils::SpinLock lock_;
    std::map<std::uint64_t, Receive> receives_;
    bool is_halted_ = false;
};

}  // namespace tenon::tcp
