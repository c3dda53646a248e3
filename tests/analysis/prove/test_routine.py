"""A user's own routine: what is refuted, what is not proved, and what is refused."""

import json

import pytest
import typer
from typer.testing import CliRunner

import coldbench
from coldbench.cli import prove

# Each takes a key, an output and a public count. Name: (code, the rule that it breaks).
REFUTED = {
    "spill": ("movups (%rdi), %xmm0; movups %xmm0, -64(%rsp); pxor %xmm0, %xmm0", "stores"),
    "pushed": ("pushq (%rdi); add $8, %rsp", "stores"),
    "pushed_flags": ("cmpb $0, (%rdi); pushf; add $8, %rsp", "stores"),
    "string_copy": ("mov %rdi, %rsi; lea -32(%rsp), %rdi; mov $16, %ecx; rep movsb", "stores"),
    "upper_lane": (
        "vinserti128 $1, (%rdi), %ymm0, %ymm0; pxor %xmm0, %xmm0; vmovups %ymm0, -64(%rsp);"
        "vzeroall",
        "stores",
    ),
    "overwritten": (
        "mov (%rdi), %eax; mov %eax, (%rsi); movl $0, (%rsi); xor %eax, %eax",
        "stores",
    ),
    "late_in_a_loop": (
        "1: movups %xmm2, -64(%rsp); movaps %xmm1, %xmm2; movaps %xmm0, %xmm1;"
        "movups (%rdi), %xmm0; dec %rdx; jnz 1b; vzeroall",
        "stores",
    ),
    "saved_vectors": ("movups (%rdi), %xmm0; xsave64 -4096(%rsp); vzeroall", "stores"),
    "through_an_msr": ("mov (%rdi), %eax; wrmsr; xor %eax, %eax; rdmsr", "registers"),
    "branch": ("cmpb $0, (%rdi); je 1f; nop; 1:", "branches"),
    "through_aes": (
        "pxor %xmm0, %xmm0; aesenc (%rdi), %xmm0; movd %xmm0, %eax; add %eax, %eax; js 1f; nop; 1:",
        "branches",
    ),
    "carry_past_inc": ("cmpb $1, (%rdi); inc %rdx; jc 1f; nop; 1:", "branches"),
    "jump": ("jmp *(%rdi)", "branches"),
    "secret_count": ("movzbl (%rdi), %ecx; mov %rsi, %rdi; rep stosb", "branches"),
    "unused_load": ("movzbl (%rdi), %eax; mov (%rsi, %rax), %eax; xor %eax, %eax", "addresses"),
    "vector_load": ("movzbl (%rdi), %eax; movups (%rsi, %rax), %xmm0", "addresses"),
    "selected_pointer": ("cmpb $0, (%rdi); cmove %rdi, %rsi; mov (%rsi), %al", "addresses"),
    "if_misaligned": ("test $7, %dil; jz 1f; cmpb $0, (%rdi); je 1f; nop; 1:", "branches"),
    "if_misaligned_alike": (
        "mov %rdi, %rax; xor %rsi, %rax; and $7, %rax; jz 1f; cmpb $0, (%rdi); je 1f; nop; 1:",
        "branches",
    ),
    "if_output_is_lower": ("cmp %rdi, %rsi; ja 1f; cmpb $0, (%rdi); je 1f; nop; 1:", "branches"),
    "if_close": (
        "sub %rdi, %rsi; cmp $16, %rsi; ja 1f; cmpb $0, (%rdi); je 1f; nop; 1:",
        "branches",
    ),
    # Compilers reach one buffer from another's pointer and the distance between them.
    "by_distance": (
        "sub %rsi, %rdi; add %rdx, %rsi; cmpb $0, (%rsi, %rdi); je 1f; nop; 1:",
        "branches",
    ),
    "by_unknown_distance": (
        "add %rdx, %rdi; sub %rsi, %rdi; cmpb $0, (%rsi, %rdi); je 1f; nop; 1:",
        "branches",
    ),
    "by_either_distance": (
        "sub %rsi, %rdi; lea 1(%rdi), %rax; test %rdx, %rdx; cmovne %rax, %rdi;"
        "cmpb $0, (%rsi, %rdi); je 1f; nop; 1:",
        "branches",
    ),
    "left_by_memcpy": (
        "xchg %rdi, %rsi; mov $16, %edx; call memcpy@plt; vzeroall",
        "registers",
    ),
    "high_byte": ("mov (%rdi), %rax; mov $0, %al", "registers"),
    "flags": ("cmpb $0, (%rdi)", "registers"),
    "zmm16": ("vmovdqu64 (%rdi), %xmm16; vzeroall", "registers"),
}
NOT_PROVED = {
    "random": ("rdrand %rax", "no model"),
    "masked": ("vmovdqu64 (%rdi), %xmm0{%k1}", "no model"),
    "x87": ("fldl (%rdi); fstpl -8(%rsp)", "no model"),
    "system_call": ("syscall", "no model"),
    "line": ("clwb (%rdi)", "no model"),
    "on_one_side": ("test %rdx, %rdx; jz 1f; fxsave -512(%rsp); 1:", "no model"),
    "imported": ("call elsewhere@plt", "elsewhere is not in this file"),
    "pointer_call": ("call *%rdx", "not known"),
    "wild_store": ("movb $0, (%rdx)", "could go anywhere"),
    "overrun": ("mov 12(%rdi), %rax", "outside the memory"),
    "other_return": ("push $0", "other than its caller"),
    "transaction": ("xbegin 1f; pushq (%rdi); pop %rax; xend; 1:", "no model"),
    "thread_local": ("mov %fs:8, %rax", "outside the memory"),
    "secret_unused": ("movb $0, (%rsi)", "no path reads a secret"),
    "endless": ("1: jmp 1b", "time ran out"),
}
CLEAN = """
    movups (%rdi), %xmm1
1:  movups (%rsi), %xmm0
    aesenc %xmm1, %xmm0
    movups %xmm0, (%rsi)
    add $16, %rsi
    dec %rdx
    jnz 1b
    pxor %xmm0, %xmm0
    pxor %xmm1, %xmm1
"""
# Takes single bytes until the output is aligned, and finds the key by its distance from there.
ALIGNING = """
    sub %rsi, %rdi
1:  test $7, %sil
    jz 2f
    mov (%rsi, %rdi), %al
    mov %al, (%rsi)
    inc %rsi
    jmp 1b
2:  and $-8, %rsi
    cmpq $0, (%rsi, %rdx, 8)
    xor %eax, %eax
"""
ARGUMENTS = ("secret:16", "output:64", "public")

