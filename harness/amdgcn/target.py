"""The supported GPUs and their feature flags."""

from dataclasses import dataclass, replace

from harness.errors import InputError

TRIPLE = "amdgcn-amd-amdhsa"
_WAVE64 = "-wave64"


@dataclass(frozen=True)
class Target:
    """The feature flags are named after LLVM's subtarget features, where LLVM has one."""

    name: str
    elf_mach: int  # EF_AMDGPU_MACH, the low byte of a code object's e_flags.
    wave_size: int
    generation: int  # The ISA's major version. It selects the encodings; test a feature flag for anything else.
    compute_units: int  # In the largest GPU or die that has this processor.
    lds_bytes: int = 65536
    scratch_granule_bytes: int = 1024  # The allocation unit of a wave's scratch memory.
    shader_cycles_bits: int = 0  # The width of the SHADER_CYCLES counter; 64 is a LO and a HI register.
    max_permute_width: int = 64
    architected_flat_scratch: bool = False  # Hardware initialises FLAT_SCRATCH, and the stack uses scratch_*.
    packed_workitem_ids: bool = True  # v0 contains all three work-item ids, in 10-bit fields.
    aligned_vgprs: bool = False  # A VGPR tuple must start at an even register.
    flushes_atomic_adds: bool = False  # A global atomic f32 add flushes denormals.
    fnuz_floats: bool = False  # The 8-bit float formats are FNUZ (no infinity, no -0) rather than OCP.
    has_agprs: bool = False  # Accumulation VGPRs, and accum_offset in the kernel descriptor.
    supports_sramecc_and_xnack: bool = False  # The target id has these two settings.
    has_dpp_row_share: bool = False  # Otherwise the same DPP controls are row_newbcast.
    has_vscnt: bool = False  # Vector stores have a separate wait counter from vector loads.
    has_null_sgpr: bool = False
    prints_zero_smem_offset: bool = True  # In llvm-objdump's syntax.
    has_no_sdst_cmpx: bool = False  # v_cmpx_* writes only EXEC.
    has_buffer_oob_select: bool = False  # A buffer resource selects its range check.
    preserves_high_16_bits: bool = False  # Every 16-bit VALU result preserves the other half of its VGPR.
    has_true16: bool = False  # Operands, accumulators included, can select either half of a VGPR.
    has_gfx11_insts: bool = False  # gfx11's mnemonics (ds_cmpstore), s_waitcnt fields and message ids.
    has_dealloc_vgprs_message: bool = False
    has_gfx12_insts: bool = False  # gfx12's mnemonics and cache policy.
    has_extended_wait_counts: bool = False  # loadcnt, storecnt, dscnt and kmcnt replace vmcnt, vscnt and lgkmcnt.
    has_architected_sgprs: bool = False  # Workgroup ids and the wave id are in TTMP registers.
    has_dx10_clamp_and_ieee_mode: bool = True  # Otherwise clamp always maps NaN to 0, and min and max quiet a NaN.

    @property
    def processor(self) -> str:
        """LLVM's name for the CPU."""
        return self.name.removesuffix(_WAVE64)

    @property
    def features(self) -> str:
        """The `-mattr` value that LLVM needs in addition to the CPU."""
        return "+wavefrontsize64" if self.name.endswith(_WAVE64) else ""

    @property
    def llc_flags(self) -> list[str]:
        return [
            f"-mtriple={TRIPLE}",
            f"-mcpu={self.processor}",
            *([f"-mattr={self.features}"] if self.features else []),
        ]

    @property
    def attributes(self) -> str:
        """The IR function attributes that select this target."""
        return f'"target-cpu"="{self.processor}"' + (f' "target-features"="{self.features}"' if self.features else "")

    @property
    def max_resident_waves(self) -> int:
        """A compute unit has 32 wave slots: four SIMDs of 8 on gfx9, and two of 16 on later generations."""
        return 32 * self.compute_units

    @property
    def permute_width(self) -> int:
        """The number of lanes that `ds_bpermute_b32` can address."""
        return min(self.max_permute_width, self.wave_size)


_GFX90A = Target(
    "gfx90a",
    elf_mach=0x3F,
    wave_size=64,
    generation=9,
    compute_units=110,
    aligned_vgprs=True,
    flushes_atomic_adds=True,
    has_agprs=True,
    supports_sramecc_and_xnack=True,
)
_GFX942 = replace(
    _GFX90A,
    name="gfx942",
    elf_mach=0x4C,
    compute_units=304,
    architected_flat_scratch=True,
    flushes_atomic_adds=False,
    fnuz_floats=True,
)
_GFX950 = replace(_GFX942, name="gfx950", elf_mach=0x4F, lds_bytes=163840, compute_units=256, fnuz_floats=False)
_GFX1100 = Target(
    "gfx1100",
    elf_mach=0x41,
    wave_size=32,
    generation=11,
    compute_units=96,
    scratch_granule_bytes=256,
    shader_cycles_bits=20,
    max_permute_width=32,
    architected_flat_scratch=True,
    has_dpp_row_share=True,
    has_vscnt=True,
    has_null_sgpr=True,
    prints_zero_smem_offset=False,
    has_no_sdst_cmpx=True,
    has_buffer_oob_select=True,
    preserves_high_16_bits=True,
    has_true16=True,
    has_gfx11_insts=True,
    has_dealloc_vgprs_message=True,
)
_GFX1201 = replace(
    _GFX1100,
    name="gfx1201",
    elf_mach=0x4E,
    generation=12,
    compute_units=64,
    shader_cycles_bits=64,
    max_permute_width=64,
    prints_zero_smem_offset=True,
    has_gfx12_insts=True,
    has_extended_wait_counts=True,
    has_architected_sgprs=True,
    has_dx10_clamp_and_ieee_mode=False,
)

TARGETS: dict[str, Target] = {target.name: target for target in (_GFX90A, _GFX942, _GFX950)}
for _wave32 in (_GFX1100, _GFX1201):
    TARGETS[_wave32.name] = _wave32
    TARGETS[_wave32.name + _WAVE64] = replace(_wave32, name=_wave32.name + _WAVE64, wave_size=64)


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"unknown target '{name}'; the known targets are: {', '.join(TARGETS)}")
    return TARGETS[name]
