"""Made-up runs for the tests of results and reports."""

import itertools

from typer.testing import CliRunner

from cudamatrix.cli import app
from cudamatrix.model.results import Result, Results, Run

ROOTS = {
    "package": "/usr/local/cuda-{}",
    "runfile": "/usr/local/cuda-{}",
    "conda": "/opt/conda",
    "wheel": "/opt/venv",
}
TOOLKITS = (
    "package-12.8",
    "package-13.0",
    "runfile-12.8",
    "runfile-13.0",
    "conda-12.8",
    "wheel-12.8",
    "wheel-13.0",
)
CMAKES = ("3.23.3", "3.31.6", "4.0.0")
HINTS = ("none", "path", "cuda-home", "library-path")
PLAIN = "library-path cuda-home-lib64 cuda-home nvcc-on-path default-root pkg-config python-prefix robust"
WITH_CMAKE = "cmake-misnamed cmake-vars cmake-target cmake-retry cmake-language"


def cell(name="mylib/debian-12/runfile-12.8/-/none", outcome="pass", **fields):
    """A failure or an error is unexpected, unless `as_expected` says otherwise."""
    parts = name.split("/")
    axes = dict(zip(("build", "platform", "toolkit", "cmake", "hints"), parts[:5], strict=True))
    axes["axes"] = dict(part.split("=") for part in parts[5:])
    usual = {"as_expected": outcome in ("pass", "skip")}
    if outcome == "fail":
        usual |= {"stage": "link", "cause": "lib-dir-not-searched"}
    return Result.model_validate({"id": name, "outcome": outcome} | axes | usual | fields)


def run_of(*cells, **run):
    return Results(run=Run(**run), cells=list(cells))


def copy_at(realpath, toolkit="runfile-12.8", via="flag"):
    return {"path": realpath, "realpath": realpath, "toolkit": toolkit, "via": via}


def found_in(toolkit):
    kind, version = toolkit.split("-")
    names = ("bin/nvcc", "include/cuda.h", "include/cuda_runtime.h", "lib/libcudart_static.a")
    root = ROOTS[kind].format(version)
    return {name.split("/")[1]: copy_at(f"{root}/{name}", toolkit) for name in names}


def _fault(build, toolkit, cmake, hints):
    kind = toolkit.split("-")[0]
    if build == "cmake-misnamed":
        return "configure", "cmake-variable-misnamed"
    if cmake != "-" and kind == "wheel":
        return "configure", "unversioned-library-missing"
    if build in ("cmake-vars", "cmake-target") and kind == "runfile":
        hidden = cmake == "4.0.0" or (cmake == "3.31.6" and hints == "path")
        return None if hidden else ("configure", "cupti-in-extras")
    if build in ("library-path", "cuda-home-lib64", "cuda-home") and hints in ("none", "path"):
        return "configure", "toolkit-not-located"
    if build == "library-path" and hints == "cuda-home" and kind != "conda":
        return "link", "lib-dir-not-searched"
    return ("configure", "pkg-config-missing") if build == "pkg-config" and kind != "package" else None


def reference_run(platforms=("debian-12",), **run):
    """The shape of the default matrix: 644 cells on each platform, every failure expected."""
    builds = [(name, "-") for name in PLAIN.split()] + list(itertools.product(WITH_CMAKE.split(), CMAKES))
    cells = []
    for (build, cmake), platform, toolkit, hints in itertools.product(builds, platforms, TOOLKITS, HINTS):
        name = f"{build}/{platform}/{toolkit}/{cmake}/{hints}"
        fields = {
            "resolved": {"toolkit": toolkit.split("-")[1] + ".1", "cmake": None if cmake == "-" else cmake},
            "fidelity": "assembled" if toolkit.startswith(("package", "runfile")) else "vendor",
            "as_expected": True,
            "seconds": 1.5,
            "log": f"logs/{name.replace('/', '_')}.log",
        }
        if fault := _fault(build, toolkit, cmake, hints):
            excerpt = "/usr/bin/ld: cannot find -lcudart_static: No such file or directory"
            cells.append(cell(name, "fail", stage=fault[0], cause=fault[1], excerpt=excerpt, **fields))
        else:
            cells.append(cell(name, found=found_in(toolkit), **fields))
    return run_of(*cells, **run)


def extension_run():
    """Nine axes. PyTorch 2.8.0 fails on CUDA 13, and the build falls back to the CPU without a GPU."""
    further = {
        "device": ("-", "sm_86"),
        "python": ("3.10", "3.13"),
        "status": ("debug", "release"),
        "torch": ("matching", "2.8.0"),
    }
    cells = []
    for toolkit, cmake, hints, *values in itertools.product(
        TOOLKITS[:5], CMAKES[1:], HINTS[:2], *further.values()
    ):
        axes = dict(zip(further, values, strict=True))
        name = "/".join([f"ext/debian-12/{toolkit}/{cmake}/{hints}", *map("=".join, axes.items())])
        is_13 = toolkit.endswith("13.0")
        torch = "2.9.1" if is_13 and axes["torch"] == "matching" else "2.8.0"
        resolved = {"toolkit": toolkit[-4:], "cmake": cmake, "python": f"{axes['python']}.9", "torch": torch}
        fields = {"resolved": resolved, "simulated": "sm_86", "compiles": {"hits": 3, "misses": 1}}
        if axes["device"] == "-":
            cells.append(cell(name, resolved=resolved, warnings=["cuda-not-used"]))
        elif is_13 and torch == "2.8.0":
            cells.append(cell(name, "fail", cause="torch-cuda-mismatch", as_expected=True, **fields))
        else:
            cells.append(cell(name, found=found_in(toolkit), **fields))
    return run_of(*cells)


