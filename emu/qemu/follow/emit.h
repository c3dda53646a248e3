/* What the engine's files share at translation time.
 *
 * The marks of an integer are a TCGv_i64, whatever its size. NULL stands for marks that are known
 * to be zero, so that no code is made for them.
 */
#pragma once
#include "engine.h"

#include "exec/helper-head.h.inc"
#include "exec/translation-block.h"
#include "tcg/tcg-op.h"
#include "tcg/tcg-temp-internal.h"

#include "tcg/tcg-internal.h"

typedef TCGv_i64 Marks;

#define ENV ((TCGv_i64)tcg_env)

static inline TCGv_i64 number(uint64_t value)
{
    return tcg_constant_i64(value);
}

static inline TCGv_i64 or_zero(Marks marks)
{
    return marks ?: number(0);
}

/* temps.c: where the marks of TCG's variables are kept. */
void follow_begin_block(uint64_t address, const uint8_t *code);
uint32_t follow_site_at(uint64_t address);
TCGv_i64 follow_stack_pointer(void);
void follow_begin_pass(void);
/* Frees the scratch variables, and makes new code go before `op`. */
void follow_begin_op(TCGOp *op);
void follow_forget(bool only_globals);
TCGTemp *follow_scratch(TCGType type);
TCGTemp *follow_get_marks(TCGArg temp);
void follow_set_marks(TCGArg temp, TCGTemp *marks);
/* Marks that are right only once carried upwards. They are cheaper, and do for an address. */
Marks follow_get_rough(TCGArg temp);
/* With `exact`, the variable's marks are just these, carried upwards. */
void follow_set_rough(TCGArg temp, Marks marks, bool exact);
bool follow_is_carried(TCGArg temp);
/* Whether a variable may be given rough marks as its own. */
bool follow_keeps_rough(TCGArg temp);
/* Variables with the same number hold the same value. */
uint64_t follow_get_value(TCGArg temp);
void follow_set_value(TCGArg temp, uint64_t value);
/* Until the next call, these marks go to every register and store as well. */
void follow_set_control(Marks marks);
Marks follow_with_control(Marks marks);
/* Whether a variable points into the CPU's state. */
bool follow_in_state(TCGArg temp);
void follow_set_in_state(TCGArg temp);
TCGv_i64 follow_call(void *function, unsigned flags, bool returns, int count,
                     const TCGv_i64 *arguments);

#define CALL_(function, flags, returns, ...)                                                       \
    follow_call(function, flags, returns, sizeof((TCGv_i64[]){__VA_ARGS__}) / sizeof(TCGv_i64),    \
                (TCGv_i64[]){__VA_ARGS__})
#define CALL(function, flags, ...)      CALL_(function, flags, true, __VA_ARGS__)
#define CALL_VOID(function, flags, ...) CALL_(function, flags, false, __VA_ARGS__)

static inline TCGv_i64 scratch(void)
{
    return temp_tcgv_i64(follow_scratch(TCG_TYPE_I64));
}

static inline Marks get(TCGArg temp)
{
    TCGTemp *marks = follow_get_marks(temp);
    return marks ? temp_tcgv_i64(marks) : NULL;
}

static inline void set(TCGArg temp, Marks marks)
{
    follow_set_marks(temp, marks ? tcgv_i64_temp(marks) : NULL);
}

static inline void emit_after(TCGOp *op)
{
    tcg_ctx->emit_before_op = QTAILQ_NEXT(op, link);
}

/* algebra.c: each makes a new variable, or returns one that it was given. */
TCGv_i64 follow_copy_value(TCGArg temp);
Marks follow_load_marks(TCGv_ptr base, intptr_t offset, unsigned size);
void follow_store_marks(Marks marks, TCGv_ptr base, intptr_t offset, unsigned size);
Marks marks_or(Marks a, Marks b);
Marks marks_and(Marks marks, uint64_t mask);
Marks marks_times(Marks marks, uint64_t factor);
/* Of a value that is shifted by some bits. */
Marks marks_left(Marks marks, unsigned bits);
Marks marks_right(Marks marks, unsigned bits);
/* Of a value of `size` bytes that is extended by its sign. */
Marks marks_signed(Marks marks, unsigned size);
/* Each byte also gets the marks of those below it, as by a carry. */
Marks marks_upwards(Marks marks);
Marks marks_upwards_in(Marks marks, unsigned size);
/* All of them, in the lowest byte or in every byte. */
Marks marks_folded(Marks marks);
Marks marks_spread(Marks marks);
Marks marks_indirect(Marks marks);

/* The rules. Each returns false for an operation that is not its own. */
bool follow_integer_op(TCGOp *op);
bool follow_vector_op(TCGOp *op);
bool follow_access_op(TCGOp *op, uint64_t address);
bool follow_access_call(TCGOp *op, uint64_t address);
void follow_helper_call(TCGOp *op, uint64_t address);
/* Counts an operation that has no rule, whenever `marks` are not zero. */
void follow_count_unruled(const char *name, Marks marks);
