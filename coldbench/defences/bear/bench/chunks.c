/* Counts what the kernel's cipher takes to decrypt a chunk of each size, on the bare machine. */
#include "firmware/arm/board.h"
#include "firmware/arm/cpu.h"
#include "firmware/arm/timer.h"
#include "firmware/arm/uart.h"
#include "payload/bear/kernel/edu.h"

#define LARGEST (128 * 1024)

/* The largest chunk would not fit on the chip, and an instruction counts the same anywhere. */
#define PLAIN  ((void *)DRAM_BASE)
#define SEALED ((struct sealed *)(DRAM_BASE + LARGEST))

static struct edu_key key;
static struct edu_block_key block_key;

void chip_main(struct trap_frame *frame)
{
    (void)frame;
    const struct handover *handover = (const struct handover *)HANDOVER;
    uart_init();
    cycles_init();
    edu_load_key(&key, handover->entropy);
    edu_load_block_key(&block_key, handover->entropy);

    for (size_t size = 0; size <= LARGEST; size = size ? 2 * size : EDU_BLOCK_SIZE) {
        struct edu_nonce nonce = {{size}};
        edu_encrypt(&key, nonce, PLAIN, SEALED, size);
        uint64_t start = cycles();
        bool genuine = edu_decrypt(&key, nonce, SEALED, PLAIN, size);
        uint64_t taken = cycles() - start;
        uart_print(genuine ? "chunk %zu %llu\n" : "failed %zu %llu\n", size, taken);
    }
    uint64_t start = cycles();
    edu_decrypt_block(&block_key, SEALED, PLAIN);
    uart_print("block %llu\n", cycles() - start);
    for (;;)
        wait_for_interrupt();
}

void chip_trap(struct trap_frame *frame, unsigned kind)
{
    uart_print("failed: trap %u at %lx\n", kind, frame->pc);
    for (;;)
        wait_for_interrupt();
}
