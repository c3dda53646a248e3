import os
import subprocess
import time

import pytest
from cryptography import x509

from coldbench.emu import swtpm

STARTUP = bytes.fromhex("8001 0000000c 00000144 0000")
INDEX = "01500000"
DEFINE_INDEX = bytes.fromhex(
    f"8002 0000002d 0000012a 40000001 00000009 400000090000000000 0000 000e {INDEX} 000b 00020002"
    "0000 0008"
)
READ_PUBLIC = bytes.fromhex(f"8001 0000000e 00000169 {INDEX}")
PCR_EXTEND = 0x182
COMMAND = 0x800000


def succeeded(reply):
    return reply[6:10] == bytes(4)


def test_endorsement_key_is_certified_by_the_makers_authority(tmp_path):
    def tool(*words):
        environment = os.environ | {"TPM2TOOLS_TCTI": tpm.tcti}
        subprocess.run(words, env=environment, cwd=tmp_path, check=True, capture_output=True)

    with swtpm.Swtpm(tmp_path / ("long" * 40)) as tpm:
        assert succeeded(tpm.execute(STARTUP))
        tool("tpm2_nvread", hex(swtpm.EK_CERTIFICATE_INDEX), "-o", "ek.der")
        tool("tpm2_readpublic", "-c", hex(swtpm.EK_HANDLE), "-f", "tss", "-o", "ek.tss")
    certificate = x509.load_der_x509_certificate((tmp_path / "ek.der").read_bytes())
    root, issuer = (x509.load_pem_x509_certificate(p.read_bytes()) for p in swtpm.ca_certificates())
    certificate.verify_directly_issued_by(issuer)
    issuer.verify_directly_issued_by(root)
    modulus = certificate.public_key().public_numbers().n.to_bytes(256)
    assert (tmp_path / "ek.tss").read_bytes().endswith(modulus)


def test_tpm_moves_at_most_512_bytes_of_nv_in_a_command_and_says_so(tmp_path):
    def error(code, parameters):
        body = bytes.fromhex(
            f"{code:08x} 40000001 {INDEX} 00000009 400000090000000000 {parameters}"
        )
        return swtpm.code_of(tpm.execute(b"\x80\x02" + (len(body) + 6).to_bytes(4) + body))

    with swtpm.Swtpm(tmp_path) as tpm:
        assert succeeded(tpm.execute(STARTUP))
        assert succeeded(tpm.execute(DEFINE_INDEX[:-2] + (1024).to_bytes(2)))
        assert [error(0x137, f"{n:04x} {'00' * n} 0000") for n in (512, 513)] == [0, 0x1D5]
        assert [error(0x14E, f"{n:04x} 0000") for n in (512, 513)] == [0, 0x1C4]
        asked = tpm.execute(bytes.fromhex("8001 00000016 0000017a 00000006 0000012c 00000001"))
        assert int.from_bytes(asked[-4:]) == 512


@pytest.mark.guest
@pytest.mark.parametrize(("when", "interface"), [("before", "tis"), ("after", "crb")])
def test_tap_records_and_cuts_the_power_at_the_chosen_command(boot, when, interface):
    machine = boot(tpm_interface=interface)
    tap = machine.tpm_tap
    tap.cut_power(when, 1)
    machine.write(COMMAND, READ_PUBLIC)
    size = machine.ask("t", COMMAND, len(READ_PUBLIC))
    assert READ_PUBLIC + machine.read(COMMAND, size) in tap.transcript()

    machine.write(COMMAND, DEFINE_INDEX)
    machine.tell("t", COMMAND, len(DEFINE_INDEX))
    machine.wait_for_power_off(stage="the cut")
    assert tap.exchanges[-1].command == DEFINE_INDEX
    assert succeeded(tap.exchanges[-1].reply) == (when == "after")
    assert machine.read(COMMAND, len(DEFINE_INDEX)) == DEFINE_INDEX, "the guest got the reply"

    machine.power_on()
    machine.ready()
    assert succeeded(machine.tpm.execute(READ_PUBLIC)) == (when == "after")


@pytest.mark.guest
@pytest.mark.parametrize("interface", ["tis", "crb"])
def test_a_late_reply_does_not_make_the_firmware_switch_the_tpm_off(boot, monkeypatch, interface):
    def late_once(command):
        if delays and swtpm.code_of(command) == PCR_EXTEND:
            time.sleep(delays.pop())
        return execute(command)

    machine = boot(tpm_interface=interface)
    execute, delays = machine.tpm.execute, [2.2]  # A real chip may take 2 s.
    assert succeeded(execute(DEFINE_INDEX))
    machine.power_off()
    monkeypatch.setattr(machine.tpm_tap, "_bus", late_once)
    machine.power_on()
    machine.ready()
    assert not delays
    assert swtpm.code_of(execute(READ_PUBLIC)) == 0
