"""The addresses of a running guest's kernel functions, as the lines of /proc/kallsyms."""

from io import BytesIO
from pathlib import Path

from elftools.elf.elffile import ELFFile

from coldbench.analysis.volatility import kallsyms
from coldbench.emu.cache import Build, cached
from coldbench.emu.guest import Guest
from coldbench.emu.guest.kernel import load_order, module_name, read_module, stock_kernel
from coldbench.emu.guest.unpacked import unpacked_kernel
from coldbench.emu.trace.binary import functions

_PADDING = "__pfx_"
_ALL = f"grep ' [tT] ' /proc/kallsyms | grep -v ' {_PADDING}'"
_MODULES = "cd /sys/module && grep . */sections/.text /dev/null"


def kernel_functions(guest: Guest) -> str:
    """The table takes long to cross a serial port, so of the usual kernel the host makes it."""
    stage = "finding the kernel's functions"
    if guest.image.config.kernel != unpacked_kernel() / "bzImage":
        return guest.run(_ALL, stage=stage).output
    lines = guest.run(_MODULES, stage=stage).output.split()
    bases = {line.partition("/")[0]: int(line.rpartition(":")[2], 16) for line in lines}
    files = {module_name(m.path): read_module(m.path) for m in guest.image.spec.extra_modules}
    files |= load_order(stock_kernel().kernel, sorted(bases.keys() - files.keys()))
    modules = (_module(name, base, files[name]) for name, base in bases.items())
    return _built_in().read_text() + "".join(modules)


def _built_in() -> Path:
    vmlinux = unpacked_kernel() / "vmlinux"

    def recipe(build: Build) -> None:
        with vmlinux.open("rb") as stream:
            sections = {each.name: each for each in ELFFile(stream).iter_sections()}
            start, size = sections[".text"]["sh_addr"], sections[".text"]["sh_size"]
            table = kallsyms.read_kallsyms(sections[".rodata"].data(), start)
        code = ((at, name) for name, at in table.items() if 0 <= at - start < size)
        lines = (f"{at:x} t {name}\n" for at, name in code if not name.startswith(_PADDING))
        (build.out / "kallsyms").write_text("".join(lines))

    inputs: list[Path | str] = [Path(__file__), Path(kallsyms.__file__), stock_kernel().version]
    return cached("kernel-functions", inputs, recipe) / "kallsyms"


def _module(name: str, base: int, file: bytes) -> str:
    code = functions(ELFFile(BytesIO(file)), section=".text")
    return "".join(f"{base + each.start:x} t {each.name} [{name}]\n" for each in code)
