// For a convolution, this takes the place of the matrix A. The binding holds images as [image][y][x][channel], and
// row i of A is the patch under output pixel i.
struct a_matrix {
    // Where a filter's taps start at multiples of a vector, the channels of one pixel can be read together.
    static constexpr bool QUADS = a_image_row::ALIGNED && FIRST_TERM % 4 == 0 && K % 4 == 0;
    static constexpr bool OCTETS = a_image_row::WHOLE_OCTETS && FIRST_TERM % 8 == 0 && K % 8 == 0;
    const Args& args;

    DEVICE a_matrix(const Args& args, u32) : args(args) {}

    // Calls `read` with the place of element (row, k) in its image, or gives zeros if that lies in the padding.
    template <typename Value, typename Read> DEVICE Value gather(u32 row, u32 k, Read read) const {
        u32 pixel = FIRST_PIXEL + row, tap = (FIRST_TERM + k) / A_COLS;
        // Above or left of the image, these wrap around to large numbers.
        u32 y = pixel / OUT_WIDTH % OUT_HEIGHT * STRIDE + tap / FILTER - BORDER;
        u32 x = pixel % OUT_WIDTH * STRIDE + tap % FILTER - BORDER;
        if (row >= M || k >= K || y >= HEIGHT || x >= A_ROWS) return Value{};
        return read(a_image_row(args, pixel / (OUT_WIDTH * OUT_HEIGHT), y), x, (FIRST_TERM + k) % A_COLS);
    }

    DEVICE float at(u32 row, u32 k) const {
        return gather<float>(row, k, [](a_image_row line, u32 x, u32 channel) { return line.at(x, channel); });
    }

    template <u32, u32> DEVICE Quad read4(u32 row, u32 k) const {
        if (QUADS) return gather<Quad>(row, k, [](a_image_row line, u32 x, u32 channel) { return line.read4<1, 1>(x, channel); });
        Quad quad;
        EACH(e, 4) quad.v[e] = at(row, k + e);
        return quad;
    }

    template <u32, u32> DEVICE Octet read8(u32 row, u32 k) const {
        if (OCTETS) return gather<Octet>(row, k, [](a_image_row line, u32 x, u32 channel) { return line.read8<1, 1>(x, channel); });
        Octet octet = {};
        EACH(e, 8) octet.pairs[e / 2] |= u32(narrow({{ operands[0].format }}, at(row, k + e))) << e % 2 * 16;
        return octet;
    }
};
