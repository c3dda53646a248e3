/* OpenSSL's bit-sliced keys exist only during a call, so this one stops at a bad buffer. */
#include <openssl/evp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "holder.h"

static void stop(int signal)
{
    rest();
    _exit(signal);
}

void hold(void)
{
    int size;
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    uint8_t *out = mmap(NULL, sizeof data, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, stop);
    EVP_EncryptInit_ex(context, EVP_aes_128_ctr(), NULL, next_key(16), iv);
    EVP_EncryptUpdate(context, out, &size, data, sizeof data);
}

void release(void)
{
}
