// Getting one private file, with no name, into the hands of every rank on a node.
#pragma once

#include "base/bootstrap/bootstrap_agreement.hpp"
#include "utils/file_descriptor.hpp"

#include <filesystem>
#include <string>

namespace tenon::base {

struct NodeFile {
    utils::FileDescriptor descriptor;
    std::string location;  ///< for messages
};

/// The node's lowest rank makes a memfd, which the others open through /proc. It never has a name, so nothing is left
/// behind however the job ends. Where /proc is closed to them, they meet at a file in a folder instead, which is
/// registered for clean-up and unlinked as soon as all have it.
class NodeFileExchange {
public:
    /// Call it before a fence.
    NodeFileExchange(Bootstrap& bootstrap, BootstrapAgreement& agreement);

    /// Collective, after that fence. Throws what the council has kept.
    NodeFile finish(bool may_use_memfd, const std::filesystem::path& folder) &&;

private:
    [[nodiscard]] bool is_leader() const;
    [[nodiscard]] utils::FileDescriptor open_leaders_memfd() const;
    NodeFile meet_in(const std::filesystem::path& folder);

    Bootstrap& bootstrap_;
    BootstrapAgreement& agreement_;
    utils::FileDescriptor memfd_;
};

}  // namespace tenon::base
