"""The `compiler` axis: the system's compiler, where the cell wants another than the platform's default."""

from cudamatrix.kinds import availability
from cudamatrix.provision import generations
from cudamatrix.provision.request import RecipeRequest
from cudamatrix.recipe import Layer, Recipe, Step

# What a user of clang sets, since Python's sysconfig and nvcc would call GCC by its name.
_CLANG_VARIABLES = {"CC": "clang", "CXX": "clang++", "CUDAHOSTCXX": "clang++", "NVCC_CCBIN": "clang++"}


def add(recipe: Recipe, request: RecipeRequest) -> Recipe:
    if not recipe.platform:
        return recipe
    compiler = availability.compiler_for(request.platform, request.job.toolkit, request.job.compiler)
    if compiler is None or (compiler.family, compiler.major) == ("gcc", request.platform.gcc):
        return recipe
    step = Step(
        f"install {compiler.family}-{compiler.major}",
        script="compiler.sh",
        arguments=(compiler.family, str(compiler.major)),
        online=True,
        size=(600 if compiler.family == "clang" else 200) * 10**6,
    )
    recipe = recipe.with_layer(Layer(step, generation=generations.shared(request.downloads, step.key)))
    if request.job.compiler == "supported":
        recipe = recipe.with_note(
            f"The compiler is GCC {compiler.major}, since this CUDA refuses GCC {request.platform.gcc}. "
            'Users must switch too, and `compiler = "default"` shows what they get otherwise.'
        )
    return recipe.with_env(_CLANG_VARIABLES) if compiler.family == "clang" else recipe
