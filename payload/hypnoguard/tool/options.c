#include "payload/hypnoguard/tool/options.h"

#include <stdlib.h>
#include <string.h>

#include "payload/crypto/cipher.h"
#include "payload/hypnoguard/tool/fail.h"
#include "payload/hypnoguard/unlock/vault.h"

#define DEFAULT_TPM  "/dev/tpmrm0"
#define COUNT(array) (sizeof(array) / sizeof *(array))

const char default_directory[] = DEFAULT_DIRECTORY, default_image[] = DEFAULT_IMAGE;

const char usage[] =
    "usage: hypnoguard COMMAND [OPTION]...\n"
    "\n"
    "  enrol      set the passwords, and bind a new key to this payload in the TPM\n"
    "  passwd     change the passwords\n"
    "  re-enrol   move the enrolment to a new payload, or replace a deleted key\n"
    "      --threshold N            wrong passwords that delete the key (1 to 255; at first 10)\n"
    "      --deletion-passwords N   how many to ask for (0 to 7)\n"
    "      --key FILE               your own RSA-2048 private key, in DER\n"
    "  arm        protect every sleep from now on; if that fails, refuse to sleep\n"
    "      --cipher NAME            aegis-128x2, or aes-{128,256}-{ctr,cbc,gcm}\n"
    "      --scope NAME             memory, processes or pages\n"
    "      --process NAME...        the programs that the scope `processes` seals\n"
    "  disarm     allow unprotected sleep\n"
    "  status     show the enrolment, the tries left and the state of sleep\n"
    "      --json\n"
    "  export     print the public record that proofs of deletion are checked against\n"
    "      --challenge HEX          answer `coldbench challenge-enrolment`\n"
    "  remove     destroy the enrolment\n"
    "\n"
    "  --directory DIR   where the enrolment file is kept (" DEFAULT_DIRECTORY ")\n"
    "  --image FILE      the payload (" DEFAULT_IMAGE ")\n"
    "  --tpm PATH        a TPM device or swtpm's socket (" DEFAULT_TPM ")\n"
    "\n"
    "Unless standard input is a terminal, it holds the password and then one deletion password\n"
    "a line.\n";

static const char *const ciphers[CIPHER_COUNT] = {
    [CIPHER_AEGIS_128X2] = "aegis-128x2", [CIPHER_AES_128_CTR] = "aes-128-ctr",
    [CIPHER_AES_256_CTR] = "aes-256-ctr", [CIPHER_AES_128_CBC] = "aes-128-cbc",
    [CIPHER_AES_256_CBC] = "aes-256-cbc", [CIPHER_AES_128_GCM] = "aes-128-gcm",
    [CIPHER_AES_256_GCM] = "aes-256-gcm",
};

static const char *const scopes[] = {
    [HG_SCOPE_MEMORY] = "memory",
    [HG_SCOPE_PROCESSES] = "processes",
    [HG_SCOPE_PAGES] = "pages",
};

const char *cipher_name(unsigned cipher)
{
    return cipher < COUNT(ciphers) ? ciphers[cipher] : "unknown";
}

const char *scope_name(unsigned scope)
{
    return scope < COUNT(scopes) ? scopes[scope] : "unknown";
}

static unsigned choose(const char *kind, const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, names[i]))
            return i;
    fail(BAD_INPUT, "there is no %s '%s'; see hypnoguard --help", kind, name);
}

static int number(const char *option, const char *text, int least, int most)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < least || value > most)
        fail(BAD_INPUT, "%s takes a number from %d to %d, not '%s'", option, least, most, text);
    return value;
}

static void add_process(struct hg_settings *settings, const char *name)
{
    if (settings->process_count == HG_MOST_PROCESSES)
        fail(BAD_INPUT, "--process takes at most %d names", HG_MOST_PROCESSES);
    if (strchr(name, '/'))
        fail(BAD_INPUT, "--process takes a name as in /proc/PID/comm, not the path '%s'", name);
    /* Linux cuts a longer name in the same way. */
    strncpy(settings->processes[settings->process_count++], name, HG_PROCESS_NAME_SIZE - 1);
}

/* If the next word is `name=VALUE`, or `name` followed by a value, consumes and returns it. */
static const char *value_of(char ***words, const char *name)
{
    const char *word = **words;
    size_t length = strlen(name);
    if (strncmp(word, name, length) || (word[length] && word[length] != '='))
        return NULL;
    const char *value = word[length] ? word + length + 1 : *++*words;
    if (!value || !*value || !strncmp(value, "--", 2))
        fail(BAD_INPUT, "%s needs a value", name);
    return value;
}

static bool take_option(struct options *options, unsigned groups, char ***words)
{
    struct hg_settings *settings = &options->settings;
    const char *value;
    if ((value = value_of(words, "--directory")))
        options->directory = value;
    else if ((value = value_of(words, "--tpm")))
        options->tpm = value;
    else if ((value = value_of(words, "--image")))
        options->image = value;
    else if (groups & ENROLMENT_OPTIONS && (value = value_of(words, "--key")))
        options->key = value;
    else if (groups & ENROLMENT_OPTIONS && (value = value_of(words, "--threshold")))
        options->threshold = number("--threshold", value, 1, UINT8_MAX);
    else if (groups & ENROLMENT_OPTIONS && (value = value_of(words, "--deletion-passwords")))
        options->deletion_passwords = number("--deletion-passwords", value, 0, HG_PASSWORDS - 1);
    else if (groups & ARM_OPTIONS && (value = value_of(words, "--cipher")))
        settings->cipher = choose("cipher", value, ciphers, COUNT(ciphers));
    else if (groups & ARM_OPTIONS && (value = value_of(words, "--scope")))
        settings->scope = choose("scope", value, scopes, COUNT(scopes));
    else if (groups & ARM_OPTIONS && (value = value_of(words, "--process")))
        for (add_process(settings, value); (*words)[1] && (*words)[1][0] != '-';)
            add_process(settings, *++*words);
    else if (groups & EXPORT_OPTIONS && (value = value_of(words, "--challenge")))
        options->challenge = value;
    else if (groups & STATUS_OPTIONS && !strcmp(**words, "--json"))
        options->json = true;
    else
        return false;
    return true;
}

struct options parse_options(const char *command, unsigned groups, char **words)
{
    struct options options = {
        .directory = default_directory,
        .tpm = DEFAULT_TPM,
        .image = default_image,
        .threshold = NOT_GIVEN,
        .deletion_passwords = NOT_GIVEN,
        .settings = {.cipher = CIPHER_AEGIS_128X2, .scope = HG_SCOPE_MEMORY},
    };
    for (; *words; words++)
        if (!take_option(&options, groups, &words))
            fail(BAD_INPUT, "%s does not take '%s'; see hypnoguard --help", command, *words);
    if ((options.settings.scope == HG_SCOPE_PROCESSES) != (options.settings.process_count > 0))
        fail(BAD_INPUT, "--scope processes and --process NAME need each other");
    return options;
}
