/* Memory is wiped, but the key is still in the vector register that XORed it into the message. A
 * signal or a context switch puts that register in RAM. Build with -DFIXED to clear it too. */
#include <string.h>
#include <unistd.h>

#define KEY_SIZE 16

__attribute__((noinline)) static void mask(char *message, const char *key)
{
    __asm__ volatile("movdqu (%1), %%xmm9\n\t"
                     "movdqu (%0), %%xmm8\n\t"
                     "pxor %%xmm9, %%xmm8\n\t"
                     "movdqu %%xmm8, (%0)"
                     :
                     : "r"(message), "r"(key)
                     : "xmm8", "xmm9", "memory");
#ifdef FIXED
    __asm__ volatile("pxor %%xmm9, %%xmm9" ::: "xmm9");
#endif
}

int main(void)
{
    char key[KEY_SIZE], message[] = "attack at dawn!!";
    if (read(STDIN_FILENO, key, sizeof key) != sizeof key)
        return 1;
    mask(message, key);
    explicit_bzero(key, sizeof key);
    return 0;
}
