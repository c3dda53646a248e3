/*
 * A stranger's system in one boot sector; uefi.c is the same for the other firmware. It takes two
 * passphrases, and wipes only the second when it is locked. It also writes the first to its disk.
 */
#define UART         0x3f8
#define UART_STATUS  (UART + 5)
#define POWER        0x604 /* q35's PM1a_CNT */
#define SWITCH_OFF   0x2000
#define KEPT         0x8000
#define WIPED        0x9000

    .code16
    .globl _start
_start:
    xor %ax, %ax
    mov %ax, %ds
    mov %ax, %es
    mov %dl, drive
    mov $greeting, %si
1:  lodsb
    mov $0x0e, %ah /* int 10h: print a character */
    int $0x10
    test %al, %al
    jnz 1b
1:  xor %ah, %ah /* int 16h: wait for a key */
    int $0x16
    cmp $'\r', %al
    jne 1b

    mov $first, %si
    mov $KEPT, %di
    call ask
    mov $second, %si
    mov $WIPED, %di
    call ask
    mov $0x0301, %ax /* int 13h: write one sector, the second */
    mov $KEPT, %bx
    mov $2, %cx
    movzbw drive, %dx
    int $0x13
    mov $open, %si
    call ask
    mov $WIPED, %di
    mov $512, %cx
    xor %al, %al
    rep stosb
    mov $shut, %si
    call ask
    mov $POWER, %dx
    mov $SWITCH_OFF, %ax
    out %ax, %dx
1:  hlt
    jmp 1b

/* Prints the prompt at si, and reads a line to di. */
    .type ask, @function
ask:
    mov $0x20, %ah
    call await_uart
    lodsb
    out %al, %dx
    cmpb $0, (%si)
    jne ask
1:  mov $0x01, %ah
    call await_uart
    in %dx, %al
    stosb
    cmp $'\r', %al
    jne 1b
    ret
    .size ask, . - ask

/* Waits for the status bit in ah, and leaves the data port in dx. */
await_uart:
    mov $UART_STATUS, %dx
    in %dx, %al
    test %ah, %al
    jz await_uart
    mov $UART, %dx
    ret

greeting: .asciz "Press Enter to begin"
first:    .asciz "First \033[1mpassphrase\033[0m: "
second:   .asciz "\nSecond passphrase: "
open:     .asciz "\nopen> "
shut:     .asciz "\nshut> "
drive:    .byte 0

    .org 510
    .word 0xaa55
