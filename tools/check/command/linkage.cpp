#include "tools/check/command/linkage.hpp"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>

namespace tenon::check {
namespace {

/// Throws std::out_of_range beyond the file's end.
template <class T>
std::vector<T> array_at(const std::string& file, std::size_t offset, std::size_t size) {
    const std::string bytes = file.substr(offset, size);
    std::vector<T> array(bytes.size() / sizeof(T));
    if (!array.empty()) std::memcpy(array.data(), bytes.data(), array.size() * sizeof(T));
    return array;
}

}  // namespace

Linkage linkage_of(const framework::ModuleLocation& module) {
    if (module.is_built_in()) return {};
    using Header = ElfW(Ehdr);
    using Section = ElfW(Shdr);
    std::ifstream input(module.file, std::ios::binary);
    const std::string file(std::istreambuf_iterator<char>(input), {});
    const Header header = array_at<Header>(file, 0, sizeof(Header)).at(0);
    const std::vector<Section> sections = array_at<Section>(file, header.e_shoff, header.e_shnum * sizeof(Section));

    Linkage linkage;
    for (const Section& section : sections) {
        const auto name_at = [&](std::size_t offset) {
            return &file.at(sections.at(section.sh_link).sh_offset + offset);
        };
        if (section.sh_type == SHT_DYNSYM) {
            for (const auto& symbol : array_at<ElfW(Sym)>(file, section.sh_offset, section.sh_size)) {
                if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
                    ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
                    linkage.exports.emplace_back(name_at(symbol.st_name));
            }
        } else if (section.sh_type == SHT_DYNAMIC) {
            for (const auto& entry : array_at<ElfW(Dyn)>(file, section.sh_offset, section.sh_size)) {
                if (entry.d_tag == DT_NEEDED) linkage.libraries.emplace_back(name_at(entry.d_un.d_val));
            }
        }
    }
    std::ranges::sort(linkage.exports);
    return linkage;
}

}  // namespace tenon::check
