/* Prints the CRC-32 of what each AVX-512 function makes of fixed inputs. The host judges them. */
#include "firmware/boot/multiboot.h"
#include "firmware/drivers/serial.h"
#include "payload/crypto/cipher.h"
#include "payload/tresor/tresor.h"

/* As in test_avx512.py. The size is three of the widest batches, and a tail of five blocks. */
#define SIZE    (3 * 512 + 80)
#define ADDRESS 0xfedcba9876543000
#define FIRST   37

static uint8_t key[TRESOR_WRAPPED_SIZE], text[SIZE + CIPHER_TAG_SIZE];

static void fill(uint8_t *bytes, size_t size, uint8_t start)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (start + i) % 251;
}

static void print(uint32_t value)
{
    for (int shift = 28; shift >= 0; shift -= 4)
        serial_write((char[]){"0123456789abcdef"[value >> shift & 15], 0});
    serial_write(" ");
}

static void print_crc(size_t size)
{
    uint32_t crc = ~0u;

    for (size_t i = 0; i < size; i++) {
        crc ^= text[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
    }
    print(~crc);
}

static void try_bulk_cipher(const struct cipher *cipher)
{
    serial_write(cipher->name);
    serial_write(" with ");
    serial_write(cipher->isa);
    serial_write(": ");
    print(cipher_self_test(cipher));
    fill(text, SIZE, 0);
    cipher->seal(key, ADDRESS, text, SIZE, text + SIZE);
    print_crc(sizeof text);
    print(cipher->unseal(key, ADDRESS, text, SIZE, text + SIZE));
    print_crc(SIZE);
    serial_write("\n");
}

static void try_tresor(int mode, int size)
{
    serial_write("tresor: ");
    fill(text, SIZE, 0);
    for (int decrypt = 0; decrypt < 2; decrypt++) {
        uint8_t iv[TRESOR_BLOCK];

        fill(iv, sizeof iv, 2);
        tresor_vaes512.run[mode][decrypt][size](size ? key : NULL, iv, text, text,
                                                SIZE / TRESOR_BLOCK, FIRST);
        print_crc(SIZE);
    }
    serial_write("\n");
}

void guest_main(uintptr_t information)
{
    (void)information;
    serial_start();
    fill(key, sizeof key, 1);
    for (int id = 0; id < CIPHER_COUNT; id++)
        try_bulk_cipher(cipher_select(id));
    tresor_set_key(key);
    for (int mode = 0; mode < TRESOR_MODES; mode++)
        for (int size = 0; size < 3; size++)
            try_tresor(mode, size);
    serial_write("done\n");
}