COMPARISONS = """
unsigned char stored[16];
int careless(const unsigned char *guess)
{
    for (int i = 0; i < 16; i++)
        if (guess[i] != stored[i])
            return 0;
    return 1;
}
int careful(const unsigned char *guess)
{
    unsigned char difference = 0;
    for (int i = 0; i < 16; i++)
        difference |= guess[i] ^ stored[i];
    return !difference;
}
int main(void) { return 0; }
"""
# Each function leaks `key`, if `chosen` is set.
HIDDEN = """
unsigned char key[16] = {1}, table[256];
static const unsigned char fixed[1] = {7};
const void *kept(void) { return fixed; }
int chosen;
static __thread int chosen_here;
void choose(void) { chosen_here = 1; }
static int leaky(void) { return table[key[0]]; }
static int clean(void) { return key[0]; }
static void *resolve(void) { return chosen ? leaky : clean; }
static void *resolve_locally(void) { return chosen ? leaky : clean; }
int dispatched(void) __attribute__((ifunc("resolve")));
static int local(void) __attribute__((ifunc("resolve_locally")));
int calls_dispatched(void) { return key[1] + dispatched(); }
int calls_local(void) { return key[1] + local(); }
int by_variable(void) { return chosen ? leaky() : clean(); }
int by_thread(void) { return chosen_here ? leaky() : clean(); }
int by_constant(void) { return table[fixed[0]]; }
"""


@pytest.fixture(scope="module")
def library(build):
    bodies = {name: code for name, (code, _) in (REFUTED | NOT_PROVED).items()}
    bodies |= {"clean": CLEAN, "aligning": ALIGNING}
    return build(
        "".join(f".globl {n}\n.type {n}, @function\n{n}:\n{c}\nret\n" for n, c in bodies.items())
    )


def verdicts(result):
    return {proved.name.partition("/")[2]: proved for proved in result.proofs}


def command(*words):
    app = typer.Typer()
    app.command()(prove.command)
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize("name", ["clean", "aligning"])
def test_a_clean_loop_is_proved_for_any_count_and_alignment(library, name):
    result = coldbench.prove_routine(library, name, ARGUMENTS)
    assert [proved.verdict for proved in result.proofs] == ["proved"] * 5
    assert result.exit_status == 0


@pytest.mark.parametrize("name", REFUTED)
def test_a_leak_is_refuted(library, name):
    result = coldbench.prove_routine(library, name, ARGUMENTS)
    assert verdicts(result)[REFUTED[name][1]].verdict == "refuted"
    assert result.exit_status == 1


