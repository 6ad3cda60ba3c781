// The two kinds of file that can back a node's shared memory. A function here returns an empty descriptor if that kind
// does not work between these processes. It throws if the cause is a limit of the system, which no other kind avoids.
#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "utils/file_descriptor.hpp"

#include <filesystem>
#include <string>

namespace tenon::base {

utils::FileDescriptor create_memfd();

/// Returns the bytes with which another process calls `open_memfd`.
std::string handle_of(const utils::FileDescriptor& memfd);
utils::FileDescriptor open_memfd(const std::string& handle);

/// A new, private file in a folder. Its name lasts as long as this object. If the rank is killed meanwhile, the
/// launcher removes it.
class NamedFile {
public:
    /// If the file cannot be made, its path is empty, or else this throws SettingError if it `is_required`.
    NamedFile(Bootstrap& bootstrap, const std::filesystem::path& folder, bool is_required);
    NamedFile(const NamedFile&) = delete;
    NamedFile& operator=(const NamedFile&) = delete;
    ~NamedFile();

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
};

utils::FileDescriptor open_named_file(const std::string& path);

/// Makes a file in the folder that only this process has. It never has a name.
utils::FileDescriptor create_unnamed_file(const std::filesystem::path& folder);

}  // namespace tenon::base
