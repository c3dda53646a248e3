/* A buffer that grows: realloc moves the key and frees the old block as it is. Only the new block
 * is wiped. Build with -DFIXED to move the key by hand, and wipe both. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEY_SIZE 32

static char *grow(char *old, size_t old_size, size_t size)
{
#ifdef FIXED
    char *moved = malloc(size);
    /* A byte at a time: memcpy would leave the key in a vector register. */
    for (size_t i = 0; moved && i < old_size; i++)
        ((volatile char *)moved)[i] = old[i];
    explicit_bzero(old, old_size);
    free(old);
    return moved;
#else
    (void)old_size;
    return realloc(old, size);
#endif
}

int main(void)
{
    char *key = malloc(KEY_SIZE);
    char *volatile neighbour = malloc(KEY_SIZE); /* so that the key's block cannot grow in place */
    if (!key || read(STDIN_FILENO, key, KEY_SIZE) != KEY_SIZE || !(key = grow(key, KEY_SIZE, 4096)))
        return 1;
    explicit_bzero(key, 4096);
    free(key);
    free(neighbour);
    return 0;
}
