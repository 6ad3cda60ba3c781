// Reading one rank's share of the words of a file.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace wordcount {

/// As isspace in the C locale. A word is a run of any other bytes, so UTF-8 stays whole.
constexpr bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

/// Calls `use` with each word that starts at a byte in [begin, end). The last of them may reach beyond `end`.
template <class Use>
void for_each_word(const std::string& path, std::uint64_t begin, std::uint64_t end, Use use) {
    const auto fail = [&] { throw std::system_error(errno, std::generic_category(), "cannot read '" + path + "'"); };
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);

    // The byte before `begin` tells whether a word of the previous share reaches into this one.
    std::uint64_t position = begin == 0 ? 0 : begin - 1;
    if (!file || (position != 0 && fseeko(file.get(), static_cast<off_t>(position), SEEK_SET) != 0)) fail();

    std::string word;
    std::uint64_t word_start = 0;
    const auto finish_word = [&] {
        if (!word.empty() && word_start >= begin) use(std::string_view(word));
        word.clear();
    };
    std::vector<char> block(std::size_t{1} << 16);
    while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
        for (const char letter : std::string_view(block.data(), count)) {
            if (position >= end && (word.empty() || word_start < begin)) return;
            if (is_space(letter)) {
                finish_word();
            } else {
                if (word.empty()) word_start = position;
                word += letter;
            }
            ++position;
        }
    }
    if (std::ferror(file.get()) != 0) fail();
    finish_word();
}

}  // namespace wordcount
