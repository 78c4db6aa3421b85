# shellcheck shell=sh
# Sourced in a cell: has CMake and PyTorch start every compiler through $LAUNCHER.
REAL_NVCC=$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)
export LAUNCHER REAL_NVCC REAL_CXX="${CXX:-c++}"
export CMAKE_C_COMPILER_LAUNCHER="$LAUNCHER" CMAKE_CXX_COMPILER_LAUNCHER="$LAUNCHER"
export CMAKE_CUDA_COMPILER_LAUNCHER="$LAUNCHER"
export CUDA_NVCC_EXECUTABLE=/launchers/nvcc # for FindCUDA
if [ -n "${TORCH_CUDA_ARCH_LIST:-}" ]; then
    export CXX=/launchers/c++ PYTORCH_NVCC="$LAUNCHER $REAL_NVCC"
fi
