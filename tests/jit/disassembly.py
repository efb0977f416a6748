"""Reads emitted code back with Capstone, as formulas in the streams that it loads."""

import re
from dataclasses import dataclass

import capstone

X86 = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
ARM = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xmmword": 16, "ymmword": 32, "zmmword": 64}
SIZES |= {"b": 1, "h": 2, "s": 4, "d": 8, "q": 16}
READS_RESULT = ("vfmadd", "vpermt2", "fmla", "bsl")
FIRST_STREAM = 2


@dataclass
class Instruction:
    address: int
    size: int
    mnemonic: str
    operands: list[str]

    @property
    def target(self):
        """Where it branches to, or None."""
        if self.mnemonic.startswith(("j", "b.")):
            return int(self.operands[0].lstrip("#"), 0)
        return None


class Listing:
    """One line of the harness's output, decoded."""

    def __init__(self, isa, line):
        entry, digits = line.split()
        self.isa, self.bytes = isa, bytes.fromhex(digits)
        decoder = ARM if isa == "neon" else X86
        self.instructions = [
            Instruction(address, size, mnemonic, re.split(r", (?![^\[]*\])", operands))
            for address, size, mnemonic, operands in decoder.disasm_lite(
                self.bytes[int(entry) :], int(entry)
            )
        ]
        last = self.instructions[-1]
        assert last.address + last.size == len(self.bytes), f"cannot decode what follows {last}"

    @property
    def mnemonics(self):
        return [instruction.mnemonic for instruction in self.instructions]

    def main_loop_stores(self):
        """What the first turn of the first loop stores, by place: {"c0": "vaddpd.ymm(a0, b0)"}.

        Streams are lettered from the first free slot, and numbered in units of the access's size.
        The scalars are s0, s1 and so on, and a constant is its first eight bytes.
        """
        machine = (ArmMachine if self.isa == "neon" else X86Machine)(self.bytes)
        for instruction in self.instructions:
            if instruction.target is not None and instruction.target < instruction.address:
                return machine.stores
            machine.run(instruction)
        raise AssertionError("no loop")


class Machine:
    """Holds formulas in vector registers, and (slot, offset) in general ones."""

    def __init__(self, code, slots):
        self.code, self.vectors, self.stores = code, {}, {}
        self.generals = {slots: ("slots", 0)}

    def load_slot(self, result, base, offset):
        table, start = self.generals[base]
        assert table == "slots"
        self.generals[result] = ((start + offset) // 8, 0)

    def place(self, base, offset, size):
        slot, start = self.generals[base]
        offset += start
        if slot == "code":
            return hex(int.from_bytes(self.code[offset : offset + 8], "little"))
        assert offset % size == 0
        return f"{'s' if slot == 0 else chr(ord('a') + slot - FIRST_STREAM)}{offset // size}"

    def compute(self, mnemonic, shape, result, arguments):
        if mnemonic.startswith(READS_RESULT):
            arguments = [self.vectors[result], *arguments]
        self.vectors[result] = f"{mnemonic}.{shape}({', '.join(arguments)})"


class X86Machine(Machine):
    MEMORY = re.compile(r"(\w+) ptr \[(\w+)(?: ([+-] \w+))?\]")

    def __init__(self, code):
        super().__init__(code, "rdi")

    def address(self, operand):
        size, base, offset = self.MEMORY.fullmatch(operand).groups("0")
        return base, int(offset.replace(" ", ""), 0), SIZES[size]

    def read(self, operand):
        if "[" in operand:
            return self.place(*self.address(operand))
        return operand if operand[0].isdigit() else self.vectors[operand.lstrip("xyz")]

    def run(self, instruction):
        mnemonic, (result, *sources) = instruction.mnemonic, instruction.operands
        self.generals["rip"] = ("code", instruction.address + instruction.size)
        if mnemonic == "mov" and "[rdi" in sources[0]:
            self.load_slot(result, *self.address(sources[0])[:2])
        elif mnemonic[0] in "vk" and "[" in result:
            self.stores[self.read(result)] = self.read(sources[0])
        elif mnemonic.startswith(("vmov", "vpbroadcast")):
            self.vectors[result.lstrip("xyz")] = self.read(sources[0])
        elif mnemonic[0] in "vk":
            result, *mask = re.findall(r"\w+", result)
            widest = max(re.findall(r"\b[xyz]mm", " ".join([result, *sources])) or ["k"])
            self.compute(mnemonic, widest, result.lstrip("xyz"), [*map(self.read, mask + sources)])


class ArmMachine(Machine):
    def __init__(self, code):
        super().__init__(code, "x0")

    @staticmethod
    def address(operand):
        base, offset = re.fullmatch(r"\[(\w+)(?:, #(\w+))?\]", operand).groups("0")
        return base, int(offset, 0)

    def read(self, operand):
        return operand[1:] if operand[0] == "#" else self.vectors[operand[1:].split(".")[0]]

    def run(self, instruction):
        mnemonic, (result, *sources) = instruction.mnemonic, instruction.operands
        if mnemonic == "adr":
            self.generals[result] = ("code", int(sources[0][1:], 0))
        elif mnemonic == "add" and result[0] == "x":
            slot, offset = self.generals[sources[0]]
            shift = 12 if sources[2:] == ["lsl #12"] else 0
            self.generals[result] = (slot, offset + (int(sources[1][1:], 0) << shift))
        elif mnemonic == "ldr" and result[0] == "x":
            self.load_slot(result, *self.address(sources[0]))
        elif mnemonic == "ldr":
            self.vectors[result[1:]] = self.place(*self.address(sources[0]), SIZES[result[0]])
        elif mnemonic == "ld1r":
            number, size = re.search(r"v(\d+)\.\d+(\w)", result).groups()
            self.vectors[number] = self.place(*self.address(sources[0]), SIZES[size])
        elif mnemonic == "str":
            self.stores[self.place(*self.address(sources[0]), SIZES[result[0]])] = self.read(result)
        elif result[0] == "v":
            number, shape = result[1:].split(".")
            if mnemonic == "mov":
                self.vectors[number] = self.read(sources[0])
            else:
                self.compute(mnemonic, shape, number, [*map(self.read, sources)])
