"""The module in Debian's kernel. One guest serves all; each test loads the module afresh."""

import hashlib
import random

import pytest

from coldbench.analysis.scan import scan
from coldbench.defences.tresor import keys
from coldbench.defences.tresor.driver import PROMPT, SYSFS, UNLOCKED
from coldbench.emu.guest.kernel import load_order, stock_kernel
from coldbench.emu.guest.volume import encrypt_sectors
from coldbench.secrets import Secret

pytestmark = pytest.mark.guest

KEY = random.Random(1).randbytes(32)
SALT = "0123456789abcdef"
FAST = f"salt={SALT} iterations=100"

FIPS_KEY, FIPS_TEXT = bytes(range(32)).hex(), "00112233445566778899aabbccddeeff"
CBC_IV, CBC_TEXT = FIPS_KEY[:32], "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51"
# Mode, key, IV, plaintext, ciphertext: FIPS 197 C.1 to C.3, SP 800-38A F.2.1 and F.2.5, and the
# second vector of IEEE 1619, which SP 800-38E adopts.
VECTORS = [
    ("ecb", FIPS_KEY[:32], "", FIPS_TEXT, "69c4e0d86a7b0430d8cdb78070b4c55a"),
    ("ecb", FIPS_KEY[:48], "", FIPS_TEXT, "dda97ca4864cdfe06eaf70a0ec0d7191"),
    ("ecb", FIPS_KEY, "", FIPS_TEXT, "8ea2b7ca516745bfeafc49904b496089"),
    (
        *("cbc", "2b7e151628aed2a6abf7158809cf4f3c", CBC_IV, CBC_TEXT),
        "7649abac8119b246cee98e9b12e9197d5086cb9b507219ee95db113a917678b2",
    ),
    (
        *("cbc", "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4"),
        *(CBC_IV, CBC_TEXT, "f58c4c04d6e5f1ba779eabfb5f7bfbd69cfc4e967edb808d679f777bc6702c7d"),
    ),
    (
        *("xts", "11" * 16 + "22" * 16, "33" * 5 + "00" * 11, "44" * 32),
        "c454185e6a16936e39334038acef838bfb186fff7480adc4289382ecd6d394f0",
    ),
]


@pytest.fixture(scope="module")
def lab(start_lab, slow_port):
    with start_lab(mutants=["only-s3"], modules=("evdev",), extra_modules=(slow_port,)) as guest:
        yield guest


def both_ways(lab, algorithm, key, iv, plain, cipher):
    calls = (("encrypt", plain), ("decrypt", cipher))
    said = lab.say(
        "; ".join(f"user {way} '{algorithm}' {key} '{iv}' {text}" for way, text in calls)
    )
    assert said.split() == [cipher, plain]


def plain_open(name, cipher, key, more=""):
    return (
        f"echo {key.hex()} | xxd -r -p > /tmp/key && cryptsetup open --type plain "
        f"--cipher {cipher} -s {len(key) * 8} --key-file /tmp/key {more} /dev/vdb {name}"
    )


def leaked(lab, tmp_path, **secrets):
    images = lab.machine.dump(tmp_path)
    wanted = [Secret(value, name) for name, value in secrets.items()]
    results = [scan(image.path, wanted, raw=True) for image in images]
    images[0].path.unlink()
    return {found.name for result in results for found in result.secrets if found.leaked}


def answer(lab, typed):
    lab.type(typed + "\n")
    return lab.machine.expect(f"{PROMPT}|{UNLOCKED}|again:", stage="answering")[0]


def ask(lab):
    lab.machine.console.skip()
    job = lab.start(f"echo 1 > {SYSFS}/prompt")
    lab.machine.expect(PROMPT, stage="prompting")
    return job


