"""All three encoders, on any machine, against what Capstone decodes."""

import re

import pytest
from disassembly import Listing

ISAS = ("avx2", "avx512", "neon")
LETTERS = {"8": "b", "16": "w", "32": "d", "64": "q"}
SHAPES = {"8": "16b", "16": "8h", "32": "4s", "64": "2d"}
FLOATS = ("float32", "float64")
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = tuple(f"u{name}" for name in SIGNED)
INTEGERS = SIGNED + UNSIGNED
SHORT = SIGNED[:3] + UNSIGNED[:3]


@pytest.fixture(scope="module")
def emit(run_harness):
    """Takes programs, each a list of "operation type slot arguments"; None if one is too large."""

    def run(isa, programs, streaming=False):
        text = "\n".join(f"{streaming:d} {len(lines)} {' '.join(lines)}" for lines in programs)
        output = run_harness("emitter", "print", isa, input=text).splitlines()
        assert len(output) == len(programs)
        return [Listing(isa, line) if line else None for line in output]

    return run


def alone(operation, result, *arguments):
    """Loads the arguments from streams a, b and c, and stores the result in z."""
    count = len(arguments)
    loads = [f"load {name} {2 + index}" for index, name in enumerate(arguments)]
    applied = f"{operation} {result} 0 {' '.join(map(str, range(count)))}"
    return [*loads, applied, f"store {result} 27 {count}"]


def assert_stores(listing, formula):
    """Each unrolled copy stores the formula of its own vectors of a, b and c."""
    stores = listing.main_loop_stores()
    assert stores == {
        f"z{copy}": re.sub(r"\b[abc]\b", rf"\g<0>{copy}", formula) for copy in range(len(stores))
    }
    assert len(stores) > 1


def filled(formula, isa, name):
    bits = re.search(r"\d+", name)[0]
    return formula.format(
        p="ps" if bits == "32" else "pd",
        w=LETTERS[bits],
        s="u" if name[0] == "u" else "s",
        v={"avx2": "ymm", "avx512": "zmm", "neon": SHAPES[bits]}[isa],
    )


# (operation, types, on x86-64, on Arm); None where that takes several.
SINGLE_INSTRUCTIONS = [
    ("add", FLOATS, "vadd{p}.{v}(a, b)", "fadd.{v}(a, b)"),
    ("subtract", FLOATS, "vsub{p}.{v}(a, b)", "fsub.{v}(a, b)"),
    ("multiply", FLOATS, "vmul{p}.{v}(a, b)", "fmul.{v}(a, b)"),
    ("divide", FLOATS, "vdiv{p}.{v}(a, b)", "fdiv.{v}(a, b)"),
    ("sqrt", FLOATS, "vsqrt{p}.{v}(a)", "fsqrt.{v}(a)"),
    ("fma", FLOATS, "vfmadd231{p}.{v}(c, a, b)", "fmla.{v}(c, b, a)"),
    ("floor", FLOATS, "vround{p}.{v}(a, 9)", "frintm.{v}(a)"),
    ("ceil", FLOATS, "vround{p}.{v}(a, 0xa)", "frintp.{v}(a)"),
    ("trunc", FLOATS, "vround{p}.{v}(a, 0xb)", "frintz.{v}(a)"),
    ("rint", FLOATS, "vround{p}.{v}(a, 0xc)", "frinti.{v}(a)"),
    ("negative", ["float64"], "vxorpd.{v}(0x8000000000000000, a)", "fneg.2d(a)"),
    ("absolute", ["float32"], "vandps.{v}(0x7fffffff7fffffff, a)", "fabs.4s(a)"),
    ("add", INTEGERS, "vpadd{w}.{v}(a, b)", "add.{v}(a, b)"),
    ("subtract", INTEGERS, "vpsub{w}.{v}(a, b)", "sub.{v}(a, b)"),
    ("multiply", ["int16", "uint32"], "vpmull{w}.{v}(a, b)", "mul.{v}(a, b)"),
    ("negative", INTEGERS, "vpsub{w}.{v}(0x0, a)", "neg.{v}(a)"),
    ("absolute", SIGNED[:3], "vpabs{w}.{v}(a)", "abs.{v}(a)"),
    ("minimum", SHORT, "vpmin{s}{w}.{v}(a, b)", "{s}min.{v}(a, b)"),
    ("maximum", SHORT, "vpmax{s}{w}.{v}(a, b)", "{s}max.{v}(a, b)"),
    ("bitwise_and", INTEGERS, "vpand.{v}(a, b)", "and.16b(a, b)"),
    ("bitwise_or", INTEGERS, "vpor.{v}(a, b)", "orr.16b(a, b)"),
    ("bitwise_xor", INTEGERS, "vpxor.{v}(a, b)", "eor.16b(a, b)"),
    ("left_shift", ["int32", "uint64"], "vpsllv{w}.{v}(a, b)", None),
    ("right_shift", UNSIGNED[2:], "vpsrlv{w}.{v}(a, b)", None),
    ("right_shift", ["int32"], "vpsravd.{v}(a, b)", None),
]
ONLY_AVX512 = [
    ("multiply", ["int64"], "vpmullq.zmm(a, b)"),
    ("absolute", ["int64"], "vpabsq.zmm(a)"),
    ("minimum", ["int64", "uint64"], "vpmin{s}q.zmm(a, b)"),
    ("maximum", ["int64", "uint64"], "vpmax{s}q.zmm(a, b)"),
    ("left_shift", ["int16"], "vpsllvw.zmm(a, b)"),
    ("right_shift", ["uint16"], "vpsrlvw.zmm(a, b)"),
    ("right_shift", ["int16", "int64"], "vpsrav{w}.zmm(a, b)"),
]


