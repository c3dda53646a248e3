/* Bear's two entry points: reset, and a trap from user mode. */
#include "firmware/arm/gic.h"
#include "firmware/arm/timer.h"
#include "firmware/arm/uart.h"
#include "firmware/lib/string.h"
#include "payload/bear/kernel/blocks.h"
#include "payload/bear/kernel/calls.h"
#include "payload/bear/kernel/image.h"
#include "payload/bear/kernel/pager.h"
#include "payload/bear/kernel/scheduler.h"
#include "payload/bear/kernel/store.h"
#include "payload/bear/kernel/terminal.h"

static void take_keys(void)
{
    struct handover *handover = (struct handover *)HANDOVER;
    image_init(handover->device_key);
    store_init(handover->entropy);
    blocks_init(handover->entropy + EDU_KEY_SIZE);
    wipe(handover, sizeof(*handover));
}

void chip_main(struct trap_frame *frame)
{
    mmu_init();
    uart_init();
    take_keys();
    cycles_init();
    gic_init();
    gic_enable(IRQ_TIMER);
    gic_enable(IRQ_UART);
    terminal_next_line();
    uart_print("bear: the kernel takes %u KiB of the chip, and leaves %u frames\n",
               ((unsigned)chip_program_end - CHIP_RAM) / 1024, pager_frame_count());
    schedule(frame);
}

static void handle_abort(uint32_t status, uint32_t address, enum access access)
{
    if (mmu_is_page_fault(status))
        space_handle_fault(&current->space, address, access);
    else
        current->space.failure = "bad address";
}

void chip_trap(struct trap_frame *frame, unsigned kind)
{
    if ((frame->psr & MODE_MASK) != MODE_USER) {
        uart_print("bear: panic: trap %u at %lx\n", kind, frame->pc);
        for (;;)
            wait_for_interrupt();
    }
    if (kind == TRAP_CALL) {
        system_call(frame);
    } else if (kind == TRAP_DATA_ABORT) {
        uint32_t status = read_register(DFSR);
        handle_abort(status, read_register(DFAR),
                     mmu_was_write(status) ? ACCESS_WRITE : ACCESS_READ);
    } else if (kind == TRAP_FETCH_ABORT) {
        handle_abort(read_register(IFSR), read_register(IFAR), ACCESS_EXECUTE);
    } else if (kind == TRAP_IRQ) {
        scheduler_take_interrupt();
    } else {
        current->space.failure = "undefined instruction";
    }
    schedule(frame);
}