@pytest.mark.parametrize("name", NOT_PROVED)
def test_what_cannot_be_followed_is_never_a_pass(library, name):
    result = coldbench.prove_routine(
        library, name, ARGUMENTS, timeout=1 if name == "endless" else 60
    )
    assert {proved.verdict for proved in result.proofs} == {"not proved"}
    assert NOT_PROVED[name][1] in result.proofs[0].finding.message
    assert result.exit_status == 3


def test_a_branch_on_a_secret_leaves_the_other_rules_unproved(library):
    result = coldbench.prove_routine(library, "branch", ARGUMENTS, rules=["stores"])
    assert [proved.verdict for proved in result.proofs] == ["not proved"]


@pytest.mark.parametrize(("stack", "verdict"), [(63, "refuted"), (64, "proved")])
def test_secrets_may_lie_just_as_deep_as_the_wipe_reaches(library, stack, verdict):
    result = coldbench.prove_routine(library, "spill", ARGUMENTS, stack=stack)
    assert verdicts(result)["stores"].verdict == verdict


@pytest.mark.parametrize(
    "flags", [("-c", "-fno-pic"), ("-c",), ("-shared", "-O0"), ("-fstack-protector-all",)]
)
def test_c_is_checked_as_an_object_a_library_or_a_program(build, flags):
    file = build(COMPARISONS, ".c", flags)
    given = ("--elf", file, "-a", "public:16", "--secret-symbol", "stored", "--rule", "branches")
    careful = command(*given, "--symbol", "careful", "--json")
    (row,) = json.loads(careful.stdout)["proofs"]
    assert (careful.exit_code, row["name"], row["holds"]) == (0, "careful/branches", True)

    careless = command(*given, "--symbol", "careless")
    assert careless.exit_code == 1
    assert "this branch depends on a secret" in careless.stdout
    assert ".c:6): j" in careless.stdout


@pytest.mark.parametrize(
    ("flags", "symbol", "cause"),
    [
        (("-shared",), "dispatched", "an ifunc chooses"),
        (("-shared",), "calls_dispatched", "an ifunc chooses"),
        (("-shared",), "calls_local", "an ifunc chooses"),
        (("-c", "-fno-pic"), "by_thread", "only a linker"),
        (("-c", "-fno-pic", "-fcommon"), "by_variable", "only a linker"),
    ],
)
def test_what_is_settled_only_at_linking_is_not_proved(build, flags, symbol, cause):
    file = build(HIDDEN, ".c", flags)
    result = coldbench.prove_routine(file, symbol, secret_symbols=["key"], rules=["addresses"])
    assert result.exit_status == 3
    assert cause in result.proofs[0].finding.message


def test_a_constant_cannot_be_the_secret_since_the_code_may_hold_its_value(build):
    with pytest.raises(coldbench.InputError, match="'fixed' is a constant"):
        coldbench.prove_routine(build(HIDDEN, ".c"), "by_constant", secret_symbols=["fixed"])


def test_a_failure_shows_the_choices_that_lead_to_it(library):
    result = coldbench.prove_routine(library, "on_one_side", ARGUMENTS)
    trace = result.proofs[0].finding.trace
    assert trace.site.instruction.startswith("fxsave")
    assert [(step.place, step.note[:11]) for step in trace.path] == [
        ("on_one_side+0x3", "does not go")
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"elf": __file__}, "not an ELF file"),
        ({"elf": "missing.elf"}, "No such file"),
        ({"symbol": "absent"}, "no symbol named 'absent'"),
        ({"symbol": "_DYNAMIC"}, "not code"),
        ({"arguments": ["public:16"]}, "no input is secret"),
        ({"arguments": ["secret:0"]}, "from 1 to"),
        ({"arguments": ["secret", "key:16"]}, "'key:16' is no argument"),
        ({"arguments": ["secret", 1 << 64]}, "is no argument"),
        ({"arguments": ["secret"] * 7}, "at most 6"),
        ({"rules": ["store"]}, "did you mean 'stores'"),
        ({"secret_symbols": ["clean"]}, "has no size"),
        ({"stack": -1}, "the stack must"),
        ({"timeout": 0}, "above zero"),
    ],
)
def test_bad_input_is_refused_with_its_cause(library, change, cause):
    given = {"elf": library, "symbol": "clean", "arguments": ARGUMENTS} | change
    with pytest.raises(coldbench.InputError, match=cause):
        coldbench.prove_routine(**given)


def test_a_file_that_is_cut_short_is_refused(library, tmp_path):
    (tmp_path / "short").write_bytes(library.read_bytes()[:200])
    with pytest.raises(coldbench.InputError):
        coldbench.prove_routine(tmp_path / "short", "clean", ARGUMENTS)
