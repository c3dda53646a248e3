"""The forms of instruction that test_rules.py draws from, in Intel's syntax.

In a form, B W D Q are general registers by size, M X Y are MMX, SSE and AVX registers, I is a byte,
N a count below 16, and P the state's memory. Register 15 is never marked, nor is mm7.
"""

import re
from pathlib import Path
from typing import NamedTuple

CF, PF, AF, ZF, SF, OF = 0x1, 0x4, 0x10, 0x40, 0x80, 0x800
_DEFINED = {
    "i?div": 0,
    "i?mul": CF | OF,
    "bs[fr]": ZF,
    "[lt]zcnt|bt[src]?": CF | ZF,
    "sh[lr]d?|sar|r[oc][lr]": CF | PF | ZF | SF,
    "andn|bextr|bzhi|bls.*": CF | ZF | OF,
    "and|x?or|test": CF | PF | ZF | SF | OF,
}


class Form(NamedTuple):
    text: str
    exact: bool = False
    """It only moves or zeroes, so it may mark nothing that does not change."""

    @property
    def flags(self):
        """Those that it defines. With the others, each CPU does as it likes."""
        masks = (mask for names, mask in _DEFINED.items() if re.search(rf"\b({names}) ", self.text))
        return next(masks, CF | PF | AF | ZF | SF | OF)


def forms(names, *operands, **options):
    return [Form(f"{name} {each}", **options) for name in names.split() for each in operands]


def vectors(names, *, mmx=False, tail="", **options):
    """With two sources: the SSE form, the AVX forms, and perhaps MMX's."""
    old = [f"X, X{tail}", f"X, P{tail}", *[f"M, M{tail}"] * mmx]
    new = [f"X, X, X{tail}", f"Y, Y, Y{tail}"]
    return forms(names, *old, **options) + forms(_vex(names), *new, **options)


def unary(names, *, tail="", wide="Y, Y", **options):
    found = forms(names, f"X, X{tail}", **options)
    return found + forms(_vex(names), f"X, X{tail}", *[wide + tail] * bool(wide), **options)


def scalars(names, tail=""):
    return forms(names, f"X, X{tail}", f"X, P{tail}") + forms(_vex(names), f"X, X, X{tail}")


def lines(*texts, **options):
    return [Form(text, **options) for text in texts]


def _vex(names):
    return " ".join(f"v{name}" for name in names.split())


def each(template, *parts):
    names = [template]
    for choices in parts:
        names = [name.replace("*", choice, 1) for name in names for choice in choices.split()]
    return " ".join(names)


SAME = ("B, B", "W, W", "D, D", "Q, Q", "ah, bl", "cl, dh")
WIDE = ("W, W", "D, D", "Q, Q")
ONE = ("B", "W", "D", "Q")
IN_MEMORY = ("P, B", "P, W", "P, D", "P, Q")
CONDITIONS = "o b e be s p l le"
STRINGS = "mov rsi, r15; lea rdi, [r15 + 67]; mov ecx, 5; "
INDICES = "vpcmpeqd ymm14, ymm14, ymm14; vpsrl{} ymm14, ymm14, {}; vpand ymm14, ymm14, Y; "

