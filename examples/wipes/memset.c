/* A wipe that the compiler removes: nothing reads `key` after the memset, so it is a dead store.
 * Build with -DFIXED for explicit_bzero, which the compiler must keep. */
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static unsigned sign(void)
{
    struct {
        unsigned char key[32];
        unsigned char message[4096];
    } job;
    unsigned tag = 0;
    ssize_t size = read(STDIN_FILENO, job.key, sizeof job.key);
    for (ssize_t i = 0; i < size; i++)
        tag = 31 * tag + job.key[i];
#ifdef FIXED
    explicit_bzero(&job, sizeof job);
#else
    memset(&job, 0, sizeof job);
#endif
    return tag;
}

int main(void)
{
    return sign() == 0;
}
