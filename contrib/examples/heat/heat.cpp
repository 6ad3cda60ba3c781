// A 2-D heat stencil on a grid of ranks, checked against a serial run:   tenon run -n 6 heat --size 300 --steps 500
//
// Each rank owns a tile. After each step the tiles' edges go into their neighbours' halos, in one of two ways:
//
//   --halo put    one-sided: each rank puts its edges there, and a barrier completes the puts
//   --halo send   two-sided: each rank sends its edges and receives its halo, and waits only for its neighbours
//
// At the end rank 0 gets all tiles, and compares every cell with a serial computation of the same plate.
#include "plate.hpp"

#include <tenon/tenon.hpp>

#include <charconv>
#include <iostream>
#include <iterator>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

namespace heat {
namespace {

using tenon::Layout;

constexpr std::size_t largest_size = 20'000;

struct Options {
    std::size_t size = 200;
    std::size_t steps = 500;
    bool sends_halo = false;
};

std::optional<Options> parse(std::span<char* const> arguments) {
    Options options;
    for (; arguments.size() >= 2; arguments = arguments.subspan(2)) {
        const std::string_view name = arguments[0];
        const std::string_view value = arguments[1];
        if (name == "--halo" && (value == "put" || value == "send")) {
            options.sends_halo = value == "send";
            continue;
        }
        if (name != "--size" && name != "--steps") return std::nullopt;
        const auto [end, error] =
            std::from_chars(value.begin(), value.end(), name == "--size" ? options.size : options.steps);
        if (error != std::errc() || end != value.end()) return std::nullopt;
    }
    if (!arguments.empty() || options.size < 1 || options.size > largest_size) return std::nullopt;
    return options;
}

/// The plate, cut as squarely as the number of ranks allows.
class Grid {
public:
    Grid(int ranks, std::size_t size) : size_(size), across_(static_cast<int>(std::sqrt(ranks))) {
        while (ranks % across_ != 0) --across_;
        down_ = ranks / across_;
    }

    [[nodiscard]] int across() const { return across_; }
    [[nodiscard]] int down() const { return down_; }

