/* The cores: one virtual CPU on each, one lock among them, and NMIs by which they rouse each other.
 */
#pragma once
#include "payload/hypercrypt/key/cipher.h"
#include "payload/hypercrypt/svm/svm.h"

/* Or else `start` is the page that a start-up IPI named. */
#define CORE_RUNS    (-2)
#define CORE_IN_INIT (-1)

#define DEBUG_ADDRESSES 4

/* In the order that switch.S expects. RAX and RSP are in the VMCB. */
struct registers {
    uint64_t rbx, rcx, rdx, rbp, rsi, rdi, r8_to_r15[8];
};

struct core {
    struct vmcb vmcb;
    uint8_t host_state[PAGE_SIZE];
    struct registers registers;
    uint64_t debug_addresses[DEBUG_ADDRESSES], debug_control; /* the guest's DR0 to DR3, and DR7 */
    uint32_t apic_id;

    /* Other cores read or write these. */
    _Atomic bool in_guest, kicked, guest_nmi;
    _Atomic int start;
    _Atomic uint64_t flushed; /* its TLB holds nothing from before this many unmappings */
};

extern struct core *cores;
extern unsigned core_count;

/* For how many TSC ticks all cores have been halted at once. */
extern _Atomic uint64_t cores_idle_time;

/* Counts the cores, and takes memory for them. */
void cores_prepare(void);

/* Sets up the calling core for SVM. The boot core becomes cores[0]. */
struct core *core_join(void);

/* Makes a core leave the guest, or wake. */
void core_kick(struct core *core);

/* Halts until an NMI or, if asked, an interrupt. Returns the interrupt's vector, or 0. */
uint8_t core_halt(struct core *self, bool interrupts);

/* Guards the window, the nested page tables and the devices. */
void cores_lock(void);
void cores_unlock(void);

/* After an exception: takes the lock for good, unless this core holds it already. */
void cores_seize(void);

/* Runs the guest until its next exit. */
void core_enter_guest(struct core *self);

bool cores_in_guest(void);

/* Returns once no core can use a nested entry that was cleared before the call. */
void cores_flush(void);
