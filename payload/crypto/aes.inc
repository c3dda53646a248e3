/*
 * AES on a batch of eight vectors, enough to keep two AES units busy: CTR, and CBC.
 * The batch is in registers 0 to 7.
 */
#define BATCH       (BATCH_VECTORS * VL)
#define EACH_VECTOR 0, 1, 2, 3, 4, 5, 6, 7

#define SCHEDULE %rdi
#define START    %rsi /* the first counter block, or the IV */
#define DATA     %rdx
#define BATCHES  %rcx
#define NEXT_KEY %rax
#define LAST_KEY %r10

#define ROUND_KEY V(8)
#define SCRATCH   V(9)
#define COUNTERS  V(10) /* byte-reversed, so that the 32-bit counter comes first in each lane */
#define REVERSE   V(11)
#define PREVIOUS  V(10) /* CBC: its last lane is the ciphertext block before this batch */

.section .rodata
.balign 64
.Lfirst_counters:
    .octa 0, 1, 2, 3
.Lcounter_step:
    .rept VL / AES_BLOCK
    .octa VL / AES_BLOCK
    .endr
.Lreverse:
    .octa 0x000102030405060708090a0b0c0d0e0f

.macro find_last_key
    mov AES_LAST_KEY_AT(SCHEDULE), LAST_KEY
    add SCHEDULE, LAST_KEY
.endm

.macro aes_round insn, key
    broadcast \key, ROUND_KEY
    .irp n, EACH_VECTOR
    op \insn, ROUND_KEY, NTH, NTH
    .endr
.endm

/* Runs the rounds from the second key up to, but not including, the key at `end`. */
.macro aes_rounds insn, end
    lea AES_BLOCK(SCHEDULE), NEXT_KEY
9:  aes_round \insn, (NEXT_KEY)
    add $AES_BLOCK, NEXT_KEY
    cmp \end, NEXT_KEY
    jne 9b
.endm

.macro ctr_load
    find_last_key
    broadcast .Lreverse(%rip), REVERSE
    broadcast (START), COUNTERS
    op pshufb, REVERSE, COUNTERS, COUNTERS
    op paddd, .Lfirst_counters(%rip), COUNTERS, COUNTERS
.endm

/* Fills the batch with the next counter blocks and adds the first round key. */
.macro ctr_begin
    read_ahead DATA, BATCH
    broadcast (SCHEDULE), ROUND_KEY
    .irp n, EACH_VECTOR
    op pshufb, REVERSE, COUNTERS, NTH
    op paddd, .Lcounter_step(%rip), COUNTERS, COUNTERS
    xor2 ROUND_KEY, NTH, NTH
    .endr
.endm

/* Writes the batch and moves on; the zero flag says that it was the last. */
.macro store_batch
    .irp n, EACH_VECTOR
    move NTH, (\n * VL)(DATA)
    .endr
    add $BATCH, DATA
    dec BATCHES
.endm

.macro ctr_end
    aes_round aesenclast, (LAST_KEY)
    .irp n, EACH_VECTOR
    xor_unaligned (\n * VL)(DATA), NTH, SCRATCH
    .endr
    store_batch
.endm

function NAME(ctr)
    ctr_load
1:  ctr_begin
    aes_rounds aesenc, LAST_KEY
    ctr_end
    jnz 1b
end_function NAME(ctr)

/* CBC encryption has a chain in each 128-bit lane, and a pointer for each at CHAINS. */
#define CHAINS %rdx
#define COUNT  %r8
#define OFFSET %r11
#define CHAIN  %r9

.macro find_chain vector, lane
    mov (\vector * VL / AES_BLOCK + \lane) * 8(CHAINS), CHAIN
.endm

.macro load_lane vector, lane
    .if \lane < VL / AES_BLOCK
    find_chain \vector, \lane
    prefetcht0 CHAIN_PREFETCH_DISTANCE(CHAIN, OFFSET)
    .if VL == 16
    movups (CHAIN, OFFSET), SCRATCH
    .elseif \lane == 0
    vmovups (CHAIN, OFFSET), %xmm9 /* SCRATCH's first lane */
    .elseif VL == 32
    vinserti128 $\lane, (CHAIN, OFFSET), SCRATCH, SCRATCH
    .else
    vinserti32x4 $\lane, (CHAIN, OFFSET), SCRATCH, SCRATCH
    .endif
    .endif
.endm

/* Past the last chain that counts, goes on at the label 2. */
.macro store_lane vector, whole, lane
    .if \lane < VL / AES_BLOCK
    cmp $\vector * VL / AES_BLOCK + \lane, COUNT
    je 2f
    find_chain \vector, \lane
    .if VL == 16
    movups \whole, (CHAIN, OFFSET)
    .elseif \lane == 0
    vmovups %xmm\vector, (CHAIN, OFFSET)
    .elseif VL == 32
    vextracti128 $\lane, \whole, (CHAIN, OFFSET)
    .else
    vextracti32x4 $\lane, \whole, (CHAIN, OFFSET)
    .endif
    .endif
.endm

function NAME(cbc_encrypt_chains)
    find_last_key
    .irp n, EACH_VECTOR
    move (\n * VL)(START), NTH
    .endr
    xor OFFSET, OFFSET
1:  broadcast (SCHEDULE), ROUND_KEY
    .irp n, EACH_VECTOR
    .irp lane, 0, 1, 2, 3
    load_lane \n, \lane
    .endr
    xor3 ROUND_KEY, SCRATCH, NTH
    .endr
    aes_rounds aesenc, LAST_KEY
    aes_round aesenclast, (LAST_KEY)
    .irp n, EACH_VECTOR
    .irp lane, 0, 1, 2, 3
    store_lane \n, NTH, \lane
    .endr
    .endr
2:  add $AES_BLOCK, OFFSET
    dec BATCHES
    jnz 1b
end_function NAME(cbc_encrypt_chains)

function NAME(cbc_decrypt)
    find_last_key
    broadcast (START), PREVIOUS
1:  read_ahead DATA, BATCH
    broadcast (SCHEDULE), ROUND_KEY
    .irp n, EACH_VECTOR
    move (\n * VL)(DATA), NTH
    xor2 ROUND_KEY, NTH, NTH
    .endr
    aes_rounds aesdec, LAST_KEY
    aes_round aesdeclast, (LAST_KEY)

    /* The block before the first is already overwritten, so it comes from PREVIOUS. */
#if VL == 32
    vperm2i128 $0x21, (DATA), PREVIOUS, PREVIOUS
#elif VL == 64
    move (DATA), SCRATCH
    valignq $6, PREVIOUS, SCRATCH, PREVIOUS
#endif
    xor2 PREVIOUS, V(0), V(0)
    .irp n, 1, 2, 3, 4, 5, 6, 7
    xor_unaligned (\n * VL - AES_BLOCK)(DATA), NTH, SCRATCH
    .endr
    move (BATCH - VL)(DATA), PREVIOUS
    store_batch
    jnz 1b
end_function NAME(cbc_decrypt)
