// Gives all ranks of a node a descriptor of one private file without a name, which backs the node's shared memory. The
// node's lowest rank is its leader:
//
//     leader       create a memfd, put(its FdHandle)
//     all          fence
//     others       open the memfd through /proc
//     all          agree on whether every rank of the job has its memfd
//
// A memfd never has a name, so nothing is left behind, however the job ends. If any rank lacks it, for example because
// /proc denies access, all nodes use a file in a folder instead:
//
//     leader       register a path for clean-up with the launcher, create the file, put(the path)
//     all          agree
//     all          open the path
//     all          agree on whether every rank of the job has its file
//     leader       unlink the path
//
// If that fails too, some host's ranks are in separate containers, and host_division.hpp takes over.
#pragma once

#include "base/bootstrap/bootstrap_agreement.hpp"
#include "utils/file_descriptor.hpp"

#include <filesystem>
#include <optional>
#include <string>

namespace tenon::base {

struct NodeFile {
    utils::FileDescriptor descriptor;
    std::string location;  ///< for messages
};

inline constexpr const char* memfd_location = "a memfd";

/// Carries out this exchange on one rank.
class NodeFileExchange {
public:
    /// The caller must make a fence between the constructor and `finish`.
    NodeFileExchange(Bootstrap& bootstrap, BootstrapAgreement& agreement);

    /// Collective. Also throws any error that the BootstrapAgreement has kept from earlier steps. Returns nothing, on
    /// all ranks, if some rank can open neither file.
    std::optional<NodeFile> finish(bool may_use_memfd, const std::filesystem::path& folder) &&;

private:
    [[nodiscard]] bool is_leader() const;
    [[nodiscard]] std::string get_from_leader(const std::string& key) const;
    bool holds_on_all_ranks(bool holds);
    std::optional<NodeFile> share_file_in(const std::filesystem::path& folder, bool is_required);

    Bootstrap& bootstrap_;
    BootstrapAgreement& agreement_;
    utils::FileDescriptor memfd_;
};

}  // namespace tenon::base
