#include "payload/bear/kernel/blocks.h"

#include "firmware/lib/string.h"
#include "payload/bear/kernel/dram.h"

static uint8_t root_key[EDU_KEY_SIZE];
static struct edu_block_key block_key;
static int key_owner;

void blocks_init(const uint8_t key[EDU_KEY_SIZE])
{
    memcpy(root_key, key, sizeof(root_key));
}

/* Each process has its own key, or it could read what an earlier one left in its slots. */
static const struct edu_block_key *key_of(const struct process *process)
{
    if (key_owner != process->pid) {
        uint32_t name[EDU_BLOCK_SIZE / 4] = {process->pid};
        uint8_t derived[EDU_KEY_SIZE];
        edu_load_block_key(&block_key, root_key);
        edu_encrypt_block(&block_key, name, derived);
        edu_load_block_key(&block_key, derived);
        key_owner = process->pid;
    }
    return &block_key;
}

static uint8_t *home_of(const struct process *process, uint32_t index)
{
    const struct space *space = &process->space;
    if (index >= space->layout.blocks_size / BLOCK_SIZE)
        return NULL;
    return (uint8_t *)&DRAM->plain[space->first_slot + space->first_page[PART_COUNT]] +
           index * BLOCK_SIZE;
}

bool blocks_read(const struct process *process, uint32_t index, void *inside)
{
    const uint8_t *home = home_of(process, index);
    if (home)
        edu_decrypt_block(key_of(process), home, inside);
    return home;
}

bool blocks_write(const struct process *process, uint32_t index, void *inside)
{
    uint8_t *home = home_of(process, index);
    if (home)
        edu_encrypt_block(key_of(process), inside, home);
    return home;
}