    [[nodiscard]] Tile tile_of(int rank) const {
        const auto cut = [this](int place, int parts) {
            return size_ * static_cast<std::size_t>(place) / static_cast<std::size_t>(parts);
        };
        const std::size_t top = cut(rank / across_, down_);
        const std::size_t left = cut(rank % across_, across_);
        return {top, left, cut(rank / across_ + 1, down_) - top, cut(rank % across_ + 1, across_) - left};
    }

private:
    std::size_t size_;
    int across_;
    int down_ = 1;
};

/// What this rank's tile shares with one neighbour's.
struct Border {
    int neighbour;
    Layout edge;        ///< of this tile
    Layout their_halo;  ///< mirrors that edge
    Layout own_halo;    ///< mirrors the neighbour's edge
};

std::vector<Border> borders_of(const Grid& grid, int rank) {
    const auto row = [](const Tile& tile, std::size_t index) {
        return Layout::contiguous(tile.at(index, 1), tile.columns);
    };
    const auto column = [](const Tile& tile, std::size_t index) {
        return Layout::strided(tile.at(1, index), tile.rows, tile.pitch());
    };
    const Tile own = grid.tile_of(rank);
    std::vector<Border> borders;
    if (const int above = rank - grid.across(); above >= 0)
        borders.push_back({above, row(own, 1), row(grid.tile_of(above), grid.tile_of(above).rows + 1), row(own, 0)});
    if (const int below = rank + grid.across(); below < grid.across() * grid.down())
        borders.push_back({below, row(own, own.rows), row(grid.tile_of(below), 0), row(own, own.rows + 1)});
    if (const int left = rank - 1; rank % grid.across() != 0)
        borders.push_back(
            {left, column(own, 1), column(grid.tile_of(left), grid.tile_of(left).columns + 1), column(own, 0)});
    if (const int right = rank + 1; right % grid.across() != 0)
        borders.push_back(
            {right, column(own, own.columns), column(grid.tile_of(right), 0), column(own, own.columns + 1)});
    return borders;
}

void put_halo(const tenon::Team& world, const std::vector<Border>& borders, const tenon::Symmetric<double>& cells) {
    for (const Border& border : borders) cells.put(border.neighbour, border.their_halo, cells.local(), border.edge);
    world.barrier();
}

// A message is contiguous, so the edges are packed into buffers. All receives are posted before the first send, since a
// large send waits for its receive.
void send_halo(const tenon::Team& world, const std::vector<Border>& borders, std::span<double> cells) {
    std::vector<std::vector<double>> halos;
    std::vector<tenon::Future<tenon::Status>> arrivals;
    halos.reserve(borders.size());
    arrivals.reserve(borders.size());
    for (const Border& border : borders)
        arrivals.push_back(world.receive_async(border.neighbour, halos.emplace_back(border.own_halo.size())));
    for (const Border& border : borders) {
        std::vector<double> edge;
        border.edge.for_each_run([&](std::size_t offset, std::size_t length) {
            std::ranges::copy(cells.subspan(offset, length), std::back_inserter(edge));
        });
        world.send(border.neighbour, edge);
    }
    for (std::size_t index = 0; index < borders.size(); ++index) {
        arrivals[index].get();
        std::span<const double> rest = halos[index];
        borders[index].own_halo.for_each_run([&](std::size_t offset, std::size_t length) {
            std::ranges::copy(rest.first(length), cells.subspan(offset).begin());
            rest = rest.subspan(length);
        });
    }
}

struct Outcome {
    std::vector<double> plate;  ///< with its frame; only on rank 0
    double last_change = 0;
};

Outcome compute_together(const tenon::Team& world, const Grid& grid, const Options& options) {
    const Tile own = grid.tile_of(world.rank());
    const std::vector<Border> borders = borders_of(grid, world.rank());
    const std::size_t cells = world.allreduce(own.cells(), tenon::max);

    // A step reads one array and writes the other, so no put lands in a halo that is being read.
    tenon::Symmetric<double> before = world.allocate<double>(cells);
    tenon::Symmetric<double> after = world.allocate<double>(cells);
    heat_top_edge(own, before.local());
    heat_top_edge(own, after.local());
    double change = 0;
    for (std::size_t done = 0; done < options.steps; ++done) {
        change = step(own, before.local(), after.local());
        options.sends_halo ? send_halo(world, borders, after.local()) : put_halo(world, borders, after);
        std::swap(before, after);
    }

    const Tile whole{0, 0, options.size, options.size};
    Outcome outcome{std::vector<double>(world.rank() == 0 ? whole.cells() : 0), world.allreduce(change, tenon::max)};
    for (int rank = 0; world.rank() == 0 && rank < world.size(); ++rank) {
        const Tile tile = grid.tile_of(rank);
        before.get(rank, Layout::strided(tile.at(1, 1), tile.rows, tile.pitch(), tile.columns), outcome.plate,
                   Layout::strided(whole.at(tile.top + 1, tile.left + 1), tile.rows, whole.pitch(), tile.columns));
    }
    return outcome;
}

Outcome compute_alone(const Options& options) {
    const Tile whole{0, 0, options.size, options.size};
    Outcome outcome{std::vector<double>(whole.cells())};
    heat_top_edge(whole, outcome.plate);
    std::vector<double> next = outcome.plate;
    for (std::size_t done = 0; done < options.steps; ++done) {
        outcome.last_change = step(whole, outcome.plate, next);
        outcome.plate.swap(next);
    }
    std::ranges::fill(std::span(outcome.plate).first(whole.pitch()), 0.0);  // the frame is no cell of the plate
    return outcome;
}

int run(std::span<char* const> arguments) {
    tenon::Runtime runtime;
    const tenon::Team& world = runtime.world();
    const auto refuse = [&](const std::string& message) {
        if (world.rank() == 0) std::cerr << message + '\n';
        return 2;
    };
    const std::optional<Options> options = parse(arguments);
    if (!options)
        return refuse(
            "usage: heat [--size CELLS] [--steps STEPS] [--halo put|send]    (CELLS is 1 to 20000, on each side)");
    const Grid grid(world.size(), options->size);
    if (std::cmp_less(options->size, grid.down()))
        return refuse("heat: " + std::to_string(world.size()) + " ranks need a size of at least " +
                      std::to_string(grid.down()));

    const Outcome together = compute_together(world, grid, *options);
    if (world.rank() != 0) return 0;
    const Outcome alone = compute_alone(*options);
    const bool is_equal = together.plate == alone.plate && together.last_change == alone.last_change;
    const double mean = std::accumulate(together.plate.begin(), together.plate.end(), 0.0) /
                        static_cast<double>(options->size * options->size);
    std::cout << options->size << " x " << options->size << " cells on " << grid.down() << " x " << grid.across()
              << " ranks, after " << options->steps << " steps: mean " << mean << " degrees, last change "
              << together.last_change << '\n'
              << (is_equal ? "every cell equals that of a serial run\n" : "a serial run gives ANOTHER result\n");
    return is_equal ? 0 : 1;
}

}  // namespace
}  // namespace heat

int main(int argc, char** argv) {
    try {
        return heat::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::cerr << "heat: " + std::string(error.what()) + '\n';
        return 1;
    }
}
