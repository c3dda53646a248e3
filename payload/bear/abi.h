/* What the kernel and its programs agree on. */
#pragma once

/* Code, data and heap rise from USER_BASE, each from a page boundary; the stack ends the range. */
#define USER_BASE 0x01000000
#define USER_SIZE 0x00400000

#define NAME_SIZE    16
#define LINE_SIZE    200 /* Of a typed line or a command, with its terminator. */
#define MESSAGE_SIZE 64
#define BLOCK_SIZE   16

#ifndef __ASSEMBLER__
#include "firmware/lib/types.h"

/* The number goes in r0 and the arguments in r1 to r3. libc/include/bear.h describes each. */
enum call {
    CALL_EXIT,
    CALL_YIELD,
    CALL_SELF,
    CALL_WRITE,
    CALL_READ_LINE,
    CALL_SPAWN,
    CALL_WAIT,
    CALL_KILL,
    CALL_SEND,
    CALL_RECEIVE,
    CALL_GROW,
    CALL_READ_BLOCK,
    CALL_WRITE_BLOCK,
    CALL_CYCLES,
    CALL_PROCESS_INFO,
    CALL_PROGRAM_NAME,
};

/* A call that fails returns one of these. A bad pointer ends the process instead. */
enum error {
    ERROR_INVALID = -1,
    ERROR_NO_PROGRAM = -2,
    ERROR_DAMAGED = -3,
    ERROR_NO_MEMORY = -4,
    ERROR_TOO_MANY = -5,
    ERROR_NO_PROCESS = -6,
    ERROR_NOT_YOURS = -7,
    ERROR_TOO_LONG = -8,
};

enum mode {
    MODE_PAGED,   /* Pages come onto the chip when touched, and leave when it is full. */
    MODE_DYNAMIC, /* As paged, but everything leaves at each context switch. */
    MODE_STATIC,  /* Nothing ever leaves. */
    MODE_COUNT,
};

/* The stack includes the control block: the registers of a process that is not running. */
enum part {
    PART_CODE,
    PART_DATA,
    PART_HEAP,
    PART_STACK,
    PART_COUNT,
};

struct process_info {
    int32_t pid;
    char name[NAME_SIZE];
    uint32_t mode, waiting;
    uint32_t pages, on_chip;
    uint32_t decrypted, encrypted; /* Pages, since it started. */
    uint32_t home;                 /* The physical address of its first sealed page. */
};
#endif
