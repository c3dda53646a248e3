/* stepper FILE [stop]: runs instructions on the states in FILE, in place. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define STATES 0x10000000
#define SIZE   2048
#define WHICH  1016

void step(uint8_t *state, void *code);
extern void *const instructions[];

int main(int count, char **words)
{
    int file = open(words[1], O_RDWR);
    long size = lseek(file, 0, SEEK_END);
    uint8_t *states =
        mmap((void *)STATES, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);

    if (count > 2)
        raise(SIGSTOP);
    for (uint8_t *state = states; state < states + size; state += SIZE)
        step(state, instructions[*(uint32_t *)(state + WHICH)]);
    if (count > 2)
        raise(SIGSTOP);
}
