#include "firmware/boot/long_mode.h"
#include "firmware/platform/physical.h"
#include "firmware/boot/real_mode.h"

#define GIB_PAGES        (PHYSICAL_LIMIT >> 30)
#define ENTRIES_IN_TABLE 512
#define DIRECTORY_TABLES (GIB_PAGES / ENTRIES_IN_TABLE)

/* Assembles in both 32-bit and 64-bit code. Clobbers EAX, ECX, EDX and EDI. */
.macro FILL_PAGE_TABLES
    cld
    mov $page_tables, %edi
    mov $(page_tables + PAGE_SIZE + PTE_PRESENT + PTE_WRITABLE), %edx
    mov $DIRECTORY_TABLES, %ecx
1:  mov %edx, %eax
    stosl
    xor %eax, %eax
    stosl
    add $PAGE_SIZE, %edx
    loop 1b
    mov $(2 * (ENTRIES_IN_TABLE - DIRECTORY_TABLES)), %ecx
    rep stosl
2:  mov %ecx, %eax                      /* ECX counts gibibytes, from the zero that REP left */
    shl $30, %eax
    or $(PTE_PRESENT | PTE_WRITABLE | PTE_LARGE), %eax
    stosl
    mov %ecx, %eax
    shr $2, %eax
    stosl
    inc %ecx
    cmp $GIB_PAGES, %ecx
    jb 2b
.endm

    .text
    .code32
    .globl long_mode_build_and_enter, long_mode_enter
/* Both continue at ESI; see ENTER_LONG_MODE. */
long_mode_build_and_enter:
    FILL_PAGE_TABLES
long_mode_enter:
    mov $CR4_PAE, %eax
    mov %eax, %cr4
    mov $page_tables, %eax
    mov %eax, %cr3
    mov $MSR_EFER, %ecx
    rdmsr
    or $EFER_LME, %eax
    wrmsr
    mov $(CR0_PG | CR0_NE | CR0_MP | CR0_PE), %eax  /* and caches on, which INIT leaves off */
    mov %eax, %cr0
    ljmp $SELECTOR_CODE64, $1f

    .code64
1:  mov %esi, %esi                      /* upper halves are undefined after the switch */
    mov %esp, %esp
    mov %ebp, %ebp
    mov %cr4, %rdi
    or $CR4_OSFXSR, %edi
    mov %rdi, %cr4
    mov $CPUID_FEATURES, %eax
    cpuid
    test $CPUID_ECX_XSAVE, %ecx
    jz 2f
    or $CR4_OSXSAVE, %edi
    mov %rdi, %cr4
    mov $CPUID_XSAVE_STATE, %eax
    xor %ecx, %ecx
    cpuid
    and $XCR0_VECTORS, %eax
    xor %edx, %edx
    xor %ecx, %ecx
    xsetbv
2:  jmp *%rsi

    .globl long_mode_adopt
long_mode_adopt:
    FILL_PAGE_TABLES
    mov $page_tables, %eax
    mov %rax, %cr3
    mov %cr4, %rax
    and $~CR4_PCIDE, %rax               /* with it set, paging could not be turned off again */
    mov %rax, %cr4
    lgdt gdt_pointer(%rip)
    LOAD_DATA_SEGMENTS SELECTOR_DATA
    pop %rax
    push $SELECTOR_CODE64
    push %rax
    lretq

    .globl call_on_stack
call_on_stack:
    push %rbp
    mov %rsp, %rbp
    mov %rdx, %rsp
    xchg %rdi, %rsi
    call *%rsi
    .irp register, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
    xor %\register, %\register
    .endr
    leave
    ret

    .globl wipe_dead_stack
wipe_dead_stack:
    mov %rsp, %rcx
    sub %rdi, %rcx
    shr $3, %rcx
    xor %eax, %eax
    rep stosq
    ret

/* APM 4.7 and 4.8. Each is marked accessed already, or the CPU would write to measured bytes. */
    .section .rodata
    .balign 8
gdt:
    .quad 0
    .quad 0x00cf9b000000ffff                            /* SELECTOR_CODE32 */
    .quad 0x00cf93000000ffff                            /* SELECTOR_DATA */
    .quad 0x00af9b000000ffff                            /* SELECTOR_CODE64 */
    .quad 0x00009b000000ffff + (TRAMPOLINE_PAGE << 16)  /* SELECTOR_CODE16 */
    .quad 0x000093000000ffff                            /* SELECTOR_DATA16 */
    .globl gdt_pointer
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .quad gdt

    .section .bss.page_tables, "aw", @nobits
    .balign PAGE_SIZE
page_tables:
    .skip (1 + DIRECTORY_TABLES) * PAGE_SIZE
