"""The rule `wiped`: one setting passes a wipe that works, and fails one that does not."""

import subprocess

import pytest

import coldbench

from .test_routine import command

NOW = ("-shared", "-Wl,-z,now")
HEAD = """
#define _DEFAULT_SOURCE
#include <stdlib.h>
#include <string.h>
typedef unsigned char byte;
void OPENSSL_cleanse(void *, size_t), sodium_memzero(void *, size_t), wc_ForceZero(void *, size_t);
void mbedtls_platform_zeroize(void *, size_t), freezero(void *, size_t);
void gnutls_memset(void *, int, size_t), *explicit_memset(void *, int, size_t);
void *memset_explicit(void *, int, size_t), CRYPTO_clear_free(void *, size_t, const char *, int);
int memset_s(void *, size_t, int, size_t);
byte cache[32];
__attribute__((noinline)) static void mix(byte *pad, const byte *key)
{
    for (int i = 0; i < 32; i++)
        pad[i] = key[i] ^ 0x5c;
    __asm__ volatile("" : : "r"(pad) : "memory");
}
"""
# Each derives a pad from a key on its stack, uses it, and ends with this.
USE = """
void {}(const byte *key, byte *out, int failed)
{{
    byte pad[32];
    mix(pad, key);
    out[0] = pad[3];
    {};
}}
"""
SOUND = {
    **{
        name: f"{name}(pad, sizeof pad)"
        for name in (
            *("explicit_bzero", "OPENSSL_cleanse", "sodium_memzero"),
            *("mbedtls_platform_zeroize", "wc_ForceZero"),
        )
    },
    **{
        name: f"{name}(pad, 0, sizeof pad)"
        for name in ("memset_explicit", "explicit_memset", "gnutls_memset")
    },
    "memset_s": "memset_s(pad, sizeof pad, 0, sizeof pad)",
    "barrier": 'memset(pad, 0, sizeof pad); __asm__ volatile("" : : "r"(pad) : "memory")',
    "loop": "for (int i = 0; i < 32; i++) ((volatile byte *)pad)[i] = 0",
}
BROKEN = {
    "nothing": ("", "on the stack"),
    "dead_memset": ("memset(pad, 0, sizeof pad)", "for 32 bytes; it is stored at mix"),
    "short": ("explicit_bzero(pad, sizeof pad - 1)", "for 1 byte;"),
    "size_of_a_pointer": ("explicit_bzero(pad, sizeof(byte *))", "for 24 bytes"),
    "early_return": ("if (failed) return; explicit_bzero(pad, sizeof pad)", "on the stack"),
    "cached": ("memcpy(cache, pad, 32); explicit_bzero(pad, 32)", "in the variable cache,"),
    "filled_with_the_key": ("memset_explicit(pad, key[0], 32)", "for 32 bytes"),
}
DESTROYERS = """
void good_free(byte *key) { if (key) explicit_bzero(key, 32); free(key); }
void good_freezero(byte *key) { freezero(key, 32); }
void good_openssl(byte *key) { CRYPTO_clear_free(key, 32, "", 0); }
void bad_free(byte *key) { memset(key, 0, 32); free(key); }
void bad_order(byte *key) { free(key); sodium_memzero(key, 32); }
void bad_half(byte *key) { explicit_bzero(key, 16); }
void good_lock(void) { explicit_bzero(cache, 32); }
void bad_lock(void) { explicit_bzero(cache, 31); }
void any_length(byte *key, size_t size) { explicit_bzero(key, size); }
void inner_block(byte **key) { free(*key); }
void too_long(byte *key) { memset_s(key, 16, 0, 32); }
"""
ENDINGS = SOUND | {name: code for name, (code, _) in BROKEN.items()}
SOURCE = HEAD + DESTROYERS + "".join(USE.format(f"with_{n}", c) for n, c in ENDINGS.items())
ARGUMENTS = ("secret:32", "output:1", "public")


@pytest.fixture(scope="module")
def library(build):
    return build(SOURCE, ".c", NOW)


def wiped(file, symbol, arguments=ARGUMENTS, **options):
    (proved,) = coldbench.prove_routine(file, symbol, arguments, rules=["wiped"], **options).proofs
    return proved.verdict, proved.finding and proved.finding.message


@pytest.mark.parametrize("name", SOUND)
def test_a_wipe_that_works_is_proved(library, name):
    assert wiped(library, f"with_{name}") == ("proved", None)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_wipe_is_refuted_with_the_place_of_what_is_left(library, name):
    verdict, message = wiped(library, f"with_{name}")
    assert verdict == "refuted" and BROKEN[name][1] in message, message