def under_evex(formula):
    return re.sub(r"(vpand|vpor|vpxor)\.", r"\1d.", formula).replace("vround", "vrndscale")


@pytest.mark.parametrize("isa", ISAS)
def test_operations_decode_as_their_instructions_on_the_right_operands(emit, isa):
    rows = [(*row[:2], row[3] if isa == "neon" else row[2]) for row in SINGLE_INSTRUCTIONS]
    if isa == "avx512":
        rows = [(*row[:2], under_evex(row[2])) for row in rows] + ONLY_AVX512
    cases = [
        (operation, name, filled(formula, isa, name))
        for operation, names, formula in rows
        for name in names
        if formula
    ]
    programs = [
        alone(operation, name, *[name] * len(re.findall(r"\b[abc]\b", formula)))
        for operation, name, formula in cases
    ]
    for listing, (*_, formula) in zip(emit(isa, programs), cases):
        assert_stores(listing, formula)


# (to, from, on x86-64, on Arm)
CASTS = [
    ("float64", "float32", "vcvtps2pd.{v}(a)", "fcvtl.2d(a)"),
    ("float32", "float64", "vcvtpd2ps.{v}(a)", "fcvtn.2s(a)"),
    ("float32", "float16", "vcvtph2ps.{v}(a)", "fcvtl.4s(a)"),
    ("float16", "float32", "vcvtps2ph.{v}(a, 0)", "fcvtn.4h(a)"),
    ("float32", "int32", "vcvtdq2ps.{v}(a)", "scvtf.4s(a)"),
    ("float64", "int32", "vcvtdq2pd.{v}(a)", "scvtf.2d(sshll.2d(a, 0))"),
    ("int32", "float32", "vcvttps2dq.{v}(a)", "fcvtzs.4s(a)"),
    ("int32", "float64", "vcvttpd2dq.{v}(a)", "sqxtn.2s(fcvtzs.2d(a))"),
    ("int16", "int8", "vpmovsxbw.{v}(a)", "sshll.8h(a, 0)"),
    ("int32", "uint16", "vpmovzxwd.{v}(a)", "ushll.4s(a, 0)"),
    ("int64", "int16", "vpmovsxwq.{v}(a)", "sshll.2d(sshll.4s(a, 0), 0)"),
    (
        "float32",
        "uint8",
        "vcvtdq2ps.{v}(vpmovzxbd.{v}(a))",
        "ucvtf.4s(ushll.4s(ushll.8h(a, 0), 0))",
    ),
]
AVX512_CASTS = [
    ("float32", "uint32", "vcvtudq2ps.zmm(a)"),
    ("float64", "uint32", "vcvtudq2pd.zmm(a)"),
    ("float32", "int64", "vcvtqq2ps.zmm(a)"),
    ("float64", "int64", "vcvtqq2pd.zmm(a)"),
    ("float32", "uint64", "vcvtuqq2ps.zmm(a)"),
    ("float64", "uint64", "vcvtuqq2pd.zmm(a)"),
    ("int64", "float32", "vcvttps2qq.zmm(a)"),
    ("int64", "float64", "vcvttpd2qq.zmm(a)"),
    *[
        (to, wide, f"vpmov{LETTERS[wide[3:]]}{LETTERS[to[3:]]}.zmm(a)")
        for index, wide in enumerate(SIGNED)
        for to in SIGNED[:index]
    ],
]


@pytest.mark.parametrize("isa", ISAS)
def test_casts_decode_as_their_instructions(emit, isa):
    cases = [(*row[:2], row[3] if isa == "neon" else row[2]) for row in CASTS]
    cases += AVX512_CASTS if isa == "avx512" else []
    listings = emit(isa, [alone("cast", to, source) for to, source, _ in cases])
    for listing, (to, _, formula) in zip(listings, cases):
        assert_stores(listing, filled(formula, isa, to))


