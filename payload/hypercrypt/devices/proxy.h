/*
 * The guest's disks and network cards. Each is a legacy virtio device on I/O ports, whose requests
 * go to the real one through bounce buffers. The real device's interrupt goes straight to the
 * guest, whose handler's first act, reading the interrupt status, lets us finish the requests.
 */
#pragma once
#include "firmware/lib/types.h"

#define PROXY_MOST_DEVICES 8
#define PROXY_PORTS        0x5000
#define PROXY_PORTS_EACH   0x40
#define PROXY_PORTS_END    (PROXY_PORTS + PROXY_MOST_DEVICES * PROXY_PORTS_EACH)

/* Returns the first port of the guest's device, or 0 for a function that we cannot drive. */
uint16_t proxy_adopt(uint16_t function, unsigned *type);

/* Stops every device, so that nothing more arrives, and wipes the bounce buffers. */
void proxy_stop(void);

/* The caller holds the cores' lock. */
uint32_t proxy_read(uint16_t port, unsigned size);
void proxy_write(uint16_t port, uint32_t value);
