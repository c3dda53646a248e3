/* The rules for the helpers of MMX, SSE, AVX2, AES and SHA. The first vector is the result, and may
 * be one of the sources too.
 */
#include "helpers.h"

#define MAX_WIDTH 32

static inline uint64_t *words_of(uint64_t vector)
{
    return (uint64_t *)marks_of(vector);
}

/* Each byte gets the marks of its whole lane, which has at most 8 bytes. */
static inline uint64_t whole_lanes(uint64_t marks, unsigned lane)
{
    if (lane >= 2)
        marks |= (marks & 0x00ff00ff00ff00ff) << 8 | (marks >> 8 & 0x00ff00ff00ff00ff);
    if (lane >= 4)
        marks |= (marks & 0x0000ffff0000ffff) << 16 | (marks >> 16 & 0x0000ffff0000ffff);
    return lane >= 8 ? marks | rol64(marks, 32) : marks;
}

/* Each lane of `in` bytes depends on that lane of every source. */
static RULE(lanes)
{
    const uint64_t *x = words_of(b), *y = helper->vectors > 2 ? words_of(c) : x;
    const uint64_t *z = helper->vectors > 3 ? words_of(d) : x;
    uint64_t keep = helper->rule.flags & INDIRECT ? ~(DIRECT * EACH_BYTE) : UINT64_MAX;

    for (int i = 0; i < helper->width / 8; i++)
        words_of(a)[i] = whole_lanes(x[i] | y[i] | z[i], helper->rule.in) & keep;
    return 0;
}

/* The same, for lanes of 16 bytes. */
static RULE(blocks)
{
    const uint64_t *x = words_of(b), *y = helper->vectors > 2 ? words_of(c) : x;
    uint64_t operands = helper->rule.flags & OPERANDS ? state_of(this_env())->operands : 0;

    for (int i = 0; i < helper->width / 8; i += 2) {
        int last = helper->width == 8 ? i : i + 1;
        uint64_t all = fold(x[i] | x[last] | y[i] | y[last] | operands) * EACH_BYTE;
        words_of(a)[i] = words_of(a)[last] = all;
    }
    return 0;
}

/* The immediate picks one half of each source's block. */
static RULE(carryless)
{
    for (int i = 0; i < helper->width / 8; i += 2) {
        uint64_t all = fold(words_of(b)[i + (d & 1)] | words_of(c)[i + (d >> 4 & 1)]) * EACH_BYTE;
        words_of(a)[i] = words_of(a)[i + 1] = all;
    }
    return 0;
}

/* Lanes of `in` bytes, all shifted by the low word of the last source. */
static RULE(shifts)
{
    uint64_t count = fold(words_of(c)[0]) * EACH_BYTE;

    for (int i = 0; i < helper->width / 8; i++)
        words_of(a)[i] = whole_lanes(words_of(b)[i], helper->rule.in) | count;
    return 0;
}

/* The helper only moves bytes, so it is called on the marks. Vector number `out`, unless that is 0,
 * steers it: the helper gets its true value, and each lane of `in` bytes gets its marks.
 */
static RULE(shuffle)
{
    uint64_t arguments[] = {a, b, c, d}, steering[MAX_WIDTH / 8] = {0};
    int steers = helper->rule.out;

    for (int i = 0; steers && helper->rule.in && i < helper->width / 8; i++)
        steering[i] = whole_lanes(words_of(arguments[steers])[i], helper->rule.in);
    for (int i = 0; i < helper->vectors; i++)
        arguments[i] += i && i == steers ? 0 : MARKS;
    void (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) = helper->function;
    if (helper->takes_cpu)
        function((uintptr_t)this_env(), arguments[0], arguments[1], arguments[2], arguments[3]);
    else
        function(arguments[0], arguments[1], arguments[2], arguments[3], 0);
    for (int i = 0; steers && i < helper->width / 8; i++)
        words_of(a)[i] |= steering[i];
    return 0;
}

