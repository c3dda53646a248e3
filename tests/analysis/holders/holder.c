#include "holder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

uint8_t data[4096], iv[16];
static uint8_t key[64];

uint8_t *next_key(size_t size)
{
    if (read(0, key, size) != (ssize_t)size)
        abort();
    return key;
}

void rest(void)
{
    uint8_t dead[1 << 17];
    explicit_bzero(key, sizeof key);
    explicit_bzero(dead, sizeof dead);
    __asm__ volatile("vzeroall");
    if (__builtin_cpu_supports("avx512f"))
        __asm__ volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                         "vpxord %zmm\\n, %zmm\\n, %zmm\\n\n.endr");
    __asm__ volatile(".irp r,cx,dx,si,di\n xor %%r\\r, %%r\\r\n.endr\n"
                     ".irp r,8,9,10,11\n xor %%r\\r, %%r\\r\n.endr" ::
                         : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    if (write(1, "\n", 1) != 1 || read(0, dead, 1) != 1)
        _exit(0);
}

#ifndef NO_MAIN
int main(void)
{
    hold();
    rest();
    release();
    rest();
}
#endif
