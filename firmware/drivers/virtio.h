/*
 * A virtio device on PCI, polled. Section numbers are those of VIRTIO 1.2. Its registers are
 * reached through configuration space (4.1.4.9), so a hostile device cannot aim our accesses at an
 * address.
 */
#pragma once
#include "firmware/drivers/virtio_spec.h"

#define VIRTIO_QUEUES    2
#define VIRTIO_RING_SIZE 64

/* The device reaches this by DMA, so it must lie below 4 GiB. Nothing in it is trusted. */
struct virtio_queue {
    _Alignas(16) struct descriptor descriptors[VIRTIO_RING_SIZE];
    struct {
        uint16_t flags, index, ring[VIRTIO_RING_SIZE], event;
    } available;
    struct {
        uint16_t flags, index;
        struct used ring[VIRTIO_RING_SIZE];
        uint16_t event;
    } used;
    uint16_t taken;
};

struct virtio {
    uint16_t function;
    uint8_t capabilities[TYPES];
    uint32_t doorbells[VIRTIO_QUEUES];
    struct virtio_queue *queues;
};

/* The device's type (5), or 0 if the function is no modern virtio device. */
unsigned virtio_type(uint16_t function);

/* Takes the device over. False if it lacks some registers. */
bool virtio_open(struct virtio *device, uint16_t function,
                 struct virtio_queue queues[VIRTIO_QUEUES]);

/* Returns once the device uses no buffer any more. */
void virtio_reset(struct virtio *device);

/* Reads 1, 2 or 4 bytes from one of the device's structures, such as TYPE_DEVICE. */
uint32_t virtio_get(const struct virtio *device, unsigned type, uint32_t offset, unsigned size);

/* Both deal in the first 32 features. */
uint32_t virtio_features(const struct virtio *device);
bool virtio_start(struct virtio *device, uint32_t features, unsigned queues);

/*
 * Offers a request. Its parts that are not empty, of which there must be one, are chained in the
 * descriptors from `head` on.
 */
void virtio_submit(struct virtio_queue *queue, uint16_t head, const struct descriptor *parts,
                   size_t count);
void virtio_notify(const struct virtio *device, unsigned queue);

/* Gives a finished request's head, and the bytes that the device wrote. */
bool virtio_collect(struct virtio_queue *queue, struct used *used);
