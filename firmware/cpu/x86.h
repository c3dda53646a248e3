/* x86 constants and instructions. "APM" is the AMD64 Architecture Programmer's Manual, volume 2. */
#pragma once

#define PAGE_SIZE 4096

/* APM 3.1: control registers. */
#define CR0_PE      0x00000001
#define CR0_MP      0x00000002
#define CR0_NE      0x00000020
#define CR0_PG      0x80000000
#define CR4_PAE     0x00000020
#define CR4_OSFXSR  0x00000200
#define CR4_PCIDE   0x00020000
#define CR4_OSXSAVE 0x00040000
#define MSR_EFER    0xc0000080
#define EFER_LME    0x00000100

/* APM 15.30.1: SKINIT sets DPD, R_INIT and DIS_A20M. */
#define MSR_VM_CR         0xc0010114
#define VM_CR_SECURE_BITS 0x7

/* APM 5.4: page-table entries. */
#define PTE_PRESENT  0x01
#define PTE_WRITABLE 0x02
#define PTE_LARGE    0x80

/* APM 11.5: x87, SSE and AVX state, and the three components of AVX-512. */
#define XCR0_VECTORS 0xe7

/* APM volume 3, appendix E: CPUID. */
#define CPUID_FEATURES       0x00000001
#define CPUID_ECX_XSAVE      (1 << 26)
#define CPUID_ECX_RDRAND     (1 << 30)
#define CPUID_XSAVE_STATE    0x0000000d
#define CPUID_EXT_FEATURES   0x80000001
#define CPUID_EXT_ECX_SKINIT (1 << 12)
#define CPUID_EXT_EDX_1GB    (1 << 26)

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

struct cpuid {
    uint32_t eax, ebx, ecx, edx;
};

static inline struct cpuid cpuid(uint32_t leaf)
{
    struct cpuid r;
    __asm__ volatile("cpuid"
                     : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx)
                     : "a"(leaf), "c"(0));
    return r;
}

static inline uint64_t rdmsr(uint32_t msr)
{
    uint32_t low, high;
    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr));
    return (uint64_t)high << 32 | low;
}

static inline void wrmsr(uint32_t msr, uint64_t value)
{
    __asm__ volatile("wrmsr" : : "c"(msr), "a"((uint32_t)value), "d"(value >> 32) : "memory");
}

/* Defines inb and outb, and mmio_read8 and mmio_write8; likewise for the other widths. */
#define DEFINE_IO(suffix, bits)                                                                    \
    static inline uint##bits##_t in##suffix(uint16_t port)                                         \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        __asm__ volatile("in" #suffix " %1, %0" : "=a"(value) : "Nd"(port) : "memory");            \
        return value;                                                                              \
    }                                                                                              \
    static inline void out##suffix(uint16_t port, uint##bits##_t value)                            \
    {                                                                                              \
        __asm__ volatile("out" #suffix " %0, %1" : : "a"(value), "Nd"(port) : "memory");           \
    }                                                                                              \
    DEFINE_MMIO(bits)

#define DEFINE_MMIO(bits)                                                                          \
    static inline uint##bits##_t mmio_read##bits(uintptr_t address)                                \
    {                                                                                              \
        return __atomic_load_n((volatile uint##bits##_t *)address, __ATOMIC_ACQUIRE);              \
    }                                                                                              \
    static inline void mmio_write##bits(uintptr_t address, uint##bits##_t value)                   \
    {                                                                                              \
        __atomic_store_n((volatile uint##bits##_t *)address, value, __ATOMIC_RELEASE);             \
    }

DEFINE_IO(b, 8)
DEFINE_IO(w, 16)
DEFINE_IO(l, 32)
DEFINE_MMIO(64)

static inline void cpu_relax(void)
{
    __asm__ volatile("pause" : : : "memory");
}

static inline void flush_caches(void)
{
    __asm__ volatile("wbinvd" : : : "memory");
}

static inline _Noreturn void halt_forever(void)
{
    for (;;)
        __asm__ volatile("cli; hlt");
}
#endif
