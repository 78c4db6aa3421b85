# CUDA as a language: CMake finds nvcc, and asks it where everything else is.
set(CMAKE_CUDA_ARCHITECTURES 75) # one that CUDA 11 to 13 all have; conda's environment would name thirteen
enable_language(CUDA)

target_sources(cudaversions PRIVATE src/kernel.cu)
target_compile_definitions(cudaversions PRIVATE WITH_KERNEL)
target_include_directories(cudaversions PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
