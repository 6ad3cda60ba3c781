#pragma once

#include "components/transport/tcp/frame.hpp"
#include "utils/random_token.hpp"
#include "utils/spin_lock.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace tenon::tcp {

/// Memory that peers may put to and get from, if they know its random key.
class Region {
public:
    explicit Region(std::span<std::byte> bytes) : bytes_(bytes) {}

    [[nodiscard]] const std::uint64_t& key() const { return key_; }

    [[nodiscard]] std::span<std::byte> part(std::uint64_t offset, std::uint64_t length) const {
        if (offset > bytes_.size() || length > bytes_.size() - offset)
            throw ProtocolError("a put or get beyond the end of its region");
        return bytes_.subspan(offset, length);
    }

    /// Hold the result during each access to the memory. Throws if the region has been deregistered.
    [[nodiscard]] std::unique_lock<utils::SpinLock> pin() {
        std::unique_lock lock(lock_);
        if (!is_registered_) throw ProtocolError("a put or get for memory that has been freed since");
        return lock;
    }

private:
    friend class RegionTable;

    const std::span<std::byte> bytes_;
    const std::uint64_t key_ = utils::random_token();
    utils::SpinLock lock_;  // guards `is_registered_`; no lock is taken under it
    bool is_registered_ = true;
};

/// This rank's registered regions. Any thread may call it.
class RegionTable {
public:
    Region& add(std::span<std::byte> bytes) {
        const auto region = std::make_shared<Region>(bytes);
        const std::scoped_lock lock(lock_);
        return *(by_key_[region->key()] = region);
    }

    /// Once it returns, nothing touches the memory.
    void remove(Region& region) {
        const std::uint64_t key = region.key();
        {
            const std::scoped_lock lock(region.lock_);
            region.is_registered_ = false;
        }
        const std::scoped_lock lock(lock_);
        by_key_.erase(key);
    }

    [[nodiscard]] std::shared_ptr<Region> at(std::uint64_t key) {
        const std::scoped_lock lock(lock_);
        const auto found = by_key_.find(key);
        if (found == by_key_.end()) throw ProtocolError("a put or get for memory that is not registered");
        return found->second;
    }

private:
    utils::SpinLock lock_;  // guards `by_key_`; no lock is taken under it
    std::map<std::uint64_t, std::shared_ptr<Region>> by_key_;
};

}  // namespace tenon::tcp
