/* AMD's secure virtual machine: APM chapter 15, and appendices B and C. */
#pragma once
#include "firmware/cpu/x86.h"

#define MSR_VM_HSAVE_PA 0xc0010117
#define VM_CR_R_INIT    0x02
#define VM_CR_DIS_A20M  0x04
#define VM_CR_SVMDIS    0x10
#define EFER_LMA        0x0400
#define EFER_NXE        0x0800
#define EFER_SVME       0x1000
#define RFLAGS_FIXED    0x002
#define RFLAGS_IF       0x200
#define DR7_FIXED       0x400

#define CPUID_EXT_ECX_SVM (1 << 2)
#define CPUID_SVM         0x8000000a
#define CPUID_SVM_NESTED  (1 << 0)

#ifndef __ASSEMBLER__
enum exit_code {
    EXIT_READ_DR = 0x20,
    EXIT_WRITE_DR = 0x30,
    EXIT_EXCEPTION = 0x40,
    EXIT_INTERRUPT = 0x60,
    EXIT_NMI,
    EXIT_SMI,
    EXIT_INIT,
    EXIT_CPUID = 0x72,
    EXIT_INVD = 0x76,
    EXIT_HLT = 0x78,
    EXIT_INVLPGA = 0x7a,
    EXIT_PORT,
    EXIT_MSR,
    EXIT_SHUTDOWN = 0x7f,
    EXIT_VMRUN,
    EXIT_VMMCALL,
    EXIT_VMLOAD,
    EXIT_VMSAVE,
    EXIT_STGI,
    EXIT_CLGI,
    EXIT_SKINIT,
    EXIT_MONITOR = 0x8a,
    EXIT_MWAIT,
    EXIT_NESTED_FAULT = 0x400,
};

#define INTERCEPT(code) (1ull << ((code)-EXIT_INTERRUPT))
#define FLUSH_WHOLE_TLB 1
#define FAULT_ON_FETCH  0x10 /* 15.25.6; reported only if the host has EFER.NXE set */

/* 15.20: an event to inject, or one whose delivery an exit cut short. */
#define EVENT_VECTOR     0x0ff
#define EVENT_TYPE       0x700
#define EVENT_INTERRUPT  0x000
#define EVENT_NMI        0x200
#define EVENT_EXCEPTION  0x300
#define EVENT_SOFTWARE   0x400
#define EVENT_ERROR_CODE 0x800
#define EVENT_VALID      0x80000000u

/* 8.2 */
enum vector {
    VECTOR_NMI = 2,
    VECTOR_BREAKPOINT,
    VECTOR_OVERFLOW,
    VECTOR_INVALID_OPCODE = 6,
    VECTOR_PROTECTION = 13,
    VECTOR_FIRST_INTERRUPT = 32,
    VECTORS = 256
};

struct segment {
    uint16_t selector, attributes;
    uint32_t limit;
    uint64_t base;
};

struct __attribute__((packed, aligned(PAGE_SIZE))) vmcb {
    uint16_t cr_reads, cr_writes, dr_reads, dr_writes;
    uint32_t exceptions;
    uint64_t intercepts;
    uint8_t unused_014[0x2c];
    uint64_t port_map, msr_map, tsc_offset;
    uint32_t asid, tlb_control;
    uint64_t virtual_interrupts, interrupt_shadow;
    uint64_t exit_code, exit_info1, exit_info2, unfinished_event, nested_paging;
    uint8_t unused_098[0x10];
    uint64_t event, nested_cr3;
    uint8_t unused_0b8[0x348];

    struct segment es, cs, ss, ds, fs, gs, gdtr, ldtr, idtr, tr;
    uint8_t unused_4a0[0x2b], cpl, unused_4cc[4];
    uint64_t efer;
    uint8_t unused_4d8[0x70];
    uint64_t cr4, cr3, cr0, dr7, dr6, rflags, rip;
    uint8_t unused_580[0x58];
    uint64_t rsp;
    uint8_t unused_5e0[0x18];
    uint64_t rax;
    uint8_t unused_600[0x68];
    uint64_t pat;
};

_Static_assert(offsetof(struct vmcb, es) == 0x400, "table B-1");
_Static_assert(offsetof(struct vmcb, pat) == 0x668, "table B-2");
#endif
