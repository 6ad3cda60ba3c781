#include "mca_params/text_file.hpp"

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

namespace tenon::params {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void refuse(std::string_view file, std::string_view why, std::string_view kind = "parameter file") {
    throw SettingError(fmt::format("cannot read the {} {}: {}", kind, utils::quote(file), why));
}

std::string from_utf16(std::string_view bytes, std::string_view file, std::string_view kind) {
    iconv_t opened = ::iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(opened) == -1) refuse(file, "it is UTF-16. Save it as UTF-8", kind);
    const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, ::iconv_close);

    std::string input(bytes);
    std::string output(2 * input.size(), '\0');
    char* from = input.data();
    char* to = output.data();
    std::size_t unread = input.size();
    std::size_t room = output.size();
    ::iconv(converter.get(), &from, &unread, &to, &room);
    if (unread != 0) refuse(file, "it is damaged UTF-16. Save it as UTF-8", kind);
    output.resize(output.size() - room);
    return output;
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
    if (path == "/dev/null") return {};
    // O_NONBLOCK, or opening a pipe would wait for its writer.
    const utils::FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) refuse(path.native(), utils::errno_text());
    if (S_ISDIR(status.st_mode)) refuse(path.native(), "it is a directory");
    if (!S_ISREG(status.st_mode))
        refuse(path.native(), "it is not a regular file, so the ranks could not each read it");

    std::string bytes;
    std::array<char, 16384> chunk{};
    for (;;) {
        const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
        if (count == 0) return bytes;
        if (count < 0 && errno != EINTR) refuse(path.native(), utils::errno_text());
        if (count > 0) bytes.append(chunk.data(), static_cast<std::size_t>(count));
        if (bytes.size() > largest_file) refuse(path.native(), "it is larger than the limit of 1 MiB");
    }
}

std::string decode_text(std::string_view bytes, std::string_view file, std::string_view kind) {
    const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    const std::string utf8 = is_utf16 ? from_utf16(bytes, file, kind) : std::string(bytes);
    if (utf8.find('\0') != std::string::npos)
        refuse(file, "it holds NUL bytes, so it is not text. Save it as UTF-8", kind);

    static constexpr std::array<std::pair<std::string_view, std::string_view>, 6> replacements = {{
        {"\r\n"sv, "\n"sv},
        {"\r"sv, "\n"sv},
        {"\uFEFF"sv, ""sv},  // byte-order mark, also where files were joined
        {"\u200B"sv, ""sv},  // zero-width space
        {"\u00A0"sv, " "sv},
        {"\x1A"sv, ""sv},  // the end-of-file mark of DOS
    }};
    std::string text;
    for (std::string_view rest = utf8; !rest.empty();) {
        const auto* match =
            std::ranges::find_if(replacements, [&](auto& pair) { return rest.starts_with(pair.first); });
        const bool replaced = match != replacements.end();
        text += replaced ? match->second : rest.substr(0, 1);
        rest.remove_prefix(replaced ? match->first.size() : 1);
    }
    return text;
}

}  // namespace tenon::params
