/* Rules for QEMU's helpers: the C functions that do what TCG has no operation for. */
#pragma once
#include "engine.h"

#define MAX_OPERANDS 6

struct helper;

/* Gets the helper's arguments but for the CPU, and returns the marks of its result. */
typedef uint64_t rule_function(const struct helper *helper, uint64_t a, uint64_t b, uint64_t c,
                               uint64_t d, uint64_t e, uint64_t f);
#define RULE(name)                                                                                 \
    HOT uint64_t name(const struct helper *helper, uint64_t a, uint64_t b, uint64_t c, uint64_t d, \
                      uint64_t e, uint64_t f)

enum {
    INDIRECT = 1,  /* it compares */
    AFTER = 2,     /* it runs after the helper, which may fault, and may touch any register */
    OPERANDS = 4,  /* it needs the marks of the integer arguments, in `follow_cpu.operands` */
    UNARY = 8,     /* its first source only fills the rest of the result */
    NO_MERGE = 16, /* the rest of the result is left as it is */
};

struct rule {
    const char *names; /* patterns as for a shell, without _mmx, _xmm or _ymm */
    rule_function *function;
    uint8_t in, out; /* sizes in bytes; each function says of what */
    uint8_t flags;
    uint32_t from, to;
};

/* A rule, applied to one helper. */
struct helper {
    struct rule rule;
    void *function;
    bool takes_cpu;
    uint8_t width;   /* of its vectors */
    uint8_t vectors; /* how many of its first arguments point to one */
    uint64_t *unruled;
};

static inline CPUX86State *this_env(void)
{
    return cpu_env(current_cpu);
}

/* Each table ends with an empty rule. The first rule that fits is taken. */
extern const struct rule follow_simd_rules[], follow_register_rules[], follow_xsave_rules[];
rule_function follow_no_rule;
