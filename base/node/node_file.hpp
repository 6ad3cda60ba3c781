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
//     others       open the path
//     all          agree
//     leader       unlink the path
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

/// Carries out this exchange on one rank.
class NodeFileExchange {
public:
    /// The caller must make a fence between the constructor and `finish`.
    NodeFileExchange(Bootstrap& bootstrap, BootstrapAgreement& agreement);

    /// Collective. Also throws any error that the BootstrapAgreement has kept from earlier steps.
    NodeFile finish(bool may_use_memfd, const std::filesystem::path& folder) &&;

private:
    [[nodiscard]] bool is_leader() const;
    [[nodiscard]] utils::FileDescriptor open_leaders_memfd() const;
    NodeFile share_file_in(const std::filesystem::path& folder);

    Bootstrap& bootstrap_;
    BootstrapAgreement& agreement_;
    utils::FileDescriptor memfd_;
};

}  // namespace tenon::base
