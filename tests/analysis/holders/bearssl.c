/* Each bit-sliced key both packed, as in a context, and spread out, as during a call. */
#include <bearssl.h>
#include <string.h>

#include "holder.h"

void br_aes_ct_skey_expand(uint32_t *spread, unsigned rounds, const uint32_t *packed);
void br_aes_ct64_skey_expand(uint64_t *spread, unsigned rounds, const uint64_t *packed);

static struct {
    br_aes_ct_ctr_keys narrow;
    br_aes_ct64_ctr_keys wide;
    uint32_t narrow_spread[120];
    uint64_t wide_spread[120];
} all;

void hold(void)
{
    br_aes_ct_ctr_init(&all.narrow, next_key(16), 16);
    br_aes_ct64_ctr_init(&all.wide, next_key(24), 24);
    br_aes_ct_skey_expand(all.narrow_spread, all.narrow.num_rounds, all.narrow.skey);
    br_aes_ct64_skey_expand(all.wide_spread, all.wide.num_rounds, all.wide.skey);
    br_aes_ct_ctr_init(&all.narrow, next_key(32), 32);
    br_aes_ct64_ctr_init(&all.wide, next_key(32), 32);
}

void release(void)
{
    explicit_bzero(&all, sizeof all);
}
