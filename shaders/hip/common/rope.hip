// Angles are whole numbers of 2^-32 turns, as in `shaders/common/rope.wgsl` and `src/workload/rope.rs`.
constexpr u32 HALF = X_COLS / 2, RADIAN = 683565276u;

struct Turn {
    float cos, sin;
};

// The angle by which `pair` turns in `row`. Taking out the nearest quarter turn keeps all of its bits in a float.
DEVICE Turn turn(u32 row, u32 pair) {
    u32 speed = RADIAN, power = RATIO;
    EACH(bit, 7) {
        if (pair >> bit & 1) speed = __umulhi(speed, power);
        power = __umulhi(power, power);
    }
    u32 angle = speed * (FIRST_POSITION + row), quarter = (angle + (1u << 29)) >> 30;
    float rest = float(int(angle - (quarter << 30))) * float(6.283185307179586 / 4294967296.0);
    Turn by = quarter & 1 ? Turn{-sinf(rest), cosf(rest)} : Turn{cosf(rest), sinf(rest)};
    return quarter >= 2 ? Turn{-by.cos, -by.sin} : by;
}
