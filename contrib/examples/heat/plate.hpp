// The physics: heat spreads over a square plate whose top edge is held at 100 degrees, and its other edges at 0.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

namespace heat {

/// A rectangle of the plate's cells. In memory it lies row by row, inside a frame of one cell: its halo.
struct Tile {
    std::size_t top;
    std::size_t left;
    std::size_t rows;
    std::size_t columns;

    [[nodiscard]] std::size_t pitch() const { return columns + 2; }
    [[nodiscard]] std::size_t cells() const { return (rows + 2) * pitch(); }

    /// Row 0 and column 0 are the halo's.
    [[nodiscard]] std::size_t at(std::size_t row, std::size_t column) const { return row * pitch() + column; }
};

/// Sets the halo above the plate's top edge to 100 degrees. The caller has zeroed `cells`.
inline void heat_top_edge(const Tile& tile, std::span<double> cells) {
    if (tile.top == 0) std::ranges::fill(cells.first(tile.pitch()), 100.0);
}

/// One explicit step of the five-point stencil. Returns the largest change of a cell.
inline double step(const Tile& tile, std::span<const double> before, std::span<double> after) {
    double largest = 0;
    for (std::size_t row = 1; row <= tile.rows; ++row) {
        for (std::size_t i = tile.at(row, 1); i <= tile.at(row, tile.columns); ++i) {
            const double around = before[i - tile.pitch()] + before[i + tile.pitch()] + before[i - 1] + before[i + 1];
            after[i] = (before[i] * 4 + around) / 8;
            largest = std::max(largest, std::abs(after[i] - before[i]));
        }
    }
    return largest;
}

}  // namespace heat
