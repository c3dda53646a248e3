/* USB boot-protocol keyboards on xHCI, polled, directly attached or behind hubs.
 *
 * Controllers and devices are not trusted: they can type, or stall the driver for a bounded time,
 * and nothing more. Call from one core only. Needs the clock.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "firmware/lib/key.h"
#include "firmware/platform/pci_state.h"

#define USB_DMA_SIZE (128 * 1024)

/* Starts the controllers in `pci`, which pci_state_restore has programmed, and looks for keyboards.
 *
 * Register addresses come from the snapshot and never from a device, which could otherwise aim the
 * driver's writes at RAM. Each controller's `base` to `base + size` must be identity-mapped.
 * `dma` is page-aligned, identity-mapped and at least USB_DMA_SIZE long; it is all that a
 * controller needs to reach. `admit` is called before a controller becomes bus master.
 */
void usb_keyboard_start(const struct pci_state *pci, void *dma, size_t size,
                        void (*admit)(uint16_t requester));

/* Takes the next press or release, if there is one. Each keyboard queues 60 keystrokes between
 * calls. Keyboards that are plugged in or out are noticed here too, so a call that finds no key
 * pauses for half a millisecond. */
bool usb_keyboard_poll(struct key_event *event);

/* Halts and resets the controllers, ends their bus mastering, and wipes the DMA area and the
 * driver's state. Like usb_keyboard_poll, it does nothing if the driver is not started. */
void usb_keyboard_stop(void);
