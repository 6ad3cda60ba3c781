#include "components/transport/tcp/posted_receives.hpp"

#include <utility>

namespace tenon::tcp {

void PostedReceives::post(std::uint64_t id, std::byte* target, std::size_t size, SharedCompletion::Ref completion) {
    const std::scoped_lock lock(lock_);
    if (is_halted_) return completion ? completion->disarm() : void();
    Receive& receive = receives_.try_emplace(id, Receive{size, size, false}).first->second;
    if (receive.is_posted || receive.size != size)
        throw std::runtime_error("a receive does not fit the data of its id");
    if (receive.unexpected && target != nullptr)
        utils::copy_bytes(target, {receive.unexpected.get(), size - receive.missing});
    receive.unexpected.reset();
    receive.is_posted = true;
    receive.target = target;
    receive.completion = std::move(completion);
    if (receive.missing == 0) receives_.erase(id);
}

// Announced data always arrives whole, so its entry stays until then. Otherwise it would count as unexpected.
void PostedReceives::cancel(const tenon_completion& completion) {
    const std::scoped_lock lock(lock_);
    for (auto entry = receives_.begin(); entry != receives_.end(); ++entry) {
        Receive& receive = entry->second;
        if (!receive.completion || !receive.completion->is_for(completion)) continue;
        receive.drop();
        if (!receive.is_announced) receives_.erase(entry);
        return;
    }
}

void PostedReceives::halt() {
    const std::scoped_lock lock(lock_);
    is_halted_ = true;
    for (auto& [id, receive] : receives_) receive.drop();
    receives_.clear();
}

void PostedReceives::announce(std::uint64_t id, std::size_t size) {
    const std::scoped_lock lock(lock_);
    if (size == 0 || !receives_.try_emplace(id, Receive{size, size, true}).second)
        throw ProtocolError("an announcement of no data, or of an id that is in use");
}

bool PostedReceives::is_unexpected(std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    const auto found = receives_.find(id);
    return found != receives_.end() && !found->second.is_posted;
}

std::byte* PostedReceives::Receive::address_of(std::uint64_t offset, std::size_t length) {
    if (length > missing || offset > size - length || (is_announced && offset != size - missing))
        throw ProtocolError("data that does not fit its receive");
    if (is_posted) return target == nullptr ? nullptr : target + offset;
    if (!unexpected) unexpected = make_buffer(size);
    return unexpected.get() + offset;
}

void PostedReceives::Receive::drop() {
    if (completion) completion->disarm();
    target = nullptr;
}

}  // namespace tenon::tcp