MOVES = [
    *forms("mov xchg", *SAME, *IN_MEMORY, exact=True),
    *forms("mov", "B, P", "W, P", "D, P", "Q, P", "B, N", "D, I", "byte ptr P, N", exact=True),
    *forms("movzx movsx", "W, B", "D, B", "Q, W", "D, byte ptr P", "Q, word ptr P", exact=True),
    *forms("movsxd", "Q, D", "Q, dword ptr P", exact=True),
    *forms("movbe", "W, P", "D, P", "Q, P", "P, W", "P, D", "P, Q", exact=True),
    *forms("bswap", "D", "Q", exact=True),
    *forms("rol ror shl shr sar", "D, 8", "Q, 24", exact=True),
    *forms("cbw cwde cdqe cwd cdq cqo vzeroupper vzeroall", "", exact=True),
    *lines("push Q; pop Q", "push qword ptr P; pop Q", "movnti P, Q", "and D, 0xff00", exact=True),
    *lines(*(f"{STRINGS}rep {n}{s}" for n in ("movs", "stos") for s in "bwdq"), exact=True),
    *forms("xor sub", "al, al", "cx, cx", "edx, edx", "rbx, rbx", "ah, ah", exact=True),
    *forms("pxor psubb psubq psubusw pandn pcmpeqd pcmpgtb", "xmm1, xmm1", "mm1, mm1", exact=True),
    *forms("xorps xorpd andnps", "xmm2, xmm2", exact=True),
    *forms("vpxor vxorps vpsubd vpcmpeqb", "X, xmm1, xmm1", "Y, ymm2, ymm2", exact=True),
    *forms("movaps movups movdqa movdqu movss movsd movq", "X, X", "X, P", "P, X", exact=True),
    *forms("vmovaps vmovdqu", "X, X", "Y, Y", "Y, P", "P, Y", exact=True),
    *forms("vmovss vmovsd vmovhlps vmovlhps", "X, X, X", exact=True),
    *forms("movhps movlps", "X, P", "P, X", exact=True),
    *forms("movhlps movlhps", "X, X", exact=True),
    *forms("movd", "X, D", "D, X", "M, D", "D, M", exact=True),
    *forms("movq", "X, Q", "Q, X", "M, M", "M, P", "P, M", exact=True),
    *lines("movq2dq X, M", "movdq2q M, X", "lddqu X, P", "vmovntdq P, Y", exact=True),
    *vectors(each("punpck**", "l h", "bw wd dq"), mmx=True, exact=True),
    *vectors("punpcklqdq punpckhqdq " + each("unpck*p*", "l h", "s d"), exact=True),
    *vectors("shufps shufpd blendps blendpd pblendw", tail=", I", exact=True),
    *vectors("palignr", tail=", N", mmx=True, exact=True),
    *unary("pshufd pshuflw pshufhw", tail=", I", exact=True),
    *unary("movsldup movshdup movddup", exact=True),
    *unary(each("pmov*x*", "s z", "bw bd bq wd wq dq"), wide="Y, X", exact=True),
    *forms("pslldq psrldq", "X, N", exact=True),
    *forms("vpslldq vpsrldq", "Y, Y, N", exact=True),
    *forms(each("vps**", "ll rl", "w d q"), "Y, Y, 8", exact=True),
    *forms("vpermilps vpermilpd vpermq vpermpd", "Y, Y, I", exact=True),
    *forms("vperm2i128 vpblendd", "Y, Y, Y, I", exact=True),
    *forms("vpshufb vpermilps vpermilpd", "X, X, xmm15", "Y, Y, ymm15", exact=True),
    *forms("vpblendvb vblendvps vblendvpd", "X, X, X, xmm15", "Y, Y, Y, ymm15", exact=True),
    *forms("vpmaskmovd vpmaskmovq vmaskmovps", "Y, ymm15, P", "P, ymm15, Y", exact=True),
    *forms(each("vpbroadcast*", "b w d q"), "X, X", "Y, X", "Y, P", exact=True),
    *forms("pextrb pextrw pextrd extractps", "D, X, N", "P, X, N", exact=True),
    *forms("pinsrb pinsrw pinsrd", "X, D, N", "X, P, N", exact=True),
    *lines("pextrq Q, X, N", "pinsrq X, Q, N", "insertps X, X, I", "pshufw M, M, I", exact=True),
    *lines("vpermd Y, ymm15, Y", "pshufb M, mm7", "vbroadcasti128 Y, P", exact=True),
    *lines("vinserti128 Y, Y, X, N", "vextracti128 X, Y, N", "vextracti128 P, Y, N", exact=True),
    *lines("mov rdi, r15; maskmovdqu X, xmm15", "mov rdi, r15; maskmovq M, mm7", exact=True),
    *lines("fxch st(2)", "fxsave [r15 + 256]; pxor xmm1, xmm1; fxrstor [r15 + 256]", exact=True),
    *lines("fsave [r15 + 256]; fldz; frstor [r15 + 256]", exact=True),
]