/* The low `out` bytes depend on the sources' low `in` bytes. The rest is the first source's. */
static RULE(scalar)
{
    const struct rule *rule = &helper->rule;
    uint64_t vectors[] = {a, b, c, d};
    uint8_t mark = rule->flags & OPERANDS ? fold(state_of(this_env())->operands) : 0;

    for (int i = rule->flags & UNARY ? 2 : 1; i < helper->vectors; i++)
        mark |= fold_bytes(marks_of(vectors[i]), rule->in);
    if (!(rule->flags & NO_MERGE))
        memmove(marks_of(a), marks_of(b), 16);
    memset(marks_of(a), rule->flags & INDIRECT ? mark & ~DIRECT : mark, rule->out);
    return 0;
}

/* Lanes of `in` bytes become lanes of `out` bytes, and the rest is zero. */
static RULE(converted)
{
    unsigned in = helper->rule.in, out = helper->rule.out;
    uint8_t marks[MAX_WIDTH] = {0};

    for (int i = 0; i < helper->width / MAX(in, out); i++)
        memset(marks + i * out, fold_bytes(marks_of(b) + i * in, in), out);
    memcpy(marks_of(a), marks, helper->width);
    return 0;
}

static RULE(sign_extended)
{
    unsigned in = helper->rule.in, out = helper->rule.out;

    for (int i = helper->width; i--;)
        marks_of(a)[i] = marks_of(b)[i / out * in + MIN(i % out, in - 1)];
    return 0;
}

/* In each block, lanes of `in` bytes become half as long: one source's, then the other's. */
static RULE(halved)
{
    unsigned in = helper->rule.in, block = MIN(helper->width, 16);
    uint8_t marks[MAX_WIDTH];

    for (int at = 0; at < helper->width; at += in / 2) {
        const uint8_t *source = marks_of(at % block < block / 2 ? b : c) + at / block * block;
        memset(marks + at, fold_bytes(source + at % (block / 2) * 2, in), in / 2);
    }
    memcpy(marks_of(a), marks, helper->width);
    return 0;
}

static bool selected(uint64_t mask, int lane, unsigned size)
{
    return ((const int8_t *)mask)[lane * size + size - 1] < 0;
}

/* Stores the lanes of `in` bytes that the mask selects. Vector number `out` is the mask. */
static RULE(masked_store)
{
    uint64_t mask = helper->rule.out ? b : a, data = helper->rule.out ? a : b;
    unsigned size = helper->rule.in;

    for (int i = 0; i < helper->width / size; i++)
        if (selected(mask, i, size))
            follow_put(this_env(), c + i * size, marks_of(data) + i * size, size);
    return 0;
}

/* Indices of `in` bytes fetch lanes of `out`. Then come the base, the scale and the address mask.
 */
static RULE(gathered)
{
    unsigned in = helper->rule.in, out = helper->rule.out, count = helper->width / MAX(in, out);
    CPUX86State *env = this_env();

    for (int i = 0; i < count; i++) {
        uint8_t *marks = marks_of(a) + i * out, mark = marks_of(b)[i * out + out - 1];
        if (selected(b, i, out)) {
            int64_t index = in == 4 ? ((const int32_t *)c)[i] : ((const int64_t *)c)[i];
            uint64_t address = (d + ((uint64_t)index << (uint32_t)e)) & f, value = 0;
            follow_read(env, address, &value, out);
            follow_get(env, address, marks, out);
            mark |= follow_look_up(state_of(env)->operands | fold_bytes(marks_of(c) + i * in, in),
                                   value);
        }
        for (int j = 0; j < out; j++)
            marks[j] |= mark;
    }
    memset(marks_of(a) + count * out, 0, helper->width - count * out);
    memset(marks_of(b), 0, helper->width);
    return 0;
}

