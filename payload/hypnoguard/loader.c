/*
 * The measured loader. It shields memory, checks the body, runs it, and cleans up after it. The
 * linker script keeps all that it calls, but for hg_wake, inside the guarded block.
 */
#include "firmware/boot/real_mode.h"
#include "firmware/boot/skinit.h"
#include "firmware/cpu/apic.h"
#include "firmware/cpu/traps.h"
#include "firmware/drivers/console.h"
#include "firmware/drivers/tpm_port.h"
#include "firmware/lib/string.h"
#include "firmware/platform/guard.h"
#include "firmware/platform/iommu.h"
#include "firmware/platform/pci.h"
#include "payload/hypnoguard/image.h"
#include "payload/tpm/crypt.h"

#define LAUNCH_LOCALITY 2

_Static_assert(HG_LOW_BASE == WAKE_STUB_PAGE &&
                   HG_LOW_BASE + HG_LOW_SIZE == TRAMPOLINE_PAGE + PAGE_SIZE,
               "Linux must spare the real-mode pages");

extern const uint8_t hg_body_digest[HG_DIGEST_SIZE];

/* The linker script gives the address, as the one way from here into the body. */
uint32_t hg_enter_body(void);
_Noreturn void hg_enter_linux(uint32_t waking_vector);

bool hg_body_is_genuine(void)
{
    uint8_t digest[HG_DIGEST_SIZE];

    tpm_hash(hg_body, hg_body_end - hg_body, digest);
    return !memcmp(digest, hg_body_digest, sizeof(digest));
}

void hg_wipe_scratch(void)
{
    wipe(hg_scratch, hg_scratch_end - hg_scratch);
    flush_caches();
}

/* For the ways out that the unlock logic does not see: ends the launch's right to the secrets. */
static void spoil_measurement(void)
{
    /* clang-format off */
    uint8_t command[] = {
        0x80, 0x02, 0, 0, 0, 65, 0, 0, 0x01, 0x82,  /* TPM2_PCR_Extend (TPM 2.0 part 3, 22.2) */
        0, 0, 0, 17,                                /* the PCR */
        0, 0, 0, 9, 0x40, 0, 0, 9, 0, 0, 0, 0, 0,   /* an empty password */
        0, 0, 0, 1, 0, 0x0b,                        /* one SHA-256 digest */
        [64] = 0xff,
    };
    /* clang-format on */

    if (tpm_port_open(LAUNCH_LOCALITY))
        tpm_port_exchange(command, sizeof(command), sizeof(command));
}

static _Noreturn void stop(const char *reason)
{
    console_write(reason);
    console_write("Hypnoguard has stopped. Switch the machine off.\n");
    halt_forever();
}

static _Noreturn void abort_launch(const char *reason)
{
    spoil_measurement();
    stop(reason);
}

void trap_fatal(void)
{
    /* The stack that faulted is about to be wiped. */
    __asm__ volatile("mov %0, %%esp; call hg_after_fault" : : "i"(HG_BASE + HG_BLOCK_SIZE));
    __builtin_unreachable();
}

void hg_after_fault(void)
{
    hg_wipe_scratch();
    abort_launch("\nThe processor raised an exception.\n");
}

/*
 * From SKINIT's guard to the IOMMU, with no gap between them. Code that ran before the launch may
 * have left an IOMMU with cached entries that admit a card, and the commands to forget them lie
 * outside the guard. So the bridges keep all cards out until those commands are done.
 */
static bool hand_over(void)
{
    pci_stop_masters();
    if (!iommu_shield())
        return false;
    guard_lift();
    return true;
}

void skinit_main(void)
{
    traps_start();
    apic_stop_others();
    console_start();
    console_write("Hypnoguard: this machine's memory is encrypted.\n\n");
    if (!hand_over())
        abort_launch("The IOMMU does not shield memory.\n");
    if (!hg_body_is_genuine())
        abort_launch("The payload has been changed.\n");
    if (!tpm_port_open(LAUNCH_LOCALITY))
        abort_launch("The TPM does not answer.\n");
    memset(hg_scratch, 0, hg_scratch_end - hg_scratch);

    uint32_t waking_vector = hg_enter_body();

    hg_wipe_scratch();
    tpm_port_close();
    if (!waking_vector)
        stop("");
    iommu_release();
    hg_enter_linux(waking_vector);
}
