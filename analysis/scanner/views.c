/* Decode what a chunk holds in widened bytes, in hex and in lists of numbers.
 *
 * Separators, case and padding vary without end, so no index could hold each spelling of a secret.
 * But such stretches are rare and easy to see, and once decoded they are searched like any memory.
 */
#include <stdlib.h>

#include "matches.h"

/* Fewer bytes prove nothing. As text they take at least this many characters: 1,2,3,4,5,6,7,8. */
#define MIN_BYTES 8
#define MIN_TEXT  15

/* Widened bytes end after this many that could as well be padding. */
#define MAX_BLANKS 8

/* On each side of a stretch, so that no match runs on into the next. */
static const uint8_t fence[] = {0xd3, 0x8e, 0xb5, 0xe9};

/* `count` bytes of a chunk, `unit` apart. */
struct stretch {
    const uint8_t *data;
    size_t start, unit, count;
};

static inline uint8_t byte_of(const struct stretch *stretch, size_t i)
{
    return stretch->data[stretch->start + i * stretch->unit];
}

static inline void put(struct view *view, const struct stretch *from, size_t i,
                       enum notation notation, uint8_t byte)
{
    view->origins[view->size] = (struct origin){from->start + i * from->unit, notation, from->unit};
    view->bytes[CHUNK_PADDING + view->size++] = byte;
}

static bool reserve(struct view *view, size_t more)
{
    if (!view->failed && view->size + more > view->capacity) {
        size_t capacity = 2 * view->capacity + more + 4096;
        uint8_t *bytes = realloc(view->bytes, capacity + 2 * CHUNK_PADDING);
        view->bytes = bytes ? bytes : view->bytes;
        struct origin *origins = realloc(view->origins, capacity * sizeof *origins);
        view->origins = origins ? origins : view->origins;
        view->failed = !bytes || !origins;
        view->capacity = capacity;
    }
    return !view->failed;
}

/* No decoder may give more bytes than it reads. */
static void add(struct view *view, const struct stretch *from,
                void (*decode)(struct view *, const struct stretch *))
{
    if (!reserve(view, from->count + 2 * sizeof fence))
        return;
    size_t before = view->size, first = view->size += sizeof fence;
    decode(view, from);
    if (view->size - first < MIN_BYTES) {
        view->size = before;
        return;
    }
    for (size_t i = 0; i < sizeof fence; i++) {
        view->bytes[CHUNK_PADDING + before + i] = fence[i];
        view->bytes[CHUNK_PADDING + view->size + i] = fence[i];
        view->origins[before + i] = view->origins[first];
        view->origins[view->size + i] = view->origins[view->size - 1];
    }
    view->size += sizeof fence;
}

static inline bool is_digit(uint8_t c)
{
    return IS_HEX_DIGIT(c, uint8_t);
}

static inline bool is_numeric(uint8_t c)
{
    return IS_HEX_DIGIT(c, uint8_t) | IS_SEPARATOR(c, uint8_t);
}

static inline uint8_t digit_value(uint8_t c)
{
    return (c & 15) + 9 * (c >> 6);
}

/* Move to the next group of hex digits. The 0 of 0x is none. */
static inline bool next_number(const struct stretch *text, size_t *start, size_t *end)
{
    for (size_t i = *end; i < text->count; i++) {
        if (!is_digit(byte_of(text, i)))
            continue;
        for (*start = i; i < text->count && is_digit(byte_of(text, i));)
            i++;
        bool prefix =
            i < text->count && (byte_of(text, i) | 0x20) == 'x' && byte_of(text, i - 1) == '0';
        if ((*end = i - prefix) > *start)
            return true;
    }
    return false;
}

static void decode_bytes(struct view *view, const struct stretch *wide)
{
    for (size_t i = 0; i < wide->count; i++)
        put(view, wide, i, AS_BYTES, byte_of(wide, i));
}

static void decode_hex(struct view *view, const struct stretch *text)
{
    for (size_t i, end = 0; next_number(text, &i, &end);) {
        if ((end - i) % 2) {
            put(view, text, i, AS_HEX, digit_value(byte_of(text, i)));
            i++;
        }
        for (; i < end; i += 2)
            put(view, text, i, AS_HEX,
                digit_value(byte_of(text, i)) << 4 | digit_value(byte_of(text, i + 1)));
    }
}