def wheel_run():
    """A wheel that is built once, imports on one install and fails to on another."""
    binary = {
        "path": "dist/a.whl/a/_c.so",
        "needed": ["libcudart.so.12"],
        "runpath": ["/usr/local/cuda/lib64"],
        "architectures": ["sm_80", "compute_80"],
        "glibc": "2.34",
        "torch_abi": "stable",
    }
    built = {"found": found_in("package-12.8"), "binaries": [binary], "resolved": {"toolkit": "12.8.1"}}
    loaded = {"libcudart.so.12": copy_at("/opt/conda/lib/libcudart.so.12.4.127", "conda-12.4", "ldconfig")}
    failure = {"stage": "check", "missing": "cudart", "not_loaded": {"libcudart.so.12": ["/lib", "/usr/lib"]}}
    return run_of(
        cell("wheel/p/package-12.8/-/none", warnings=["runpath-into-toolkit"], loaded=loaded, **built),
        cell("use/p/conda-12.4/-/none", loaded=loaded, notes=["The component cusparse was added."]),
        cell("use/p/none/-/none", "fail", notes=["This machine has no toolkit."], **failure),
    )


def compiles_of(*megabytes, files=None, **more):
    """With a file of each size, which takes a second for every 10 MB."""
    costs = [
        {"file": f"csrc/k{number}.cu", "seconds": each / 10, "megabytes": each, **more}
        for number, each in enumerate(megabytes)
    ]
    return {"misses": 6, "files": files or len(costs), "slowest": costs, "largest": costs}


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def unruly_run(directory):
    """A failure whose every text, and whose log, holds what some format would take for its own syntax."""
    text = "\x1b[2J\x1b]0;title\x07\x9b\x00\udc80\uffff\u202e"
    text += "</script><!--<img src=x id=own>]]>\n::error::x\n``` [b]"
    (directory / "a.log").write_bytes(
        bytes(range(256)) + text.encode("utf-8", "surrogateescape") + b"last words"
    )
    fields = dict.fromkeys(("cause", "missing", "command", "excerpt", "reason"), text)
    found = {text: copy_at(text, text, text)}
    fields |= {"notes": [text], "warnings": [text], "loaded": found, "not_loaded": {text: [text]}}
    fields |= {"simulated": text, "binaries": [{"path": text, "needed": [text], "architectures": [text]}]}
    fields["compiles"] = compiles_of(9000, file=text)
    fields["binaries"] += [{"path": f"{text}{name}.whl/a", "glibc": text} for name in "ab"]
    return run_of(
        cell(outcome="fail", log="a.log", found=found, mixed=True, **fields),
        cell("<b>[b]/<i>/`\x1b[2J`/<u>/\x07/<i>\x1b=<u>\x1b", found=found),
        cell("a/b/c/-/d", "error", reason=text),
        cell("a/b/c/-/e", "skip", reason=text),
        matrix=text,
        profile=text,
    )


_TORCH_LIBRARIES = "cublas cudart cudnn cufft cufile cupti curand cusparse nccl nvJitLink nvrtc"


def torch_cell(name, outcome="pass", torch="2.8.0", cuda="12.8", **fields):
    """Its check imports PyTorch, which loads its own wheels and asks whether there is a driver."""
    loaded = {}
    for library in _TORCH_LIBRARIES.split():
        path = f"/opt/torch/nvidia/site-packages/nvidia/{library}/lib/lib{library}.so.12"
        loaded[f"lib{library}.so.12"] = copy_at(path, f"torch-{torch}-wheels", "rpath")
    usual = {
        "resolved": {"toolkit": "12.8.1", "torch": torch, "torch_cuda": cuda},
        "loaded": loaded,
        "not_loaded": {"libcuda.so.1": ["/lib", "/usr/lib"]},
    }
    return cell(name, outcome, **usual | fields)


def large_run(causes=("cccl-moved", "toolkit-not-located")):
    """2,688 cells of 24 PyTorch extensions, with no [[expect]] rule yet. Half of them fail."""
    cells = []
    for number, platform, toolkit, hints, python in itertools.product(
        range(24), ("debian-12", "rocky-9"), TOOLKITS, HINTS, ("3.10", "3.13")
    ):
        name = f"ext{number}/{platform}/{toolkit}/-/{hints}/python={python}/torch=matching"
        fields = {"notes": [f"ext{number} has a note."], "seconds": 9}
        if toolkit.endswith("13.0") or (hints == "none" and number % 2):
            cause = causes[0] if toolkit.endswith("13.0") else causes[1 + number % (len(causes) - 1)]
            excerpt = "\n".join(f"ext{number}.cpp:{line}: error" for line in range(20))
            cells.append(torch_cell(name, "fail", stage="compile", cause=cause, excerpt=excerpt, **fields))
        else:
            cells.append(torch_cell(name, found=found_in(toolkit), **fields))
    return run_of(*cells)
