#include "firmware/drivers/usb/pipe.h"

#include "firmware/lib/string.h"

static void queue_transfer(struct pipe *pipe)
{
    ring_push(&pipe->ring, (uintptr_t)pipe->dma->buffers[pipe->ring.next], pipe->length,
              TRB_TYPE(TRB_NORMAL) | TRB_EVENT_WHEN_DONE | TRB_EVENT_IF_SHORT);
}

void pipe_init(struct pipe *pipe, volatile struct pipe_dma *dma, unsigned packet)
{
    *pipe = (struct pipe){.dma = dma, .length = packet < PIPE_BUFFER ? packet : PIPE_BUFFER};
    ring_init(&pipe->ring, dma->blocks, PIPE_BLOCKS);
    for (unsigned i = 0; i < PIPE_DEPTH; i++)
        queue_transfer(pipe);
}

void pipe_notice(struct pipe *pipe, struct xhci_trb event)
{
    if (!pipe->dma || pipe->finished == PIPE_DEPTH)
        return;
    unsigned place = (pipe->oldest + pipe->finished) % pipe->ring.places;
    if (event.parameter != (uintptr_t)&pipe->dma->blocks[place])
        return;
    if (EVENT_CODE(event) != CODE_SUCCESS && EVENT_CODE(event) != CODE_SHORT) {
        pipe->failed = true;
        return;
    }
    pipe->whole[place] = EVENT_RESIDUAL(event) + USB_REPORT_SIZE <= pipe->length;
    pipe->finished++;
}

bool pipe_take(struct pipe *pipe, struct usb_decoder *decoder)
{
    if (!pipe->finished)
        return false;

    volatile uint8_t *buffer = pipe->dma->buffers[pipe->oldest];
    uint8_t report[USB_REPORT_SIZE];
    for (unsigned i = 0; i < sizeof report; i++)
        report[i] = buffer[i];
    if (pipe->whole[pipe->oldest])
        usb_report_accept(decoder, report);
    wipe(report, sizeof report);
    wipe((void *)buffer, PIPE_BUFFER);

    pipe->oldest = (pipe->oldest + 1) % pipe->ring.places;
    pipe->finished--;
    queue_transfer(pipe);
    return true;
}