/* Decimal numbers, signed or not. Each is a byte, or else a word of 32 or 64 bits. */
static void decode_list(struct view *view, const struct stretch *text)
{
    for (size_t start, end = 0; next_number(text, &start, &end);) {
        uint64_t value = 0;
        size_t i = start;
        for (; i < end && i < start + 20 && byte_of(text, i) <= '9'; i++)
            value = 10 * value + digit_value(byte_of(text, i));
        if (i < end)
            continue;
        size_t size = end - start <= 3 ? 1 : value >> 32 ? 8 : 4;
        /* Between two digits, a dash only separates. */
        if (start && byte_of(text, start - 1) == '-' &&
            (start == 1 || !is_digit(byte_of(text, start - 2))))
            value = -value;
        for (i = 0; i < size; i++)
            put(view, text, start, AS_LIST, value >> 8 * i);
    }
}

/* Decode the numbers around byte `at` of some text, and return where they end. */
static size_t add_numbers(struct view *view, const struct stretch *text, size_t at)
{
    size_t start = at, end = at;
    while (start && is_numeric(byte_of(text, start - 1)))
        start--;
    while (end < text->count && is_numeric(byte_of(text, end)))
        end++;
    if (end - start >= MIN_TEXT) {
        struct stretch part = {text->data, text->start + start * text->unit, text->unit,
                               end - start};
        add(view, &part, decode_hex);
        add(view, &part, decode_list);
    }
    return end;
}

/* Whether the bytes between `at` and `at + unit` are padding: zeros, or a negative byte's sign. */
static inline bool is_padded(const uint8_t *at, size_t unit)
{
    uint64_t between = seed_at(at + 1, unit - 1);
    return !between || between == ~0ull >> 8 * (9 - unit);
}

static inline size_t count_blank(size_t blanks, uint8_t byte)
{
    return IS_PADDING(byte) ? blanks + 1 : 0;
}

/* Decode the widened bytes around the one at `at`, and return where they end. */
static size_t add_widened(struct view *view, const uint8_t *data, size_t size, size_t at,
                          size_t unit)
{
    size_t start = at, last = at;
    for (size_t blanks = 0;
         blanks < MAX_BLANKS && start >= unit && is_padded(data + start - unit, unit);)
        blanks = count_blank(blanks, data[start -= unit]);
    for (size_t blanks = 0;
         blanks < MAX_BLANKS && last + unit < size && is_padded(data + last, unit);)
        blanks = count_blank(blanks, data[last += unit]);
    struct stretch wide = {data, start, unit, (last - start) / unit + 1};
    if (wide.count >= MIN_BYTES)
        add(view, &wide, decode_bytes);
    for (size_t i = MIN_TEXT - 1; i < wide.count; i += MIN_TEXT)
        if (is_numeric(byte_of(&wide, i)))
            i = add_numbers(view, &wide, i);
    return last + 1;
}

/* A bit for each byte of a line that starts four widened ones in a row, none of them blank. Any
 * eight of a random secret have such a row, unless two are blank. */
static inline uint64_t rows(unsigned __int128 padding, size_t unit)
{
    unsigned __int128 links = ~padding & ~padding >> unit;
    for (size_t i = 1; i < unit; i++)
        links &= padding >> i;
    return links & links >> unit & links >> 2 * unit;
}

void decode_view(const struct filters *filters, const uint8_t *data, size_t size, struct view *view)
{
    const struct stretch all = {data, 0, 1, size};
    size_t done[9] = {0}; /* for each unit, where the last stretch ended */
    for (size_t batch = 0; (batch = filters->skip_zeros(data, batch, size)) < size;
         batch += SEED_BATCH) {
        size_t lines = (smaller(SEED_BATCH, size - batch) + LINE - 1) / LINE;
        for (uint64_t worth = filters->worth_marking(data + batch, lines); worth;
             worth &= worth - 1) {
            size_t line = batch + __builtin_ctzll(worth) * LINE;
            struct marks marks = filters->mark(data + line);
            for (uint64_t bits = marks.numbers; bits; bits &= bits - 1) {
                size_t at = line + __builtin_ctzll(bits);
                if (at >= done[1] && at < size)
                    done[1] = add_numbers(view, &all, at);
            }
#pragma GCC unroll 3
            for (size_t unit = 2; unit <= 8; unit *= 2)
                for (uint64_t bits = rows(marks.padding, unit); bits; bits &= bits - 1) {
                    size_t at = line + __builtin_ctzll(bits);
                    if (at >= done[unit] && at + 3 * unit < size)
                        done[unit] = add_widened(view, data, size, at, unit);
                }
        }
    }
    if (view->size && !view->failed) {
        memset(view->bytes, 0, CHUNK_PADDING);
        memset(view->bytes + CHUNK_PADDING + view->size, 0, CHUNK_PADDING);
    }
}
