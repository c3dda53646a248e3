#include "payload/bear/kernel/image.h"

#include "firmware/lib/string.h"
#include "payload/bear/kernel/dram.h"
#include "payload/bear/kernel/pager.h"

#define MAX_IMAGES 64
#define MAGIC      "BEARIMG1"

struct label {
    char magic[8];
    char name[NAME_SIZE];
    uint32_t salt[2]; /* Random. With a chunk's number it makes the nonce. */
};

static struct edu_key program_key;

void image_init(const uint8_t device_key[EDU_KEY_SIZE])
{
    edu_load_key(&program_key, device_key);
}

/* Copies a label onto the chip. Returns the offset that follows it, or 0 if there is none. */
static uint32_t read_label(unsigned index, struct label *label)
{
    if (index >= MAX_IMAGES)
        return 0;
    uint32_t offset = ((const volatile uint32_t *)DRAM->archive)[index];
    if (!offset || offset > ARCHIVE_SIZE - sizeof(*label))
        return 0;
    memcpy(label, DRAM->archive + offset, sizeof(*label));
    return offset + sizeof(*label);
}

static bool read_chunk(struct image *image, void *to, size_t size)
{
    const struct sealed *chunk = (const struct sealed *)(DRAM->archive + image->offset);
    image->offset += sizeof(*chunk) + size;
    if (image->offset > ARCHIVE_SIZE || !edu_decrypt(&program_key, image->nonce, chunk, to, size))
        return false;
    image->nonce.words[2]++;
    return true;
}

bool image_name(unsigned index, char name[NAME_SIZE])
{
    struct label label;
    if (!read_label(index, &label))
        return false;
    for (unsigned i = 0; i < NAME_SIZE; i++) {
        char letter = i < NAME_SIZE - 1 ? label.name[i] : 0;
        name[i] = !letter || (letter > ' ' && letter <= '~') ? letter : '?';
    }
    return true;
}

int image_open(struct image *image, const char name[NAME_SIZE])
{
    struct label label;
    struct image_header *header = &image->header;
    for (unsigned index = 0; (image->offset = read_label(index, &label)); index++) {
        if (memcmp(label.name, name, NAME_SIZE))
            continue;
        image->nonce = (struct edu_nonce){{label.salt[0], label.salt[1], 0}};
        bool genuine = !memcmp(label.magic, MAGIC, sizeof(label.magic)) &&
                       read_chunk(image, header, sizeof(*header)) &&
                       !memcmp(header->name, name, NAME_SIZE) &&
                       header->initial_data <= header->layout.sizes[PART_DATA];
        return genuine ? 0 : ERROR_DAMAGED;
    }
    return ERROR_NO_PROGRAM;
}

static int load_part(struct image *image, struct space *space, enum part part, uint32_t size)
{
    for (uint32_t done = 0; done < size; done += PAGE_SIZE) {
        uint8_t *bytes = pager_get(space, space->first_page[part] + done / PAGE_SIZE, true);
        if (!bytes)
            return ERROR_NO_MEMORY;
        if (!read_chunk(image, bytes, size - done < PAGE_SIZE ? size - done : PAGE_SIZE))
            return ERROR_DAMAGED;
    }
    return 0;
}

int image_load(struct image *image, struct space *space)
{
    int error = load_part(image, space, PART_CODE, space->layout.sizes[PART_CODE]);
    return error ? error : load_part(image, space, PART_DATA, image->header.initial_data);
}
