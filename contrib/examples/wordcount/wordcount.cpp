// Counts the words of text files, and prints the most frequent:
//     tenon run -n 4 wordcount [--top N] FILE...
//
// Each rank reads an equal share of the bytes. Each word has an owner, by its hash, which adds up the counts that the
// others mail to it. Rank 0 then merges the owners' most frequent words.
#include "word_reader.hpp"

#include <tenon/tenon.hpp>

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <limits>
#include <optional>
#include <unordered_map>

namespace wordcount {
namespace {

struct Options {
    std::size_t top = 20;
    std::vector<std::string> files;
};

struct Tally {
    std::uint64_t count;
    std::string word;
};

struct WordHash : std::hash<std::string_view> {
    using is_transparent = void;
};
using Counts = std::unordered_map<std::string, std::uint64_t, WordHash, std::equal_to<>>;

// A tally travels as the bytes of its count, and then its word.
std::string encode(std::uint64_t count, std::string_view word) {
    return std::string(reinterpret_cast<const char*>(&count), sizeof count).append(word);
}

Tally decode(std::string_view message) {
    Tally tally{0, std::string(message.substr(sizeof(Tally::count)))};
    std::memcpy(&tally.count, message.data(), sizeof tally.count);
    return tally;
}

std::optional<Options> parse(std::span<char* const> arguments) {
    Options options;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const std::string_view argument = arguments[i];
        if (argument == "--top" && i + 1 < arguments.size()) {
            const std::string_view number = arguments[++i];
            const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), options.top);
            if (error != std::errc{} || end != number.data() + number.size()) return std::nullopt;
            if (options.top == 0) options.top = std::numeric_limits<std::size_t>::max();
        } else if (argument.starts_with("--")) {
            return std::nullopt;
        } else {
            options.files.emplace_back(argument == "-" ? "/dev/stdin" : argument);
        }
    }
    return options.files.empty() ? std::nullopt : std::optional(options);
}

/// Returns the files' sizes. Only rank 0 reads them, so that all ranks divide the same bytes and a missing file is
/// reported once. A pipe has size 0.
std::optional<std::vector<std::uint64_t>> sizes_of(tenon::Team& world, const std::vector<std::string>& files) {
    std::vector<std::uint64_t> sizes(files.size());
    bool readable = true;
    for (std::size_t i = 0; world.rank() == 0 && readable && i < files.size(); ++i) {
        std::error_code error(::access(files[i].c_str(), R_OK) == 0 ? 0 : errno, std::generic_category());
        if (!error && std::filesystem::is_directory(files[i])) error = make_error_code(std::errc::is_a_directory);
        std::error_code no_input;  // only rank 0 has standard input, under any of its names
        if (!error && std::filesystem::is_regular_file(files[i]) &&
            !std::filesystem::equivalent(files[i], "/dev/stdin", no_input)) {
            sizes[i] = std::filesystem::file_size(files[i]);
        }
        if (error) std::cerr << "wordcount: cannot read '" << files[i] << "': " << error.message() << '\n';
        readable = !error;
    }
    world.broadcast(readable, 0);
    world.broadcast(sizes, 0);
    return readable ? std::optional(sizes) : std::nullopt;
}

Counts count_own_share(tenon::Team& world, const std::vector<std::string>& files,
                       const std::vector<std::uint64_t>& sizes) {
    Counts counts;
    const auto count = [&](std::string_view word) {
        const auto found = counts.find(word);
        ++(found != counts.end() ? found->second : counts[std::string(word)]);
    };
    std::uint64_t total = 0;
    for (const std::uint64_t size : sizes) total += size;
    const std::uint64_t share = total / static_cast<std::uint64_t>(world.size()) + 1;
    const std::uint64_t first = share * static_cast<std::uint64_t>(world.rank());

    std::uint64_t start = 0;  // the offset of file i in the concatenation of all files
    for (std::size_t i = 0; i < files.size(); start += sizes[i++]) {
        const std::uint64_t begin = std::max(first, start);
        const std::uint64_t end = std::min(first + share, start + sizes[i]);
        if (begin < end) for_each_word(files[i], begin - start, end - start, count);
        if (sizes[i] == 0 && world.rank() == 0)
            for_each_word(files[i], 0, std::numeric_limits<std::uint64_t>::max(), count);
    }
    return counts;
}

std::vector<Tally> add_up_at_owners(tenon::Team& world, const Counts& seen) {
    Counts owned;
    const auto tallies = world.mailbox<std::string>([&](int /*from*/, const std::string& message) {
        Tally tally = decode(message);
        owned[std::move(tally.word)] += tally.count;
    });
    for (const auto& [word, count] : seen) {
        tallies.send(static_cast<int>(WordHash()(word) % static_cast<std::size_t>(world.size())), encode(count, word));
    }
    tallies.drain();

    std::vector<Tally> totals;
    for (const auto& [word, count] : owned) totals.push_back({count, word});
    return totals;
}

void keep_most_frequent(std::vector<Tally>& tallies, std::size_t top) {
    const auto kept = tallies.begin() + static_cast<std::ptrdiff_t>(std::min(top, tallies.size()));
    std::ranges::partial_sort(tallies, kept, [](const Tally& a, const Tally& b) {
        return a.count != b.count ? a.count > b.count : a.word < b.word;
    });
    tallies.erase(kept, tallies.end());
}

int run(std::span<char* const> arguments) {
    tenon::Runtime runtime;
    tenon::Team& world = runtime.world();
    const std::optional<Options> options = parse(arguments);
    if (!options) {
        if (world.rank() == 0)
            std::cerr << "usage: wordcount [--top N] FILE...    (N is 20 by default, and 0 for all)\n";
        return 2;
    }
    const auto sizes = sizes_of(world, options->files);
    if (!sizes) return 1;

    std::vector<Tally> own = add_up_at_owners(world, count_own_share(world, options->files, *sizes));
    keep_most_frequent(own, options->top);

    std::vector<Tally> best;
    const auto finalists =
        world.mailbox<std::string>([&](int /*from*/, const std::string& message) { best.push_back(decode(message)); });
    for (const Tally& tally : own) finalists.send(0, encode(tally.count, tally.word));
    finalists.drain();

    keep_most_frequent(best, options->top);
    for (const Tally& tally : best) std::cout << std::setw(7) << tally.count << ' ' << tally.word << '\n';
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return 0;
}

}  // namespace
}  // namespace wordcount

int main(int argc, char** argv) {
    try {
        return wordcount::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::cerr << "wordcount: " + std::string(error.what()) + '\n';
        return 1;
    }
}
