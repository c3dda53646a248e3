/* Our driver for a real virtio device on PCI. Section numbers are those of VIRTIO 1.2. */
#pragma once
#include "firmware/drivers/virtio.h"

#define CARD_QUEUES 2
#define CARD_SLOTS  32 /* requests in flight on a queue, each with two descriptors */

/* 2.7.8 */
struct used {
    uint32_t head, size;
};

struct card {
    uintptr_t common, interrupt_status, configuration, notify;
    uint32_t notify_step;
    struct card_queue {
        _Alignas(16) struct descriptor descriptors[2 * CARD_SLOTS];
        struct {
            uint16_t flags, index, ring[2 * CARD_SLOTS], event;
        } available;
        struct {
            uint16_t flags, index;
            struct used ring[2 * CARD_SLOTS];
            uint16_t event;
        } used;
        uint16_t taken;
        uintptr_t doorbell;
    } queues[CARD_QUEUES];
};

/* The device's type (5), or 0 if the function is no modern virtio device. */
unsigned card_type(uint16_t function);

/* Takes the device over, and keeps the guest from its registers. False if it lacks some. */
bool card_open(struct card *card, uint16_t function);

/* Returns once the device uses no buffer any more. */
void card_reset(struct card *card);

/* Both deal in the first 32 features. */
uint32_t card_features(const struct card *card);
bool card_start(struct card *card, uint32_t features, unsigned queues);

/* The device reads the first `readable` bytes of the buffer, and may write the next `writable`. */
void card_submit(struct card_queue *queue, unsigned slot, void *buffer, uint32_t readable,
                 uint32_t writable);
void card_notify(struct card *card, unsigned queue);

/* Gives a finished request's slot, and the bytes that the device wrote. */
bool card_collect(struct card_queue *queue, unsigned *slot, uint32_t *written);