const struct rule follow_simd_rules[] = {
    {"punpck* pshuf[wd] pshuf[lh]w shufp[sd] palignr blendp[sd] pblendw pmovzx?? pmov??dup "
     "vpermilp?_imm vpermq vpermdq pswapd",
     shuffle},
    {"ps[lr]ldq", shuffle, 0, 2},
    {"pshufb", shuffle, 1, 2},
    {"vpermilps", shuffle, 4, 2},
    {"vpermilpd", shuffle, 8, 2},
    {"vpermd vpmaskmovd", shuffle, 4, 1},
    {"vpmaskmovq", shuffle, 8, 1},
    {"pblendvb", shuffle, 1, 3},
    {"blendvps", shuffle, 4, 3},
    {"blendvpd", shuffle, 8, 3},

    {"ps[lr][la]w", shifts, 2},
    {"ps[lr][la]d", shifts, 4},
    {"ps[lr]lq", shifts, 8},

    {"cmp*ps", lanes, 4, 0, INDIRECT},
    {"cmp*pd", lanes, 8, 0, INDIRECT},
    {"cmp*ss", scalar, 4, 4, INDIRECT},
    {"cmp*sd", scalar, 8, 8, INDIRECT},

    {"pavgb psignb", lanes, 1},
    {"pavgw psignw pmulhw pmulhuw pmulhrsw pmaddubsw", lanes, 2},
    {"psignd pmaddwd vps??vd addps subps mulps divps m[ia][nx]ps *sqrtps rcpps addsubps roundps "
     "fma4ps cvtdq2ps cvt*ps2dq",
     lanes, 4},
    {"pmuludq pmuldq psadbw vps??vq addpd subpd mulpd divpd m[ia][nx]pd sqrtpd addsubpd roundpd "
     "fma4pd",
     lanes, 8},
    {"aes* sha1* sha256msg? dpp[sd] mpsadbw phminposuw", blocks},
    {"sha256rnds2", blocks, 0, 0, OPERANDS},
    {"pclmulqdq", carryless},

    {"pack??wb", halved, 2},
    {"pack??dw ph???w ph???sw", halved, 4},
    {"phaddd phsubd h???ps", halved, 8},
    {"h???pd", halved, 16},

    {"addss subss mulss divss m[ia][nx]ss", scalar, 4, 4},
    {"addsd subsd mulsd divsd m[ia][nx]sd", scalar, 8, 8},
    {"*sqrtss rcpss roundss", scalar, 4, 4, UNARY},
    {"sqrtsd roundsd", scalar, 8, 8, UNARY},
    {"cvtss2sd", scalar, 4, 8, UNARY},
    {"cvtsd2ss", scalar, 8, 4, UNARY},
    {"fma4ss", scalar, 4, 4, NO_MERGE},
    {"fma4sd cvtpi2ps cvt*ps2pi", scalar, 8, 8, NO_MERGE},
    {"cvtpi2pd", scalar, 8, 16, NO_MERGE},
    {"cvt*pd2pi", scalar, 16, 8, NO_MERGE},
    {"cvts[iq]2ss", scalar, 0, 4, NO_MERGE | OPERANDS},
    {"cvts[iq]2sd", scalar, 0, 8, NO_MERGE | OPERANDS},

    {"cvtps2pd cvtdq2pd", converted, 4, 8},
    {"cvtpd2ps cvt*pd2dq", converted, 8, 4},
    {"cvtph2ps", converted, 2, 4},
    {"cvtps2ph", converted, 4, 2},
    {"pmovsxbw", sign_extended, 1, 2},
    {"pmovsxbd", sign_extended, 1, 4},
    {"pmovsxbq", sign_extended, 1, 8},
    {"pmovsxwd", sign_extended, 2, 4},
    {"pmovsxwq", sign_extended, 2, 8},
    {"pmovsxdq", sign_extended, 4, 8},

    {"maskmov", masked_store, 1, 1, AFTER},
    {"vpmaskmovd_st", masked_store, 4, 0, AFTER},
    {"vpmaskmovq_st", masked_store, 8, 0, AFTER},
    {"vpgatherdd", gathered, 4, 4, OPERANDS},
    {"vpgatherdq", gathered, 4, 8, OPERANDS},
    {"vpgatherqd", gathered, 8, 4, OPERANDS},
    {"vpgatherqq", gathered, 8, 8, OPERANDS},
    {0},
};