def test_nists_vectors_pass_with_the_key_in_the_registers(lab):
    for mode, key, iv, plain, cipher in VECTORS:
        lab.load(key=bytes.fromhex(key).ljust(32, b"\0"))
        both_ways(lab, f"{mode}(tresor)", "00" * (len(key) // 2), iv, plain, cipher)


def test_nists_vectors_pass_with_wrapped_keys_and_without_vaes(lab):
    lab.load("width=128", KEY)
    for mode, key, iv, plain, cipher in VECTORS:
        if len(key) % 32 == 0:
            wrapped = keys.wrap(KEY, bytes.fromhex(key)).hex()
            both_ways(lab, f"{mode}(tresor_wrapped)", wrapped, iv, plain, cipher)


@pytest.mark.parametrize("section", [1, 256])
def test_a_request_may_span_sections_and_pages(lab, section):
    lab.load(f"section={section}", KEY)
    plain = random.Random(2).randbytes(4096 + 1600)
    cipher = encrypt_sectors(plain, KEY, len(plain))
    both_ways(lab, "xts(tresor)", "00" * 32, "00" * 16, plain.hex(), cipher.hex())


def test_bad_requests_and_ordinary_users_are_refused(lab):
    lab.load(key=KEY)
    block, dummy = "00" * 16, "00" * 32
    assert lab.say(f"user as-nobody encrypt 'xts(tresor)' {dummy} {block} {block}") == "EPERM"
    assert lab.say(f"user encrypt 'xts(tresor)' {dummy * 2} {block} {block}") == "EINVAL"
    assert lab.say(f"user encrypt 'xts(tresor)' {dummy} {block} {block}00") == "EINVAL"
    assert lab.say(f"user encrypt 'ecb(tresor_wrapped)' {dummy[:48]} '' {block}") == "EINVAL"


def test_volumes_pass_between_tresor_and_the_kernels_own_aes(lab):
    """Two volumes at once: one under the register key, one under a wrapped AES-256 pair."""
    lab.load(key=KEY)
    pair, second = random.Random(3).randbytes(64), "--offset 4096 --sector-size 4096 --shared"
    lab.run(
        f"""set -e
        {plain_open("ours1", "tresor-xts-plain64", bytes(32), "--size 512")}
        {plain_open("usual1", "aes-xts-plain64", KEY, "--size 512 --shared")}
        {plain_open("ours2", "tresor_wrapped-xts-plain64", keys.wrap(KEY, pair), second)}
        {plain_open("usual2", "aes-xts-plain64", pair, second)}
        cd /dev/mapper
        for way in "ours1 usual1" "usual1 ours1" "ours2 usual2" "usual2 ours2"; do
            set -- $way
            head -c 262144 /dev/urandom > /tmp/data
            dd if=/tmp/data of=$1 bs=256k oflag=direct
            dd if=$2 bs=256k count=1 iflag=direct | cmp - /tmp/data
        done
        for name in ours1 usual1 ours2 usual2; do cryptsetup close $name; done"""
    )
    written = lab.disk.read_bytes()[2 << 20 :][: 256 << 10]
    assert written == encrypt_sectors(lab.fetch("/tmp/data"), pair)


def test_ptrace_and_perf_get_the_papers_errors_until_the_module_goes(lab):
    lab.load(key=KEY)
    lines = lab.say("user ptrace").splitlines()
    assert lines[:6] == ["EBUSY 0"] * 4 + ["EIO 0"] * 2
    assert [line.split()[0] for line in lines[6:]] == ["EPERM"] * 2
    assert lab.say("user perf") == "EBUSY"
    assert [lab.key_on(cpu) for cpu in (0, 1)] == [KEY, KEY]
    lab.run("rmmod tresor")
    assert [lab.key_on(cpu) for cpu in (0, 1)] == [bytes(32)] * 2
    assert lab.say("user perf; user ptrace").split()[:2] == ["set", "set"]


def test_a_cpu_that_comes_online_gets_the_key_and_ram_keeps_none(lab, tmp_path):
    key, online = random.Random(4).randbytes(32), "/sys/devices/system/cpu/cpu1/online"
    lab.load()
    lab.run(f"echo 0 > {online}")
    assert lab.put("key", key.hex().encode() + b"\r\n") == "taken"
    lab.run(f"echo 1 > {online}")
    assert lab.key_on(1) == key
    said = lab.say(f"taskset 2 user encrypt 'xts(tresor)' {'00' * 32} {'00' * 16} {'00' * 16}")
    assert said == encrypt_sectors(bytes(16), key).hex()
    lab.run(f"echo 0 > {online}")
    assert lab.key_on(1) == bytes(32)
    lab.run(f"echo 1 > {online}; echo {KEY.hex()} > /tmp/control")
    assert leaked(lab, tmp_path, key=key, control=KEY) == {"control"}


def test_sysfs_derives_keys_as_the_host_does_and_keeps_no_copy(lab, tmp_path):
    short, long = "Zq7#pL2v xR9!mT4w", hashlib.sha512(b"long").hexdigest()[:100]
    lab.load("kdf=paper")
    assert lab.put("password", b"\xef\xbb\xbf" + short.encode() + b"\r\n") == "taken"
    assert lab.key_on(0) == keys.derive_as_paper(short)
    lab.load(FAST)
    assert lab.put("password", long.encode()) == "taken"
    key = keys.derive(long, SALT.encode(), 100)
    assert lab.key_on(1) == key
    assert lab.say(f"cat {SYSFS}/check") == keys.check_value(key).hex()
    assert not leaked(lab, tmp_path, short=short.encode(), long=long.encode(), key=key)


def test_bad_keys_and_settings_are_refused(lab):
    lab.load()
    assert lab.put("password", b"there is no salt") == "EINVAL"
    lab.load(f"{FAST} check={keys.check_value(KEY).hex()}")
    for bad in (b"short", b"x" * 129, "pässword!".encode()):
        assert lab.put("password", bad) == "EINVAL"
    assert lab.put("key", b"12ab") == "EINVAL"
    assert lab.put("password", b"not the right one") == "EKEYREJECTED"
    assert (lab.say(f"cat {SYSFS}/state"), lab.key_on(0)) == ("locked", bytes(32))
    assert lab.put("key", KEY.hex().encode()) == "taken"
    assert lab.put("key", b"00" * 32) == "EALREADY"
    assert lab.key_on(0) == KEY
    lab.run("rmmod tresor")
    for bad in ("width=512", "check=12", "section=257"):
        assert lab.run(f"insmod /tresor.ko {bad}", check=False).status


def test_a_new_password_is_asked_twice_and_reaches_no_program(lab):
    lab.load(FAST)
    lab.run("for each in /dev/input/event*; do cat $each >> /tmp/events & done 2>&1 >/dev/null")
    job = ask(lab)
    assert [answer(lab, typed) for typed in ("First try 1", "first try 1")] == ["again:", PROMPT]
    assert [answer(lab, typed) for typed in ("Pass_wx\bord", "Pass_word")] == ["again:", UNLOCKED]
    lab.collect(job)
    assert lab.key_on(0) == keys.derive("Pass_word", SALT.encode(), 100)
    # Only the last Enter's release may come after the prompt has ended.
    event_size, events_per_stroke = 24, 3
    assert len(lab.fetch("/tmp/events")) <= event_size * events_per_stroke
    lab.type("ab")
    lab.run(f"until [ $(wc -c < /tmp/events) -gt {3 * event_size * 3} ]; do :; done; killall cat")


def test_after_sleep_the_disk_waits_for_the_right_password(lab):
    password = "correct horse"
    key = keys.derive(password, SALT.encode(), 100)
    lab.load(FAST, key)
    lab.run(plain_open("held", "tresor-xts-plain64", bytes(32), "--sector-size 4096"))
    before = lab.disk.read_bytes()
    writer = lab.start(
        f"""until grep -qx locked {SYSFS}/state; do usleep 50000; done
        dd if=/dev/zero of=/dev/mapper/held bs=64k count=1 oflag=direct &
        until grep -qs blkdev_direct_IO /proc/$!/stack; do usleep 10000; done
        echo '<2>a write is waiting' > /dev/kmsg; wait $!"""
    )
    lab.machine.console.skip()
    lab.sleep()
    assert lab.key_on(0) == bytes(32)
    lab.machine.wake()
    waiting = "a write is waiting"
    lab.machine.expect(f"(?s){PROMPT}.*{waiting}|{waiting}.*{PROMPT}", stage="waking")
    assert answer(lab, "wrong horse") == PROMPT
    assert lab.disk.read_bytes() == before
    assert answer(lab, password) == UNLOCKED
    lab.resumed()
    lab.collect(writer)
    assert lab.disk.read_bytes()[: 64 << 10] == encrypt_sectors(bytes(64 << 10), key)
    assert [lab.key_on(cpu) for cpu in (0, 1)] == [key, key]
    lab.run("cryptsetup close held")


def test_the_prompt_after_sleep_waits_for_the_keyboard(lab):
    lab.load(FAST, keys.derive("correct horse", SALT.encode(), 100))
    lab.machine.console.skip()
    lab.sleep()
    lab.machine.wake()
    lab.machine.expect(PROMPT, stage="waking")
    lab.type("correct horse\n")
    lab.machine.expect(UNLOCKED, stage="unlocking")
    lab.resumed()


@pytest.mark.parametrize("mutant", [None, "only-s3"])
def test_suspend_to_idle_clears_the_key_and_prompts_but_not_in_a_mutant(lab, mutant):
    key = keys.derive("correct horse", SALT.encode(), 100)
    lab.load(FAST, key, mutant)
    lab.machine.console.skip()
    lab.sleep("echo freeze > /sys/power/state", to_idle=True)
    assert [lab.key_on(cpu) for cpu in (0, 1)] == [key if mutant else bytes(32)] * 2
    lab.start_waking()
    if not mutant:
        lab.machine.expect(PROMPT, stage="waking")
        assert [answer(lab, typed) for typed in ("wrong horse", "correct horse")] == [
            PROMPT,
            UNLOCKED,
        ]
    lab.resumed()
    assert [lab.key_on(cpu) for cpu in (0, 1)] == [key, key]


def test_the_kernel_logged_no_fault(lab):
    log = lab.say("dmesg")
    assert "tresor: unlocked" in log
    assert not any(word in log for word in ("WARNING:", "BUG:", "Oops"))


@pytest.mark.long
def test_the_kernels_own_code_cannot_read_the_key_but_a_mutants_can(start_lab):
    """With SysRq-L, as with any warning, Linux prints the debug registers."""
    kvm = load_order(stock_kernel().kernel, ["kvm"])
    with start_lab(mutants=["open-registers"], files={f"{n}.ko": kvm[n] for n in kvm}) as lab:
        for mutant, printed in ((None, False), ("open-registers", True)):
            lab.load(key=KEY, mutant=mutant)
            busy = "taskset 2 dd if=/dev/zero of=/dev/null bs=1M &"
            log = lab.say(f"{busy} sleep 1; echo l > /proc/sysrq-trigger; kill $!; dmesg -c")
            assert "CR3:" in log
            assert (KEY[:8][::-1].hex() in log) == printed

        *needed, last = (f"insmod /{name}.ko" for name in kvm)
        lab.run("; ".join(["true", *needed]))
        assert lab.run(last, check=False).status
        lab.run(f"rmmod tresor && {last}")
        assert lab.run("insmod /tresor.ko", check=False).status
        assert "KVM cannot be loaded beside TRESOR" in lab.say("dmesg")