INTEGERS = [
    *forms("add adc sub sbb and or xor cmp test xadd cmpxchg", *SAME, *IN_MEMORY),
    *forms("add adc sub sbb and or xor cmp test", "B, N", "D, I", "Q, -I"),
    *(Form(f"lock {form.text}") for form in forms("add sbb or xadd cmpxchg", *IN_MEMORY)),
    *lines("lock cmpxchg8b P", "lock cmpxchg16b P", "mov rax, P; lock cmpxchg P, Q"),
    *lines("mov rax, P; mov rdx, [r15 + 8]; lock cmpxchg16b P", "lock neg qword ptr P"),
    *forms("inc dec neg not mul imul", *ONE),
    *forms("imul adcx adox", "D, D", "Q, Q"),
    *forms("shl shr sar rol ror rcl rcr", *(f"{r}, {n}" for r in ONE for n in ("1", "N", "cl"))),
    *forms("shld shrd", "W, W, N", "D, D, N", "Q, Q, I", "D, D, cl", "Q, Q, cl"),
    *forms("bt bts btr btc", *WIDE, "Q, N"),
    *forms("tzcnt lzcnt popcnt", *WIDE),
    *forms("bsf bsr", "W, W", "Q, Q"),
    *lines("or ebx, 256; bsf D, ebx", "or ebx, 256; bsr D, ebx"),  # CPUs differ over a zero.
    *forms("andn bextr bzhi mulx pdep pext sarx shlx shrx", "D, D, D", "Q, Q, Q"),
    *forms("blsi blsr blsmsk", "D, D", "Q, Q"),
    *forms("crc32", "D, B", "D, D", "Q, Q"),
    *forms("lea", "Q, [Q + Q * 4 + I]", "D, [Q + Q]", "Q, [Q * 8]"),
    *lines("rorx D, D, N", "rorx Q, Q, I", "imul Q, Q, I", "lahf", "sahf", "cmc"),
    *forms(each("set*", CONDITIONS), "B"),
    *forms(each("cmov*", CONDITIONS), "D, D", "Q, P"),
    *(Form(f"{a} Q, Q; set{c} B") for a in ("cmp", "add", "test") for c in CONDITIONS.split()),
    *lines("cmp D, D; cmovl Q, Q", "add Q, Q; adc Q, Q", "cmp B, B; sbb eax, eax"),
    *lines("mov ah, 0; or bl, 1; div bl", "xor edx, edx; or bx, 1; div bx"),
    *lines("shr edx, 1; bts ebx, 31; div ebx", "shr rdx, 1; bts rbx, 63; div rbx"),
    *lines("cqo; shr rbx, 1; or rbx, 1; idiv rbx"),
    *lines("mov rbx, r15; xlatb", "movzx eax, B; mov D, [r15 + rax * 2]"),
    *lines("movzx eax, B; and al, 0xf8; add rax, r15; movdqu X, [rax]"),
]

SIZES = "b w d q"
VECTORS = [
    *vectors(each("p**", "add sub", f"{SIZES} sb sw usb usw"), mmx=True),
    *vectors(each("pcmp**", "eq gt", "b w d") + " pand pandn por pxor pavgb pavgw", mmx=True),
    *vectors("pmullw pmulhw pmulhuw pmulhrsw pmuludq pmaddwd pmaddubsw psadbw pshufb", mmx=True),
    *vectors("packsswb packuswb packssdw psignb psignw psignd", mmx=True),
    *vectors(each("ph**", "add sub", "w d sw"), mmx=True),
    *vectors(each("p***", "min max", "s u", "b w d") + " pcmpeqq pcmpgtq pmulld pmuldq packusdw"),
    *vectors("mpsadbw dpps", tail=", I"),
    *unary("pabsb pabsw pabsd sqrtps sqrtpd rsqrtps rcpps cvtdq2ps cvtps2dq cvttps2dq ptest"),
    *unary("cvtps2pd cvtdq2pd", wide="Y, X"),
    *unary("cvtpd2ps cvtpd2dq cvttpd2dq", wide="X, Y"),
    *unary("roundps roundpd", tail=", N"),
    *unary("phminposuw aesimc comiss comisd ucomiss ucomisd", wide=""),
    *unary("aeskeygenassist pcmpistri pcmpistrm pcmpestri pcmpestrm", tail=", I", wide=""),
    *forms("psllw pslld psllq psrlw psrld psrlq psraw psrad", "X, N", "M, N", "X, X"),
    *lines(
        *(
            f"movzx eax, B; and al, 15; movd xmm14, eax; v{n} Y, Y, xmm14"
            for n in ("psllw", "psrld", "psraw", "psllq")
        )
    ),
    *lines(*(INDICES.format("d", 28) + f"vps{n}vd Y, Y, ymm14" for n in ("ll", "rl", "ra"))),
    *lines(*(INDICES.format("q", 59) + f"vps{n}vq Y, Y, ymm14" for n in ("ll", "rl"))),
    *(
        Form(INDICES.format(index, 28 if index == "d" else 60) + f"vpgather{index}{lane} {rest}")
        for index, lane, rest in (
            ("d", "d", "ymm0, [r15 + ymm14 * 4], ymm1"),
            ("d", "q", "ymm0, [r15 + xmm14 * 8], ymm1"),
            ("q", "d", "xmm0, [r15 + ymm14 * 4], xmm1"),
            ("q", "q", "xmm0, [r15 + xmm14 * 8], xmm1"),
        )
    ),
    *forms("pblendvb blendvps blendvpd", "X, X"),
    *forms("vpermd vpermilps vpermilpd", "Y, Y, Y"),
    *forms("vtestps vtestpd", "Y, Y"),
    *forms("pmovmskb movmskps movmskpd", "D, X"),
    *forms("vpmovmskb vmovmskps", "D, Y"),
    *vectors(each("*p*", "add sub mul div min max and or xor hadd hsub addsub", "s d")),
    *vectors("cmpps cmppd", tail=", 1"),
    *scalars(each("*s*", "add sub mul div min max sqrt", "s d") + " rsqrtss rcpss"),
    *scalars("cvtss2sd cvtsd2ss"),
    *scalars("roundss roundsd cmpss cmpsd", ", 2"),
    *forms("cvtsi2ss cvtsi2sd", "X, D", "X, Q"),
    *forms("cvtss2si cvttss2si cvtsd2si cvttsd2si", "D, X", "Q, X"),
    *forms("cvtpi2ps cvtpi2pd", "X, M"),
    *forms("cvtps2pi cvttps2pi cvtpd2pi cvttpd2pi", "M, X"),
    *forms(each("vf**p*", "madd nmsub maddsub", "132 213 231", "s d"), "X, X, X", "Y, Y, P"),
    *forms(each("vf**s*", "madd msub", "132 213 231", "s d"), "X, X, X"),
    *lines("dppd X, X, I", "vcvtph2ps Y, X", "vcvtps2ph X, Y, N", "vcvtps2ph P, X, N"),
    *forms("aesenc aesenclast aesdec aesdeclast", "X, X", "X, P"),
    *lines("pclmulqdq X, X, I", "vaesenc X, X, X"),
]

