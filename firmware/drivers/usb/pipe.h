/* A keyboard's queue of reports. The controller fills it while the driver is not looking. */
#pragma once
#include "firmware/drivers/usb/report.h"
#include "firmware/drivers/usb/ring.h"

#define PIPE_BLOCKS 128
#define PIPE_DEPTH  120 /* reports: a press and a release for each of 60 keystrokes */
#define PIPE_BUFFER 16  /* some keyboards pad their boot reports */

struct pipe_dma {
    struct xhci_trb blocks[PIPE_BLOCKS];
    uint8_t buffers[PIPE_BLOCKS][PIPE_BUFFER];
};

struct pipe {
    volatile struct pipe_dma *dma;
    struct ring ring;
    unsigned length; /* asked for in each transfer */
    unsigned oldest, finished;
    bool whole[PIPE_BLOCKS]; /* whether a finished transfer brought a full report */
    bool failed;
};

/* Queues PIPE_DEPTH transfers. The caller rings the doorbell, here and after pipe_take. */
void pipe_init(struct pipe *pipe, volatile struct pipe_dma *dma, unsigned packet);

/* Notes a transfer event, if it is for the transfer that this pipe expects to finish next. */
void pipe_notice(struct pipe *pipe, struct xhci_trb event);

/* Passes the oldest report to `decoder`, wipes it and queues another; false if there is none. */
bool pipe_take(struct pipe *pipe, struct usb_decoder *decoder);