@pytest.mark.parametrize(
    "flags",
    [
        ("-c",),
        (*NOW, "-O3", "-D_FORTIFY_SOURCE=2", "-fstack-protector-all"),
        ("-shared", "-fno-plt"),
    ],
)
def test_one_command_passes_the_fixed_wipe_and_fails_the_broken_one(build, flags):
    routines = (USE.format(f"with_{n}", ENDINGS[n]) for n in ("explicit_bzero", "dead_memset"))
    given = ["--elf", build(HEAD + "".join(routines), ".c", flags), "--rule", "wiped"]
    given += [word for argument in ARGUMENTS for word in ("-a", argument)]
    assert command(*given, "--symbol", "with_explicit_bzero").exit_code == 0
    broken = command(*given, "--symbol", "with_dead_memset")
    assert broken.exit_code == 1 and ".c:15): " in broken.stdout, broken.stdout


@pytest.mark.parametrize(
    ("symbol", "verdict", "cause"),
    [
        ("good_free", "proved", None),
        ("good_freezero", "proved", None),
        ("good_openssl", "proved", None),
        ("bad_free", "refuted", "a secret is freed in argument 1 at offset 0, for 32 bytes"),
        ("bad_order", "refuted", "a secret is freed in argument 1 at offset 0, for 32 bytes"),
        ("bad_half", "refuted", "a secret is left in argument 1 at offset 16, for 16 bytes"),
        ("any_length", "not proved", "the length is not known"),
        ("inner_block", "not proved", "this frees memory that is not one of the arguments"),
        ("too_long", "not proved", "this length is more than its buffer holds"),
    ],
)
def test_an_argument_must_be_wiped_before_it_is_freed_or_returned(library, symbol, verdict, cause):
    assert wiped(library, symbol, ["wipe:32", "public"]) == (verdict, cause)


@pytest.mark.parametrize(("symbol", "status"), [("good_lock", 0), ("bad_lock", 1)])
def test_a_variable_can_be_named_to_be_wiped(library, symbol, status):
    assert (
        command("--elf", library, "--symbol", symbol, "--wipe-symbol", "cache").exit_code == status
    )


def test_what_the_caller_keeps_or_wipes_is_no_leftover(library):
    assert wiped(library, "with_cached", secret_symbols=["cache"])[0] == "proved"
    assert wiped(library, "with_nothing", stack=256)[0] == "proved"
    verdict, message = wiped(library, "with_loop", ["secret:32", "public:1", "public"])
    assert verdict == "refuted" and "in argument 2" in message


@pytest.mark.parametrize(
    ("code", "rule", "verdict"),
    [
        ("mov %rcx, -16(%rsp); xor %ecx, %ecx; call memset@plt", "wiped", "refuted"),
        ("call memset@plt", "registers", "refuted"),
        ("push %rbx; mov %rcx, %rbx; call free@plt; pop %rbx", "wiped", "not proved"),
    ],
)
def test_a_summary_hides_no_secret_that_the_real_function_may_leave(build, code, rule, verdict):
    start = "mov (%rdi), %rcx; movq $0, (%rdi); xor %esi, %esi; mov $8, %edx"
    file = build(f".globl f\n.type f, @function\nf: {start}; {code}; ret\n", flags=NOW)
    (proved,) = coldbench.prove_routine(file, "f", ["wipe:8"], rules=[rule]).proofs
    assert proved.verdict == verdict


# Runs the routine on a stack of its own, and says whether half of the pad is still there.
SEARCH = """
#include <ucontext.h>
static byte stack[1 << 16], key[32], out;
static void run(void) { with_explicit_bzero(key, &out, 0); }
int main(void)
{
    static ucontext_t ours, theirs;
    for (int i = 0; i < 32; i++)
        ((volatile byte *)key)[i] = 0xa7 ^ 0x5c;
    getcontext(&theirs);
    theirs.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    theirs.uc_link = &ours;
    makecontext(&theirs, run, 0);
    swapcontext(&ours, &theirs);
    int row = 0;
    for (size_t i = 0; i < sizeof stack && row < 16; i++)
        row = stack[i] == 0xa7 ? row + 1 : 0;
    return row == 16;
}
"""


@pytest.mark.parametrize(("binding", "leaks"), [("now", False), ("lazy", True)])
def test_lazy_binding_is_refuted_because_it_really_leaves_the_key_behind(build, binding, leaks):
    routine = USE.format("with_explicit_bzero", SOUND["explicit_bzero"])
    program = build(HEAD + routine + SEARCH, ".c", ("-O3", f"-Wl,-z,{binding}"))
    assert subprocess.run([program], env={}).returncode == leaks
    verdict, message = wiped(program, "with_explicit_bzero")
    assert verdict == ("refuted" if leaks else "proved")
    assert not leaks or "first call of explicit_bzero; link with -Wl,-z,now" in message
