/* disguise xor|base32: holds its standard input, and on SIGUSR1 keeps only a disguised copy. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile unsigned char secret[64], disguised[128];

int main(int argc, char **argv)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    int size = read(STDIN_FILENO, (void *)secret, sizeof secret - 1), signal;
    if (argc != 2 || size <= 0 || daemon(0, 0) || sigwait(&wanted, &signal))
        return 1;
    if (!strcmp(argv[1], "xor"))
        for (int i = 0; i < size; i++)
            disguised[i] = secret[i] ^ 0x5a;
    else
        for (int bit = 0; bit < 8 * size; bit += 5) {
            int pair = secret[bit / 8] << 8 | secret[bit / 8 + 1];
            disguised[bit / 5] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[pair >> (11 - bit % 8) & 31];
        }
    for (int i = 0; i < size; i++)
        secret[i] = 0;
    fclose(fopen(argv[1], "w"));
    pause();
}
