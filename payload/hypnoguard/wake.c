/* The machine's half of platform.h, and the body's entry at wake. Memory is shielded by now. */
#include "firmware/boot/long_mode.h"
#include "firmware/cpu/rdrand.h"
#include "firmware/drivers/console.h"
#include "firmware/drivers/ps2.h"
#include "firmware/drivers/serial.h"
#include "firmware/drivers/tpm_port.h"
#include "firmware/drivers/usb/usb.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/iommu.h"
#include "payload/hypnoguard/image.h"
#include "payload/hypnoguard/ram.h"
#include "payload/hypnoguard/report.h"
#include "payload/hypnoguard/tables.h"
#include "payload/tpm/crypt.h"

static _Alignas(16) uint8_t wake_stack[HG_STACK_SIZE];

/* Aligned to its size, so that it crosses no boundary of the IOMMU's page tables. */
static _Alignas(USB_DMA_SIZE) uint8_t usb_buffers[USB_DMA_SIZE];
static struct iommu_window usb_window;

/* Of the tables as this wake found them. */
static uint8_t acpi_digest[HG_DIGEST_SIZE];

/* Set once the header is accepted. */
static const struct cipher *cipher;

size_t hg_tpm_exchange(uint8_t *buffer, size_t command_size, size_t capacity)
{
    return tpm_port_exchange(buffer, command_size, capacity);
}

void hg_pause(uint32_t microseconds)
{
    clock_delay_us(microseconds);
}

bool hg_random(void *buffer, size_t size)
{
    return rdrand_fill(buffer, size);
}

/* A message comes before every wait, and a waiting machine can be cold-booted. */
void hg_say(const char *text)
{
    wipe_dead_stack(wake_stack);
    flush_caches();
    console_write(text);
}

bool hg_poll_key(struct key_event *event)
{
    return ps2_poll(event) || usb_keyboard_poll(event);
}

bool hg_poll_serial(char *received)
{
    return serial_poll(received);
}

static void admit_usb_controller(uint16_t requester)
{
    iommu_admit(requester, &usb_window, (uintptr_t)usb_buffers, sizeof(usb_buffers));
}

const uint8_t *hg_accept_header(const uint8_t sealing_key[HG_SEALING_KEY_SIZE],
                                uint64_t sleep_count)
{
    if (!hg_header_verify(&hg_header, sealing_key, sleep_count))
        return NULL;
    if (!tpm_same_digest(acpi_digest, hg_header.acpi_digest)) {
        console_write("The firmware's ACPI tables were changed during sleep.\n");
        return NULL;
    }
    if (!cipher) {
        pci_state_restore(&hg_header.pci);
        usb_keyboard_start(&hg_header.pci, usb_buffers, sizeof(usb_buffers), admit_usb_controller);
    }
    cipher = cipher_select(hg_header.cipher);
    return cipher && cipher_self_test(cipher) ? hg_header.wrapped_key : NULL;
}

bool hg_unseal_ram(const uint8_t session_key[HG_SESSION_KEY_SIZE])
{
    unsigned cores = hg_ram_unseal(&hg_header, cipher, session_key);

    if (cores)
        hg_report("unsealed", &hg_header, cipher, cores);
    else
        hg_ram_zero(&hg_header);
    return cores;
}

static uintptr_t wake(void *unused)
{
    (void)unused;
    /* Hostile tables steer what this reads, and for how long, so it comes before any secret. */
    hg_digest_acpi(hg_header.acpi_pointer, acpi_digest);
    ps2_start();
    bool unlocked = hg_unlock(&hg_enrolled);
    usb_keyboard_stop();
    return unlocked ? hg_header.waking_vector : 0;
}

uint32_t hg_wake(void)
{
    return call_on_stack(wake, NULL, wake_stack + sizeof(wake_stack));
}
