#include "bindings/mpi/communicators.hpp"

namespace tenon::guest {

Communicators::Communicators() {
    const auto on_delete = [](MPI_Comm handle, int /*attribute*/, void* table, void* /*state*/) {
        static_cast<Communicators*>(table)->remove(handle);
        return MPI_SUCCESS;
    };
    check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &attribute_, nullptr));
}

[[gnu::noinline]] Communicator* Communicators::find_in_table(MPI_Comm handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_handle_.find(handle);
    if (found == by_handle_.end()) return nullptr;
    recent_[hash_of(handle)].store(found->second, std::memory_order_release);
    return found->second;
}

Communicator& Communicators::add(MPI_Comm handle, Reason reason) {
    if (handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF) check(PMPI_Comm_set_attr(handle, attribute_, this));
    const std::scoped_lock lock(mutex_);
    if (unused_.empty()) {
        if (unused_.capacity() <= entries_.size()) unused_.reserve(2 * entries_.size() + 1);
        unused_.push_back(&entries_.emplace_back());
    }
    Communicator& entry = *unused_.back();
    by_handle_.emplace(handle, &entry);
    unused_.pop_back();
    entry.reason = reason;
    entry.calls = 0;
    entry.spans_nodes = false;
    entry.handle.store(handle, std::memory_order_release);
    return entry;
}

void Communicators::remove(MPI_Comm handle) noexcept {
    std::unique_ptr<Team> team;  // it is destroyed after the lock is released
    const std::scoped_lock lock(mutex_);
    const auto found = by_handle_.find(handle);
    if (found == by_handle_.end()) return;
    Communicator& entry = *found->second;
    by_handle_.erase(found);
    team = std::move(entry.team);
    entry.reason = Reason::invalid;
    entry.handle.store(MPI_COMM_NULL, std::memory_order_release);
    unused_.push_back(&entry);
}

// No other thread may be in an MPI call during MPI_Finalize.
void Communicators::close() noexcept {
    while (!by_handle_.empty()) remove(by_handle_.begin()->first);
    for (Communicator& entry : entries_) entry.recorders = {};
    PMPI_Comm_free_keyval(&attribute_);
}

}  // namespace tenon::guest
