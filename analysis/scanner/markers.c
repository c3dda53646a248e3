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
    uint32_t anchors[count];
    size_t distinct = 0, end = owned + MARKER_SIZE;
    for (size_t i = 0; i < count; i++) {
        anchors[distinct] = load32(markers[i].bytes + markers[i].anchor);
        distinct += !distinct || anchors[distinct] != anchors[distinct - 1];
    }
    for (size_t at = 0; (at = filters->next_anchor(data, at, end, anchors, distinct)) < end; at++) {
        for (size_t i = 0; i < count; i++) {
            struct sighting sighting = {at - markers[i].anchor, i};
            if (sighting.position < owned && is_at(&markers[i], data + sighting.position))
                list_add(found, &sighting, sizeof sighting);
        }
    }
}