@pytest.mark.parametrize(
    ("isa", "name", "formula"),
    [
        ("avx2", "float64", "vblendvpd.ymm(c, a, vcmpltpd.ymm(a, b))"),
        ("avx2", "int16", "vpblendvb.ymm(c, a, vpcmpgtw.ymm(b, a))"),
        ("avx512", "float32", "vpblendmd.zmm(vcmpltps.zmm(a, b), c, a)"),
        ("avx512", "uint8", "vpblendmb.zmm(vpcmpltub.zmm(a, b), c, a)"),
        ("avx512", "int64", "vpblendmq.zmm(vpcmpltq.zmm(a, b), c, a)"),
        ("neon", "float64", "bsl.16b(fcmgt.2d(b, a), a, c)"),
        ("neon", "uint16", "bsl.16b(cmhi.8h(b, a), a, c)"),
    ],
)
def test_a_comparison_feeds_a_blend(emit, isa, name, formula):
    loads = [f"load {name} {slot}" for slot in (2, 3, 4)]
    program = [*loads, "less bool 0 0 1", f"select {name} 0 3 0 2", f"store {name} 27 4"]
    assert_stores(*emit(isa, [program]), formula)


def horner(degree):
    program = ["load float64 2", "scalar float64 0"]
    for power in range(1, degree + 1):
        last = len(program) - 1
        program += [f"multiply float64 0 {last} 0", f"scalar float64 {8 * power}"]
        program += [f"add float64 0 {last + 1} {last + 2}"]
    return [*program, f"store float64 27 {len(program) - 1}"]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("degree", [8, 50])
def test_scalars_reach_their_users_whether_or_not_they_fit_in_registers(emit, isa, degree):
    multiply, add = ("fmul.{v}", "fadd.{v}") if isa == "neon" else ("vmulpd.{v}", "vaddpd.{v}")
    formula = "s0"
    for power in range(1, degree + 1):
        formula = f"{add}({multiply}({formula}, a), s{power})"
    assert_stores(*emit(isa, [horner(degree)]), filled(formula, isa, "float64"))


@pytest.mark.parametrize("isa", ISAS)
def test_distant_slots_and_scalars_are_reached(emit, isa):
    program = ["load int64 5002", "scalar int64 80008", "subtract int64 0 0 1", "store int64 27 2"]
    subtract = filled("sub.{v}" if isa == "neon" else "vpsubq.{v}", isa, "int64")
    (listing,) = emit(isa, [program])
    assert listing.main_loop_stores()["z1"] == f"{subtract}({chr(ord('a') + 5000)}1, s10001)"


def all_alive(count):
    """Squares that are all made before any is added."""
    program = []
    for index in range(count):
        program += [f"load float32 {2 + index}", f"multiply float32 0 {2 * index} {2 * index}"]
    for index in range(count - 1):
        program += [f"add float32 0 {len(program) - 1} {2 * index + 1}"]
    return [*program, f"store float32 99 {len(program) - 1}"]


@pytest.mark.parametrize(("isa", "registers"), [("avx2", 16), ("avx512", 32), ("neon", 32)])
def test_a_program_is_too_large_only_when_its_values_outnumber_the_registers(emit, isa, registers):
    fitting, too_large = emit(isa, [all_alive(registers), all_alive(registers + 1)])
    squares = [row for row in fitting.instructions if row.mnemonic in ("vmulps", "fmul")]
    assert len({re.search(r"\d+", row.operands[0])[0] for row in squares}) == registers
    assert too_large is None


def test_the_avx512_tail_is_masked(emit):
    (listing,) = emit("avx512", [alone("add", "int16", "int16", "int16")])
    tail = listing.instructions[listing.mnemonics.index("kmovq") :][:5]
    assert [f"{row.mnemonic} {', '.join(row.operands)}" for row in tail] == [
        "kmovq k7, rax",
        "vmovdqu16 zmm0 {k7} {z}, zmmword ptr [rdx]",
        "vmovdqu16 zmm1 {k7} {z}, zmmword ptr [rcx]",
        "vpaddw zmm0, zmm0, zmm1",
        "vmovdqu16 zmmword ptr [r8] {k7}, zmm0",
    ]