X87 = [
    *forms("fadd fsub fsubr fmul fdiv fdivr", "st, st(2)", "st(3), st", "qword ptr P"),
    *forms("faddp fmulp fsubp fdivp", "st(1), st"),
    *forms("fiadd fimul fld fild fst fstp fist fisttp", "dword ptr P"),
    *forms("fld fild fstp fistp", "qword ptr P"),
    *forms("fld fst fstp", "st(3)"),
    *forms("fld fstp fbstp", "tbyte ptr P"),
    *forms("fchs fabs fsqrt frndint fsin fcos fsincos fptan fpatan fyl2x fxtract fscale", ""),
    *forms("fprem fprem1 fld1 fldz fldpi fincstp fdecstp", ""),
    *forms("fcomi fucomip", "st, st(1)"),
    *lines("fcom st(1); fnstsw ax; and eax, 0x4500", "ftst; fnstsw ax; and eax, 0x4500"),
]

# What the host's CPU lacks cannot be checked against it.
_BY_FEATURE = {
    "vaes": forms("vaesenc vaesenclast vaesdec vaesdeclast", "Y, Y, Y"),
    "vpclmulqdq": lines("vpclmulqdq Y, Y, Y, I"),
    "sha_ni": [
        *forms("sha1nexte sha1msg1 sha1msg2 sha256rnds2 sha256msg1 sha256msg2", "X, X"),
        Form("sha1rnds4 X, X, 2"),
    ],
}
_FEATURES = set(re.findall(r"\w+", Path("/proc/cpuinfo").read_text()))
FORMS = [*MOVES, *INTEGERS, *VECTORS, *X87]
FORMS += [form for name, more in _BY_FEATURE.items() if name in _FEATURES for form in more]

_CHOICES = {
    "B": "al cl dl bl r8b",
    "W": "ax cx dx bx r8w",
    "D": "eax ecx edx ebx r8d",
    "Q": "rax rcx rdx rbx r8",
    "M": "mm0 mm1 mm2",
    "X": "xmm0 xmm1 xmm2 xmm9",
    "Y": "ymm0 ymm1 ymm2 ymm9",
    "I": " ".join(map(str, range(256))),
    "N": " ".join(map(str, range(16))),
    "P": "[r15]",
}


def draw(form, random):
    """An instruction of this form."""
    return re.sub(r"\b[A-Z]\b", lambda name: random.choice(_CHOICES[name[0]].split()), form.text)
