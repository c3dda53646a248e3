import hashlib
import json
import random
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import coldbench
from coldbench.analysis import luks
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.recovery.dram import Decay, cut_power
from coldbench.analysis.scan import DecaySearch
from coldbench.emu.guest.spec import GuestFile
from coldbench.emu.guest.volume import make_luks_volume
from coldbench.errors import BrokenError, InputError

MIB = 1 << 20
KEY = random.Random(1).randbytes(64)
FILES = {"file-data": random.Random(2).randbytes(10_000), 'a dir/it\'s "odd"; -x': b"odd"}


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    path = tmp_path_factory.mktemp("luks") / "volume.img"
    files = [GuestFile(*each) for each in FILES.items()]
    make_luks_volume(path, files, KEY, "never used")
    return path


def unlock_command(*arguments):
    program = Path(sys.executable).with_name("coldbench")
    return subprocess.run([program, "unlock", *map(str, arguments)], capture_output=True, text=True)


def test_the_right_two_of_many_keys_open_the_volume(rng, volume):
    decoys = [rng.randbytes(size) for size in (16, 16, 24, 32, 32, 32)]
    opened = luks.unlock(volume, [KEY[32:], *decoys, bytes(32), KEY[:32]])
    assert opened.key == KEY
    assert {name: opened.read(name) for name in FILES} == FILES


def test_one_wrong_bit_keeps_the_volume_shut(volume, flip):
    assert luks.unlock(volume, [KEY[:32], flip(KEY[32:], [200])]) is None


def cryptsetup(folder, *arguments):
    subprocess.run(
        ["/sbin/cryptsetup", "--batch-mode", "--disable-locks", *arguments],
        input=b"password",
        check=True,
        cwd=folder,
    )


def formatted(path, key, *options, action=("luksFormat",), data=b""):
    path.write_bytes(data)
    with path.open("ab") as file:
        file.truncate(len(data) + (4 << 20))
    path.with_name("key").write_bytes(key)
    cryptsetup(
        path.parent,
        *(*action, path, "--key-file=-", "--volume-key-file=key", f"--key-size={8 * len(key)}"),
        *("--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", *options),
    )
    return path


def encrypted(path, key, data, *options):
    """cryptsetup's own offline encryption is the reference for the IVs and the offset."""
    action = "reencrypt", "--encrypt", "--force-offline-reencrypt"
    return formatted(path, key, *options, action=action, data=data)


SMALL = "--luks2-keyslots-size=1M", "--offset=4096"


