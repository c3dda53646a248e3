import json
import random
import subprocess
import sys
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


@pytest.mark.parametrize(("key_bits", "sector"), [(256, 512), (512, 4096)])
def test_data_that_cryptsetup_encrypted_is_decrypted(rng, tmp_path, key_bits, sector):
    """Its own offline encryption is the reference for the tweak and the offset."""
    data, key = rng.randbytes(1 << 16), rng.randbytes(key_bits // 8)
    path, key_file = tmp_path / "volume", tmp_path / "key"
    path.write_bytes(data + bytes(4 << 20))
    key_file.write_bytes(key)
    subprocess.run(
        [
            *("/sbin/cryptsetup", "reencrypt", "--encrypt", "--batch-mode", "--key-file=-"),
            *("--reduce-device-size=4M", f"--key-size={key_bits}", f"--sector-size={sector}"),
            *("--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--force-offline-reencrypt"),
            *("--disable-locks", f"--volume-key-file={key_file}", path),
        ],
        input=b"password",
        check=True,
        cwd=tmp_path,
    )
    opened = luks.unlock(path, [key[len(key) // 2 :], key[: len(key) // 2]])
    assert b"".join(opened.sectors())[: len(data)] == data


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("absent", "not found"), ("a dir", "not a regular file"), ("x\ny", "control character")],
)
def test_what_is_no_file_is_refused(volume, name, complaint):
    with pytest.raises(InputError, match=complaint):
        luks.unlock(volume, [KEY]).read(name)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b"LUKS\xba\xbe", b"LUCK\xba\xbe", "not a LUKS volume"),
        (b"LUKS\xba\xbe\0\2", b"LUKS\xba\xbe\0\1", "LUKS1"),
        (b'"digests"', b'"digestz"', "damaged"),
        (b"aes-xts-plain64", b"aes-cbc-plain64", "aes-cbc-plain64"),
    ],
)
def test_a_header_that_we_cannot_use_is_refused_by_name(volume, make_image, old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        luks.unlock(make_image(volume.read_bytes()[: 1 << 20].replace(old, new)), [KEY])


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