@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_stores_stream_only_when_asked_and_leave_the_fence_to_the_driver(emit, isa):
    program = alone("sqrt", "float64", "float64")
    (streamed,) = emit(isa, [program], streaming=True)
    assert_stores(streamed, filled("vsqrtpd.{v}(a)", isa, "float64"))
    order = [name for name in streamed.mnemonics if name in ("test", "vmovntps", "sfence")]
    assert list(dict.fromkeys(order)) == ["test", "vmovntps"]
    assert not {"vmovntps", "sfence"} & set(emit(isa, [program])[0].mnemonics)


def assert_keeps_x86_convention(listing):
    def named_by(*mnemonics):
        return [row.operands[0] for row in listing.instructions if row.mnemonic in mnemonics]

    pushed = [name for name in named_by("push") if name != "rbp"]
    written = {re.sub(r"^e|(?<=\d)d$", "", name).lstrip("r") for name in named_by("mov", "lea")}
    assert {f"r{name}" for name in written & {"bx", "12", "13", "14", "15"}} <= set(pushed)
    assert named_by("pop") == pushed[::-1] * listing.mnemonics.count("ret")
    assert ("bp" in written) == ("rbp" in named_by("push")) == ("leave" in listing.mnemonics)
    assert listing.mnemonics[-2:] == ["vzeroupper", "ret"]
    evex = any(listing.bytes[row.address] == 0x62 for row in listing.instructions)
    assert evex == (listing.isa == "avx512")


def assert_keeps_arm_convention(listing):
    results = " ".join(row.operands[0] for row in listing.instructions if row.mnemonic != "stp")
    assert not re.search(r"\b[xw](1[89]|2\d|30)\b", results)
    saved = [row.operands for row in listing.instructions if row.mnemonic == "stp"]
    restored = [row.operands for row in listing.instructions if row.mnemonic == "ldp"]
    assert restored == saved * listing.mnemonics.count("ret")
    used = {f"d{number}" for number in re.findall(r"\b[vqdshb](8|9|1[0-5])\b", results)}
    assert used <= {name for pair in saved for name in pair}
    assert listing.mnemonics[-1] == "ret"


@pytest.mark.parametrize("isa", ISAS)
def test_random_programs_decode_whole_and_keep_the_calling_convention(run_harness, isa):
    lines = [line for line in run_harness("emitter", "dump", isa, 0, 150).splitlines() if line]
    assert len(lines) > 140
    for line in lines:
        listing = Listing(isa, line)
        starts = {row.address for row in listing.instructions}
        assert {row.target for row in listing.instructions} <= {None, *starts}
        (assert_keeps_arm_convention if isa == "neon" else assert_keeps_x86_convention)(listing)


@pytest.mark.parametrize("isa", ISAS)
def test_a_tile_reads_each_column_once_for_all_the_vectors_of_a_row(emit, isa):
    program = ["load float64 3"]
    for column in range(4):
        at, slot = len(program), 4 + column
        program += [f"column float64 {column}", f"multiply float64 0 0 {at}"]
        program += [f"accumulator float64 {slot} {at + 1}", f"add float64 0 {at + 2} {at + 1}"]
        program += [f"store float64 {slot} {at + 3}"]
    (listing,) = emit(isa, [program])
    end = next(row for row in listing.instructions if row.target and row.target < row.address)
    loop = [row.mnemonic for row in listing.instructions if end.target <= row.address < end.address]
    broadcast, add = ("ld1r", "fadd") if isa == "neon" else ("vpbroadcastq", "vaddpd")
    assert loop.count(broadcast) == 4
    assert loop.count(add) == (8 if isa == "avx2" else 16)


@pytest.mark.parametrize(
    ("isa", "name", "loads"),
    [
        ("avx2", "uint8", "vpbroadcastb vpinsrb vpinsrb vpinsrb"),
        ("avx2", "float64", "vmovq vmovhps vmovq vmovhps vinserti128"),
        ("avx512", "uint8", "vpbroadcastb" + " vpinsrb" * 7),
        ("avx512", "int16", "vpbroadcastw" + " vpinsrw" * 7),
        ("avx512", "float32", ("vmovd" + " vinsertps" * 3 + " ") * 2 + "vinserti32x4"),
        ("neon", "float32", "ld1r ld1"),
    ],
)
def test_hopeful_code_compares_each_index_before_it_reads(run_harness, isa, name, loads):
    text = f"0 4 load int64 2 scalar bool 0 lookup {name} 3 0 1 store {name} 4 2"
    listing = Listing(isa, run_harness("emitter", "print", isa, "hopeful", input=text))
    branch = "b.hs" if isa == "neon" else "jae"
    names = listing.mnemonics
    guarded = [names[at + 2] for at, each in enumerate(names) if each == branch]
    lanes = [each for each in loads.split() if not each.startswith("vinserti")]
    assert guarded[: len(lanes)] == lanes
    assert set(loads.split()) <= set(names)