@pytest.mark.parametrize(
    ("cipher", "key_bits", "sector"),
    [
        ("aes-xts-plain64", 256, 512),
        ("aes-xts-plain64", 512, 4096),
        ("aes-xts-plain", 512, 512),
        ("aes-xts-benbi", 512, 512),
        ("aes-cbc-essiv:sha256", 256, 512),
        ("aes-cbc-essiv:sha256", 128, 4096),
        ("aes-cbc-plain64be", 192, 512),
        ("aes-cbc-null", 256, 512),
        ("aes-ctr-plain64", 256, 512),
        ("aes-ecb", 256, 512),
    ],
)
def test_data_that_cryptsetup_encrypted_is_decrypted(rng, tmp_path, cipher, key_bits, sector):
    data, key = rng.randbytes(1 << 16), rng.randbytes(key_bits // 8)
    options = f"--cipher={cipher}", f"--sector-size={sector}", "--reduce-device-size=4M"
    path = encrypted(tmp_path / "volume", key, data, *options)
    found = [key[len(key) // 2 :], key[: len(key) // 2]] if "xts" in cipher else [key]
    opened = luks.unlock(path, [rng.randbytes(32), *found])
    assert b"".join(opened.sectors())[: len(data)] == data


def test_a_luks1_volume_is_decrypted(rng, tmp_path):
    data = rng.randbytes(1 << 16)
    options = "--cipher=aes-cbc-essiv:sha256", "--sector-size=512", "--reduce-device-size=4M"
    path = encrypted(tmp_path / "volume", KEY[:32], data, *options)
    cryptsetup(tmp_path, "convert", "--type=luks1", path)
    assert path.read_bytes().startswith(b"LUKS\xba\xbe\0\1")
    assert b"".join(luks.unlock(path, [KEY[:32]]).sectors())[: len(data)] == data


def test_a_detached_header_opens_its_data(volume, tmp_path, make_image):
    plaintext = b"".join(luks.unlock(volume, [KEY]).sectors())
    data = encrypted(tmp_path / "data", KEY, plaintext, "--header=header")
    image = make_image(schedule(KEY[:32]) + schedule(KEY[32:]))
    done = unlock_command(image, data, "--header", tmp_path / "header", "--read", "file-data")
    assert FILES["file-data"][:99].hex() in done.stdout
    with pytest.raises(InputError, match="If its header is detached, name that with --header"):
        luks.unlock(data, [KEY])
    with pytest.raises(InputError, match="it is a detached header"):
        luks.unlock(tmp_path / "header", [KEY]).read("file-data")


def mbr(places):
    rows = b"".join(
        struct.pack("<4xB3xII", kind, at // 512, size // 512) for kind, at, size in places
    )
    return (bytes(446) + rows).ljust(510, b"\0") + b"\x55\xaa"


def gpt(sector, start, size):
    """The start of a disk whose one partition ends a sector before the disk does."""
    end = (start + size) // sector
    row = b"type".ljust(16) + b"name".ljust(16) + struct.pack("<QQ80x", start // sector, end - 1)
    rows = row.ljust(128 * 128, b"\0")
    fields = 1, end, 34, end - 1, b"disk", 2, 128, 128, zlib.crc32(rows)
    rest = struct.pack("<4x4Q16sQ3I", *fields)
    first = b"EFI PART\0\0\1\0" + struct.pack("<I", 92)
    header = first + struct.pack("<I", zlib.crc32(first + bytes(4) + rest)) + rest
    protective = mbr([(0xEE, 512, end * 512)])
    return protective.ljust(sector, b"\0") + header.ljust(sector, b"\0") + rows


@pytest.mark.parametrize("table", ["mbr", "logical", "gpt", "gpt with 4 KiB sectors"])
def test_a_volume_in_a_partition_opens(volume, make_image, table):
    data, start = volume.read_bytes(), 2 * MIB
    number, parts = {
        "mbr": (2, {0: mbr([(0x83, MIB, MIB), (0x83, start, len(data))])}),
        "logical": (5, {0: mbr([(5, MIB, MIB + len(data))]), MIB: mbr([(0x83, MIB, len(data))])}),
        "gpt": (1, {0: gpt(512, start, len(data))}),
        "gpt with 4 KiB sectors": (1, {0: gpt(4096, start, len(data))}),
    }[table]
    disk = make_image(parts={**parts, start: data}, size=start + len(data) + MIB)
    opened = luks.unlock(disk, [KEY[:32], KEY[32:]])
    assert (opened.region.partition, opened.read("file-data")) == (number, FILES["file-data"])
    assert luks.unlock(disk, [KEY[::-1]]) is None


def test_a_disk_with_a_partition_that_cannot_be_tried_is_not_called_shut(tmp_path, make_image):
    good = formatted(tmp_path / "good", KEY, *SMALL).read_bytes()
    other = formatted(tmp_path / "other", KEY, "--type=luks1").read_bytes()
    table = mbr([(0x83, MIB, 4 * MIB), (0x83, 5 * MIB, 4 * MIB)])
    disk = make_image(table, {MIB: other, MIB + 8: b"serpent", 5 * MIB: good})
    assert luks.unlock(disk, [KEY]).region.partition == 2
    with pytest.raises(InputError, match=r"partition 1 of .* uses 'serpent-xts-plain64'"):
        luks.unlock(disk, [KEY[::-1]])
    assert luks.Locked(disk, partition=2).open([KEY[::-1]]) is None
    with pytest.raises(InputError, match="has no partition 3"):
        luks.Locked(disk, partition=3)


@pytest.mark.parametrize("damage", [{0: bytes(4096)}, {4100: b"?"}], ids=["wiped", "one byte"])
def test_the_second_copy_of_a_damaged_header_is_used(volume, make_image, damage):
    assert luks.unlock(make_image(volume.read_bytes(), damage), [KEY]).key == KEY


@pytest.mark.parametrize("hash_name", ["sha1", "sha224", "sha512", "sha3-256"])
def test_a_header_without_keyslots_opens_with_any_hash(tmp_path, hash_name):
    path = formatted(tmp_path / "volume", KEY, *SMALL, f"--hash={hash_name}")
    cryptsetup(tmp_path, "erase", path)
    assert luks.unlock(path, [KEY[32:], KEY[:32]]).key == KEY


def test_a_volume_that_is_being_re_encrypted_is_refused_as_that(tmp_path):
    path = formatted(tmp_path / "volume", KEY, *SMALL)
    options = "--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--force-offline-reencrypt"
    cryptsetup(tmp_path, "reencrypt", "--init-only", "--key-file=-", *options, path)
    with pytest.raises(InputError, match="in the middle of being"):
        luks.unlock(path, [KEY])


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("absent", "not found"), ("a dir", "not a regular file"), ("x\ny", "control character")],
)
def test_what_is_no_file_is_refused(volume, name, complaint):
    with pytest.raises(InputError, match=complaint):
        luks.unlock(volume, [KEY]).read(name)


def edited(path, old, new):
    """The first copy of a header, with other JSON and a checksum that fits."""
    data = path.read_bytes()
    size = int.from_bytes(data[8:16])
    assert old in data[4096:size]
    text = data[4096:size].replace(old, new).ljust(size, b"\0")
    copy = (data[:448] + bytes(64) + data[512:4096] + text)[:size]
    return copy[:448] + hashlib.sha256(copy).digest() + copy[480:]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b'"digests"', b'"digestz"', "damaged LUKS2 header"),
        (b'"aes-xts-plain64"', b'"twofish-xts-plain64"', "uses 'twofish-xts-plain64'"),
        (b'"aes-xts-plain64"', b'"xchacha12,aes-adiantum-plain64"', "uses 'xchacha12,aes-adi"),
        (b'"aes-xts-plain64"', b'"aes-cbc-tcw"', "uses 'aes-cbc-tcw'"),
        (b'"aes-xts-plain64"', b'"cipher_null-ecb"', "is not encrypted"),
        (b'"key_size":64', b'"key_size":48', "with 384 bits"),
        (b'"hash":"sha256"', b'"hash":"stribog512"', "the hash 'stribog512'"),
        (b'"type":"crypt"', b'"type":"hw-opal"', "OPAL"),
        (b'"type":"crypt"', b'"type":"crypt","integrity":{}', "--integrity"),
    ],
)
def test_a_header_that_we_cannot_use_is_refused_by_name(volume, make_image, old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        luks.unlock(make_image(edited(volume, old, new)), [KEY])


@pytest.mark.parametrize(
    ("start", "complaint"),
    [
        (b"", "not a LUKS volume"),
        (b"LUKS\xba\xbe\0\2", "damaged or cut short"),
        (b"\xebX\x90-FVE-FS-", "BitLocker"),
        (bytes(512) + b"LABELONE", "LVM"),
        (b"QFI\xfb", "qemu-img convert"),
        (mbr([(0x83, 4096, 4096)]), "no partition of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_luks_volume_is_named(make_image, start, complaint):
    with pytest.raises(InputError, match=complaint):
        luks.unlock(make_image(start, size=MIB), [KEY])


def test_running_out_of_time_is_not_reported_as_shut(rng, volume):
    with pytest.raises(BrokenError, match="ran out of time"):
        luks.unlock(volume, [rng.randbytes(32), rng.randbytes(32)], time_limit=0)


def test_the_command_reads_a_file_with_keys_from_a_decayed_image(rng, volume, make_image, tmp_path):
    image = make_image(rng.randbytes(1 << 17), {800: schedule(KEY[32:]), 70000: schedule(KEY[:32])})
    cut_power(image, decayed := tmp_path / "decayed", Decay(0.4))
    shut = unlock_command(decayed, volume)
    assert (shut.returncode, "stays shut" in shut.stdout) == (1, True)
    done = unlock_command(decayed, volume, "--decay", 0.4, "--read", "/file-data", "--json")
    (opened,) = json.loads(done.stdout)["volumes"]
    assert (done.returncode, opened["content"]) == (0, FILES["file-data"].hex())
    assert unlock_command(decayed).returncode == 2


@pytest.mark.guest
def test_a_runs_record_opens_the_controls_volume_and_not_hypnoguards(hypnoguard_run):
    breaks = coldbench.unlock_run(hypnoguard_run.directory)
    assert breaks["control"].key == hypnoguard_run.secret("disk-key")
    assert breaks["control"].content == hypnoguard_run.secret("file-data")
    assert not breaks["defended"].opened


@pytest.mark.guest
@pytest.mark.parametrize(
    "decay",
    [Decay(0.3), pytest.param(Decay(0.5, ground="zeros"), marks=pytest.mark.long)],
    ids=["30% with stripes", "50% towards zero"],
)
def test_a_real_guests_volume_opens_after_decay(hypnoguard_run, tmp_path, decay):
    cut_power(hypnoguard_run.control_image, image := tmp_path / "decayed", decay)
    attempt = coldbench.unlock(
        image,
        hypnoguard_run.file("control", "volume.img"),
        decay=DecaySearch(decay.fraction, time_limit=1200),
        read="/file-data",
    )
    image.unlink()
    assert attempt.content == hypnoguard_run.secret("file-data")
