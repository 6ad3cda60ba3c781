#include "base/node/node_file.hpp"

#include "base/node/backing_file.hpp"

namespace tenon::base {

NodeFileExchange::NodeFileExchange(Bootstrap& bootstrap, BootstrapAgreement& agreement)
    : bootstrap_(bootstrap), agreement_(agreement) {
    if (!is_leader()) return;
    agreement_.attempt([&] { memfd_ = create_memfd(); });
    bootstrap_.put("memfd", handle_of(memfd_));
}

bool NodeFileExchange::is_leader() const {
    return bootstrap_.proc_info().rank == bootstrap_.proc_info().local_ranks.front();
}

std::string NodeFileExchange::get_from_leader(const std::string& key) const {
    return bootstrap_.get(bootstrap_.proc_info().local_ranks.front(), key);
}

bool NodeFileExchange::holds_on_all_ranks(bool holds) {
    const auto keep_any = [](utils::StringList& lower, const utils::StringList& higher, int /*first*/) {
        if (lower.empty()) lower = higher;
    };
    return agreement_.agree(holds ? utils::StringList() : utils::StringList{"not here"}, keep_any).empty();
}

std::optional<NodeFile> NodeFileExchange::finish(bool may_use_memfd, const std::filesystem::path& folder) && {
    agreement_.attempt([&] {
        if (may_use_memfd && !is_leader()) memfd_ = open_memfd(get_from_leader("memfd"));
    });
    if (holds_on_all_ranks(may_use_memfd && memfd_)) return NodeFile{std::move(memfd_), memfd_location};
    memfd_ = {};
    return share_file_in(folder, !may_use_memfd);
}

std::optional<NodeFile> NodeFileExchange::share_file_in(const std::filesystem::path& folder, bool is_required) {
    NodeFile file{{}, folder};
    std::optional<NamedFile> named;
    agreement_.attempt([&] {
        if (bootstrap_.proc_info().local_ranks.size() == 1) file.descriptor = create_unnamed_file(folder);
        if (is_leader() && !file.descriptor)
            bootstrap_.put("node-file", named.emplace(bootstrap_, folder, is_required).path());
    });
    agreement_.agree();
    agreement_.attempt([&] {
        if (!file.descriptor) file.descriptor = open_named_file(named ? named->path() : get_from_leader("node-file"));
    });
    if (!holds_on_all_ranks(static_cast<bool>(file.descriptor))) return std::nullopt;
    return file;
}

}  // namespace tenon::base
