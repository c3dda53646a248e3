/* Find markers: the fixed bytes with which a key's container starts. See keys/marker.py. */
#include "filters.h"

#define MARKER_SIZE 16

struct marker {
    uint8_t bytes[MARKER_SIZE];
    uint8_t mask[MARKER_SIZE];
    uint32_t anchor; /* where its four most telling bytes are */
};

struct sighting {
    uint64_t position;
    uint64_t marker;
};

static bool is_at(const struct marker *marker, const uint8_t *at)
{
    uint8_t wrong = 0;
    for (int i = 0; i < MARKER_SIZE; i++)
        wrong |= (at[i] ^ marker->bytes[i]) & marker->mask[i];
    return !wrong;
}

/* Add a `struct sighting` for each marker that starts in the first `owned` bytes. */
void find_markers(const struct filters *filters, const uint8_t *data, size_t owned,
                  const struct marker *markers, size_t count, struct list *found)
{
    uint32_t values[count];
    struct anchors anchors = {.values = values, .count = count};
    for (size_t i = 0; i < count; i++) {
        values[i] = load32(markers[i].bytes + markers[i].anchor);
        for (int k = 0; k < 4; k++)
            anchors.by_nibble[k][values[i] >> 8 * k & 15] |= 1 << i % 8;
    }
    size_t end = owned + MARKER_SIZE;
    for (size_t at = 0; (at = filters->next_anchor(data, at, end, &anchors)) < end; at++) {
        for (size_t i = 0; i < count; i++) {
            struct sighting sighting = {at - markers[i].anchor, i};
            if (sighting.position < owned && is_at(&markers[i], data + sighting.position))
                list_add(found, &sighting, sizeof sighting);
        }
    }
}
