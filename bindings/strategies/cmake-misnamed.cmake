# Two variables that FindCUDAToolkit never sets, so both are empty. This is intel/llvm before PR 17457.
find_package(CUDAToolkit REQUIRED)
message(STATUS "CUDAToolkit_cupti_INCLUDE_DIR: ${CUDAToolkit_cupti_INCLUDE_DIR}")
message(STATUS "CUDAToolkit_cupti_LIBRARY: ${CUDAToolkit_cupti_LIBRARY}")

target_compile_definitions(cudaversions PRIVATE WITH_CUPTI)
target_include_directories(cudaversions PRIVATE ${CUDAToolkit_cupti_INCLUDE_DIR})
target_link_libraries(cudaversions PRIVATE CUDA::cudart_static ${CUDAToolkit_cupti_LIBRARY})
